"""Inverse document frequency."""

import numpy as np


def compute_idf(document_frequencies: np.ndarray, document_count: int) -> np.ndarray:
    """Smoothed IDF, as in scikit-learn. It is computed in float32 for float32 frequencies, and otherwise in float64."""
    return np.log((1 + document_count) / (1 + document_frequencies)) + 1
