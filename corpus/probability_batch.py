"""The stored form of imported probabilities. `corpus.selectors.probabilities` reads them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from corpus.text.index import pack_strings, unpack_strings


class ProbabilityBatch(NamedTuple):
    """The content of one blob."""

    document_ids: np.ndarray  # (documents,)
    groups: np.ndarray  # (documents,): the hash of the text that was scored, as in `DocumentSet`
    names: list[str]
    matrix: sparse.csr_array  # (documents, names) float32; it stores exactly the known values, zeros included

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> ProbabilityBatch:
        names = unpack_strings(arrays["names"])
        entries = arrays["values"], arrays["columns"], arrays["starts"]
        matrix = sparse.csr_array(entries, (len(arrays["documents"]), len(names)))
        return cls(arrays["documents"], arrays["groups"], names, matrix)

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            "documents": self.document_ids,
            "groups": self.groups,
            "names": pack_strings(self.names),
            "values": self.matrix.data,
            "columns": self.matrix.indices,
            "starts": self.matrix.indptr,
        }
