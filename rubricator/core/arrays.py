"""Lookups in arrays of ids."""

import numpy as np


def find_sorted_indices(sorted_ids: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Return the index of each of `ids` in the ascending `sorted_ids`, or -1 if it is absent. The last match counts."""
    if not len(sorted_ids):
        return np.full(len(ids), -1)
    indices = np.searchsorted(sorted_ids, ids, side="right") - 1
    return np.where(sorted_ids[indices] == ids, indices, -1)


def find_indices(known_ids: np.ndarray, ids: np.ndarray) -> np.ndarray:
    """Like `find_sorted_indices`, for `known_ids` in any order."""
    order = np.argsort(known_ids, kind="stable")
    return np.append(order, -1)[find_sorted_indices(known_ids[order], ids)]
