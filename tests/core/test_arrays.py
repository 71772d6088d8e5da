"""Lookups in arrays of ids."""

import numpy as np
import pytest

from rubricator.core.arrays import find_indices


@pytest.mark.parametrize(
    ("known_ids", "expected"), [([7, 3, 7, 5], [-1, 1, -1, 2, -1]), ([3], [-1, 0, -1, -1, -1]), ([], [-1] * 5)]
)
def test_find_indices_gives_the_last_match_or_minus_one(known_ids, expected):
    assert find_indices(np.array(known_ids, np.int64), np.array([1, 3, 4, 7, 9])).tolist() == expected
