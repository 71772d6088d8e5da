"""Helpers for arrays, and for the dictionaries of arrays that steps exchange."""

from collections.abc import Iterator, Mapping

import numpy as np
lazy from scipy import sparse

Arrays = Mapping[str, np.ndarray]

_DENSE_FREQUENCY = 0.03  # columns with an entry in a larger fraction of the rows are multiplied as a dense matrix


def add_key_prefix(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    return {f"{prefix}.{key}": array for key, array in arrays.items()}


def select_key_prefix(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The inverse of `add_key_prefix`. Keys with another prefix are omitted."""
    return {key.removeprefix(f"{prefix}."): array for key, array in arrays.items() if key.startswith(f"{prefix}.")}


def iter_blocks(length: int, block_size: int) -> Iterator[slice]:
    """Yields at least one slice, so that the results can always be concatenated."""
    return (slice(start, min(start + block_size, length)) for start in range(0, max(length, 1), max(block_size, 1)))


def find_top_k(values: np.ndarray, k: int) -> np.ndarray:
    """(rows, at most k): the columns of each row's largest values, unordered."""
    if values.shape[1] <= k:
        return np.broadcast_to(np.arange(values.shape[1]), values.shape)
    return np.argpartition(-values, k - 1, axis=1)[:, :k]


def normalize_rows(vectors: np.ndarray) -> np.ndarray:
    """Scale the rows to unit L2 norm in place. Zero rows stay zero."""
    vectors /= np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None] + np.float32(1e-9)
    return vectors


def binarize_matrix(matrix: sparse.csr_array, dtype: type) -> sparse.csr_array:
    """1 for every stored entry. `astype` would first sort the indices of the shared `matrix` in place."""
    return sparse.csr_array((np.ones(matrix.nnz, dtype), matrix.indices, matrix.indptr), shape=matrix.shape)


def compute_gram_matrix(matrix: sparse.csr_array) -> np.ndarray:
    """`matrix @ matrix.T`, dense."""
    is_dense = np.bincount(matrix.indices, minlength=matrix.shape[1]) > _DENSE_FREQUENCY * matrix.shape[0]
    dense_columns, sparse_columns = matrix[:, is_dense].toarray(), matrix[:, ~is_dense]
    return dense_columns @ dense_columns.T + (sparse_columns @ sparse_columns.T).toarray()
