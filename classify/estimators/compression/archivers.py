"""The paper's exact method: `K(core + document) - K(core)`, where K is the compressed size of lemmatized text."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classify.estimators.compression.base import Cores, Documents, Rows, encode_groups
from classify.estimators.compression.fork_server import measure_sizes_primed, measure_sizes_unprimed
from corpus.text.index import TokenIndex
from corpus.text.tokenizer import FIRST_IDEOGRAPH

ARCHIVER_TITLES = {"ppmd": "PPMd", "lzma": "LZMA", "deflate": "Deflate", "bwt": "BWT"}
PPMD_ORDERS = range(2, 65)
PPMD_MEMORY_SIZES = range(1, 2049)
# Recompressing this many bytes of core takes as long as starting a process. BWT does all its work when flushed.
_PRIMING_THRESHOLD_BYTES = {"ppmd": 1_000_000, "lzma": 300_000, "deflate": 2_000_000, "bwt": float("inf")}
_TIMING_SAMPLE_SIZE = 24
_NUMBER_PATTERN = re.compile(r"[\d.,]+")


@dataclass(frozen=True)
class Archiver:
    """`order` and `memory` (megabytes) apply to PPMd. Deflate uses only the last 32 KB of a core, and BWT 900 KB."""

    name: str = "ppmd"
    order: int = 6
    memory: int = 128

    def __post_init__(self) -> None:
        if self.name not in ARCHIVER_TITLES:
            raise ValueError(f"name must be one of {list(ARCHIVER_TITLES)}; got {self.name!r}")
        if self.order not in PPMD_ORDERS:
            raise ValueError(f"order must be from {PPMD_ORDERS[0]} to {PPMD_ORDERS[-1]}; got {self.order}")
        if self.memory not in PPMD_MEMORY_SIZES:
            raise ValueError(
                f"memory must be from {PPMD_MEMORY_SIZES[0]} to {PPMD_MEMORY_SIZES[-1]} MB; got {self.memory}"
            )

    def compute_code_lengths(self, core: bytes, documents: Sequence[bytes], primed: bool | None = None) -> np.ndarray:
        """(documents,): the bits that each adds to the core. By default, the core is `primed` if that is faster."""
        if primed is None:
            primed = self.should_prime(core, len(documents))
        measure_sizes = measure_sizes_primed if primed else measure_sizes_unprimed
        sizes = np.array(measure_sizes((self.name, self.order, self.memory), core, [b"", *documents]))
        return 8.0 * (sizes[1:] - sizes[0])

    def should_prime(self, core: bytes, document_count: int) -> bool:
        return len(core) * document_count > _PRIMING_THRESHOLD_BYTES[self.name]


def encode_lemma_lines(index: TokenIndex, rows: Rows) -> list[bytes]:
    """Each document as one line of lemmas, without stop words and numbers, as in the paper."""
    lines = []
    for row in rows:
        tokens = index.get_tokens(row)
        words = (index.vocabulary[token] for token in tokens[~index.is_stop_word[tokens]].tolist())
        line = " ".join(word for word in words if not _NUMBER_PATTERN.fullmatch(word))
        lines.append(f"{line}\n".translate(_COMPACT_ENCODING).encode("latin-1") if line else b"")
    return lines


class _CompactEncoding(dict[int, str]):
    """A lossy table with one byte per letter and two per ideograph. UTF-8 would shorten PPMd's effective context."""

    def __missing__(self, code_point: int) -> str:
        low_byte = chr(code_point if code_point < 0x80 else 0x80 | code_point & 0x7F)
        high_byte = chr(0x80 | code_point >> 7 & 0x7F) if code_point >= FIRST_IDEOGRAPH else ""
        self[code_point] = high_byte + low_byte
        return self[code_point]


_COMPACT_ENCODING = _CompactEncoding()


class ArchiverCoder:
    """A `Coder`. A call compresses each core once, so split long jobs by cores first, then by documents."""

    def __init__(
        self, index: TokenIndex, archiver: Archiver | None = None, groups: np.ndarray | Sequence | None = None
    ) -> None:
        """Documents with equal `groups` are duplicates."""
        self.index, self.archiver, self.groups = index, archiver or Archiver(), encode_groups(groups, len(index))

    def compute_code_lengths(self, cores: Cores, documents: Documents) -> np.ndarray:
        texts, groups = self._encode_documents(documents)
        lengths = np.zeros((len(texts), len(cores)))
        for column, core in enumerate(cores):
            lines, core_groups = self._encode_documents(core)
            held_out_groups = np.where(np.isin(groups, core_groups), groups, -1)
            for group in np.unique(held_out_groups):
                positions = np.flatnonzero(held_out_groups == group)
                core_bytes = b"".join(lines[position] for position in np.flatnonzero(core_groups != group))
                lengths[positions, column] = self.archiver.compute_code_lengths(
                    core_bytes, [texts[position] for position in positions]
                )
        return lengths

    def compute_baseline_lengths(self, documents: Documents) -> np.ndarray:
        """The uncompressed lengths of the lemmatized texts, in bits."""
        return 8.0 * np.array([len(text) for text in self._encode_documents(documents)[0]])

    def estimate_seconds(self, cores: Cores, document_count: int, documents_per_call: int | None = None) -> float:
        """Estimate the single-CPU time for `document_count` documents of the collection, by timing the median core."""
        if not document_count or not len(cores) or not len(self.index):
            return 0.0
        cores_by_length = sorted(cores, key=lambda core: self.index.lengths[np.asarray(core, np.int64)].sum())
        median_core = cores_by_length[len(cores) // 2]
        core = b"".join(encode_lemma_lines(self.index, median_core))
        texts = encode_lemma_lines(self.index, np.linspace(0, len(self.index) - 1, _TIMING_SAMPLE_SIZE).astype(int))
        batch_size = min(document_count, documents_per_call or document_count)
        primed = self.archiver.should_prime(core, batch_size)

        def measure_seconds(documents: list[bytes], primed: bool) -> float:
            start = time.perf_counter()
            self.archiver.compute_code_lengths(core, documents, primed)
            return time.perf_counter() - start

        unprimed_seconds = measure_seconds([], False)
        setup_seconds = measure_seconds([], True) if primed else unprimed_seconds
        document_seconds = (
            max(measure_seconds(texts, True) - setup_seconds, setup_seconds / 100) / len(texts)
            if primed
            else unprimed_seconds
        )
        held_out_count = document_count * sum(map(len, cores)) / len(self.index)  # each requires recompressing a core
        core_seconds = setup_seconds * -(-document_count // batch_size) + document_seconds * document_count
        return len(cores) * core_seconds + 2 * unprimed_seconds * held_out_count

    def _encode_documents(self, documents: Documents) -> tuple[list[bytes], np.ndarray]:
        """Return the encoded texts and their groups; -1 for a new document."""
        if isinstance(documents, TokenIndex):
            return encode_lemma_lines(documents, range(len(documents))), np.full(len(documents), -1)
        return encode_lemma_lines(self.index, documents), self.groups[np.asarray(documents, np.int64)]
