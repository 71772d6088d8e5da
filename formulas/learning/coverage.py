"""Formulas over candidate indices, and their soft confusion counts.

Document sets are bitsets, so evaluating a modified formula takes a few bitwise operations.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from formulas.learning.bitsets import count_trailing_zeros, pack_to_words
from formulas.learning.candidates import CandidateTerms
from rubricator.core.jit import CACHE_LINE_ITEMS, get_csr_structure, jit_kernel, prefetch

TermGroup = tuple[int, ...]  # candidate indices joined by `or`

_TARGET_QUANTUM = 2.0**-30  # sums of its multiples are exact in any order, so ties between terms are preserved


class Conjunct(NamedTuple):
    """Matches a document that contains a term of every `required` group and no `excluded` term."""

    required: tuple[TermGroup, ...]
    excluded: TermGroup = ()

    @property
    def terms(self) -> TermGroup:
        return sum(self.required, self.excluded)

    def remove_term(self, term: int) -> Conjunct:
        *required, excluded = (
            tuple(other for other in group if other != term) for group in (*self.required, self.excluded)
        )
        return Conjunct(tuple(filter(None, required)), excluded)


CandidateFormula = tuple[Conjunct, ...]

MATCH_ALL = Conjunct(())


def count_terms(formula: CandidateFormula) -> int:
    return sum(len(conjunct.terms) for conjunct in formula)


def replace_conjunct(formula: CandidateFormula, position: int, conjunct: Conjunct) -> CandidateFormula:
    """Replace the conjunct at `position`, or delete it if `conjunct` has no required group."""
    return (*formula[:position], *([conjunct] if conjunct.required else []), *formula[position + 1 :])


class UnionCounts(NamedTuple):
    """The union of several document bitsets, with its counts on the train documents."""

    matched: np.ndarray
    overlap: np.ndarray  # documents in at least two of the bitsets
    true_positives: float
    match_count: float


class Coverage:
    """Counts document sets against soft targets, restricted to `train_mask`.

    `targets` has shape (n_documents,) and range [0, 1]. The true positives of a set are the sum of its targets.
    """

    def __init__(self, candidates: CandidateTerms, targets: np.ndarray, train_mask: np.ndarray) -> None:
        self.candidates = candidates
        self._postings = candidates.postings
        self._rows = get_csr_structure(self._postings.tocsr())
        self._targets = np.rint(targets.astype(np.float64) / _TARGET_QUANTUM) * _TARGET_QUANTUM
        self._train_bitset = pack_to_words(train_mask)
        self.empty_bitset = np.zeros_like(self._train_bitset)
        self._term_bitsets: dict[int, np.ndarray] = {}
        self._conjunct_bitsets: dict[Conjunct, np.ndarray] = {}
        self._cached_counts: dict[Conjunct, tuple[np.ndarray, np.ndarray]] = {}
        self.target_sum = float(targets[train_mask].sum())

    def match_conjunct(self, conjunct: Conjunct) -> np.ndarray:
        """Return the bitset of all matching documents, including those outside `train_mask`."""
        bitset = self._conjunct_bitsets.get(conjunct)
        if bitset is None:
            bitset = ~self._match_group(conjunct.excluded)
            for group in conjunct.required:
                bitset &= self._match_group(group)
            self._conjunct_bitsets[conjunct] = bitset
        return bitset

    def compute_union(self, bitsets: Sequence[np.ndarray]) -> UnionCounts:
        return UnionCounts(*_compute_union(np.array(bitsets), self._train_bitset, self._targets))

    def count_per_candidate(self, conjunct: Conjunct, ignored: np.ndarray) -> np.ndarray:
        """Count the train documents that match `conjunct` and are not in the bitset `ignored`.

        Returns shape (n_candidates + 1, 2): (true positives, matches) among the documents that contain each candidate,
        then the totals. The array is overwritten by the next call with the same `conjunct`.
        """
        # Updated incrementally: the search repeats queries per conjunct, and few documents change between them.
        if (cached := self._cached_counts.get(conjunct)) is None:
            cached = self._cached_counts[conjunct] = (
                self.empty_bitset.copy(),
                np.zeros((self._postings.shape[1] + 1, 2)),
            )
        _update_counts(*cached, self.match_conjunct(conjunct), ignored, self._train_bitset, self._targets, *self._rows)
        return cached[1]

    def _match_group(self, group: TermGroup) -> np.ndarray:
        bitset = self.empty_bitset
        for term in group:
            if term not in self._term_bitsets:
                mask = np.zeros(len(self._targets), bool)
                mask[self._postings.indices[self._postings.indptr[term] : self._postings.indptr[term + 1]]] = True
                self._term_bitsets[term] = pack_to_words(mask)
            bitset = bitset | self._term_bitsets[term]
        return bitset


@jit_kernel
def _compute_union(
    bitsets: np.ndarray, train_bitset: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, float]:
    matched, overlap = np.zeros_like(train_bitset), np.zeros_like(train_bitset)
    for bitset in bitsets:
        for word_index in range(len(train_bitset)):
            overlap[word_index] |= matched[word_index] & bitset[word_index]
            matched[word_index] |= bitset[word_index]
    true_positives = match_count = 0.0
    for word_index in range(len(train_bitset)):
        word = matched[word_index] & train_bitset[word_index]
        while word:
            true_positives += targets[64 * word_index + count_trailing_zeros(word)]
            match_count += 1
            word &= word - np.uint64(1)
    return matched, overlap, true_positives, match_count


@jit_kernel
def _update_counts(
    counted: np.ndarray,
    counts: np.ndarray,
    matched: np.ndarray,
    ignored: np.ndarray,
    train_bitset: np.ndarray,
    targets: np.ndarray,
    row_starts: np.ndarray,
    row_terms: np.ndarray,
) -> None:
    """Update `counted` and `counts` in place, visiting only the documents that entered or left the set."""
    changed_rows, changed_count = np.empty(len(targets), np.uint32), 0
    for word_index in range(len(counted)):
        current = matched[word_index] & ~ignored[word_index] & train_bitset[word_index]
        changed, counted[word_index] = current ^ counted[word_index], current
        while changed:
            changed_rows[changed_count] = 64 * word_index + count_trailing_zeros(changed)
            changed &= changed - np.uint64(1)
            changed_count += 1
    sums = counts.reshape(-1).view(np.complex128)  # one vector instruction then adds both columns
    for position in range(changed_count):
        row, upcoming_row = changed_rows[position], changed_rows[min(position + 3, changed_count - 1)]
        for entry in range(row_starts[upcoming_row], row_starts[upcoming_row + 1], CACHE_LINE_ITEMS):
            prefetch(row_terms, entry)
        sign = 1.0 if counted[row >> 6] >> np.uint64(row & 63) & np.uint64(1) else -1.0
        delta = complex(sign * targets[row], sign)
        sums[-1] += delta
        for entry in range(np.uint64(row_starts[row]), np.uint64(row_starts[row + 1])):
            sums[row_terms[entry]] += delta
