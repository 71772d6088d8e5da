"""The interface that the word model and the archivers share."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
from scipy import sparse

from corpus.text.index import TokenIndex

Rows = np.ndarray | Sequence[int]
Cores = Sequence[Rows]  # for each topic, the rows of the documents that represent it
Documents = TokenIndex | Rows  # new documents, or rows of the collection


class Coder(Protocol):
    """Computes the code lengths of documents, conditioned on cores from one collection.

    A document that is passed by row is held out: it and its duplicates are excluded from every core.
    """

    def compute_code_lengths(self, cores: Cores, documents: Documents) -> np.ndarray:
        """(documents, cores): code lengths in bits."""

    def compute_baseline_lengths(self, documents: Documents) -> np.ndarray:
        """(documents,): the denominators of compression ratios, in bits."""


def compute_compression_ratios(lengths: np.ndarray, baseline_lengths: np.ndarray) -> np.ndarray:
    """(documents, cores), in per cent; 0 for a document with no words."""
    return 100 * lengths / np.where(baseline_lengths > 0, baseline_lengths, np.inf)[:, None]


def encode_groups(groups: np.ndarray | Sequence | None, document_count: int) -> np.ndarray:
    """(documents,): consecutive ids from 0, equal for duplicates. If `groups` is None, all are distinct."""
    if groups is None:
        return np.arange(document_count)
    if len(groups) != document_count:
        raise ValueError(f"Expected a group for each of {document_count} documents; {len(groups)=}")
    return np.unique(groups, return_inverse=True)[1]


def build_membership_matrix(cores: Cores, document_count: int) -> sparse.csr_array:
    """(cores, documents) int32: 1 where the core contains the document."""
    document_rows = np.concatenate([np.zeros(0, np.int32), *(np.asarray(core, np.int32) for core in cores)])
    core_indices = np.repeat(np.arange(len(cores), dtype=np.int32), [len(core) for core in cores])
    return sparse.csr_array(
        (np.ones(len(document_rows), bool), (core_indices, document_rows)), shape=(len(cores), document_count)
    ).astype(np.int32)


def list_row_indices(matrix: sparse.csr_array) -> list[np.ndarray]:
    """The column indices of each row: the inverse of `build_membership_matrix`."""
    return np.split(matrix.indices, matrix.indptr[1:])[:-1]
