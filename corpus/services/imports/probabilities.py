"""Staging the probabilities of an import's records as blobs. `corpus.selectors.probabilities` reads them."""

from array import array
from collections.abc import Mapping

lazy import numpy as np
lazy from scipy import sparse

from corpus.fingerprints import parse_group_hashes
from corpus.models import Blob, Import
from corpus.selectors.probabilities import PROBABILITIES_BLOB
from corpus.services.blobs import write_arrays
from rubricator.jobs.leases import StepLease
lazy from corpus.probability_batch import ProbabilityBatch

MAX_BLOB_VALUES = 400_000  # so that a blob is about one chunk, written in one short transaction


class ProbabilityStager:
    """Call `flush` after the last document."""

    def __init__(self, imported: Import, lease: StepLease) -> None:
        self._imported, self._lease = imported, lease
        self._reset_buffers()

    def add_document(self, document_id: int, fingerprint: str, probabilities: Mapping[str, float]) -> None:
        self._document_ids.append(document_id)
        self._fingerprint_suffixes.append(fingerprint[16:])
        self._columns.extend(self._name_columns.setdefault(name, len(self._name_columns)) for name in probabilities)
        self._values.extend(probabilities.values())
        self._starts.append(len(self._values))
        if len(self._values) >= MAX_BLOB_VALUES:
            self.flush()

    def flush(self) -> None:
        if not self._document_ids:
            return
        entries = np.array(self._values), np.array(self._columns), np.array(self._starts)
        batch = ProbabilityBatch(
            np.array(self._document_ids, np.int64),
            parse_group_hashes("".join(self._fingerprint_suffixes)),
            list(self._name_columns),
            sparse.csr_array(entries, (len(self._document_ids), len(self._name_columns))),
        )
        blob = Blob(collection_id=self._imported.collection_id, imported=self._imported, name=PROBABILITIES_BLOB)
        with self._lease.write_transaction():
            write_arrays(blob, batch.to_arrays())
        self._reset_buffers()

    def _reset_buffers(self) -> None:
        self._document_ids: list[int] = []
        self._fingerprint_suffixes: list[str] = []
        self._name_columns: dict[str, int] = {}
        self._values, self._columns, self._starts = array("f"), array("i"), array("i", [0])
