"""Helpers for ragged arrays and for mapping strings to integer ids."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any, AnyStr

import numpy as np


def compute_offsets(lengths: np.ndarray) -> np.ndarray:
    """Return the (len(lengths) + 1,) int64 offsets of consecutive segments with these lengths."""
    return np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])


def make_id_map() -> dict[Any, int]:
    """Return a dict that assigns the next integer id to each missing key on lookup."""
    return defaultdict(count().__next__)


def assign_ids[AnyStr: (bytes, str)](id_map: dict[AnyStr, int], strings: Iterable[AnyStr]) -> np.ndarray:
    """Return the int32 id of each string. `id_map` comes from `make_id_map`, and gains the new strings."""
    return np.fromiter(map(id_map.__getitem__, strings), np.int32)


def concatenate_ranges(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the concatenation of `range(start, start + size)` over all pairs."""
    indices = np.repeat(starts - compute_offsets(sizes)[:-1], sizes)
    indices += np.arange(len(indices))
    return indices
