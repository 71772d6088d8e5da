"""The statistics of each feature by label, in one pass over a sparse matrix."""

import numpy as np
from scipy import sparse

from rubricator.core.jit import get_csr_structure, jit_kernel


def count_column_labels(X: sparse.csr_array, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each column of `X`, return its entry count by topic, its entry count, and its sum of squares.

    `y` is (rows, topics) bool. The counts are float32, of shapes (columns, topics) and (columns,).
    """
    return _count_column_labels(*get_csr_structure(X), X.data, np.ascontiguousarray(y), X.shape[1])


@jit_kernel
def _count_column_labels(
    starts: np.ndarray, columns: np.ndarray, values: np.ndarray, y: np.ndarray, column_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    positives = np.zeros((column_count, y.shape[1]), np.float32)
    frequencies, squares = np.zeros(column_count, np.float32), np.zeros(column_count)
    for row in range(len(y)):
        entries = range(np.uint64(starts[row]), np.uint64(starts[row + 1]))
        for entry in entries:
            frequencies[columns[entry]] += 1
            squares[columns[entry]] += values[entry] * values[entry]
        for topic in range(y.shape[1]):
            if y[row, topic]:
                for entry in entries:
                    positives[columns[entry], topic] += 1
    return positives, frequencies, squares
