from itertools import combinations

import numpy as np
import pytest

from review.acceptance_sampling import CONFIDENCE, compute_lower_bound
from tests.support.sample_simulation import is_bound_ever_violated


@pytest.mark.parametrize(("population_size", "error_count"), [(50_000, 5000), (60, 6)])
def test_the_bound_holds_under_optional_stopping(population_size, error_count):
    rng = np.random.default_rng(0)
    violations = [is_bound_ever_violated(rng, population_size, error_count, 60) for _ in range(250)]
    assert 0 < np.mean(violations) <= 1 - CONFIDENCE


@pytest.mark.parametrize("error_count", [1, 2, 3])
def test_the_bound_holds_over_all_orders_of_a_small_population(error_count):
    size, violations = 12, []
    for error_indices in combinations(range(size), error_count):
        outcomes = ~np.isin(np.arange(size), error_indices)
        violations.append(
            any(compute_lower_bound(outcomes[:n], size) > outcomes[n:].mean() + 1e-12 for n in range(1, size))
        )
    assert np.mean(violations) <= 1 - CONFIDENCE


def test_the_bound_is_close_to_that_of_a_fixed_sample():
    assert 0.87 < compute_lower_bound([True] * 30, 50_000) < 0.05 ** (1 / 30)
    assert 0.96 < compute_lower_bound([True] * 100, 50_000) < 0.05 ** (1 / 100)


def test_a_wrong_answer_lowers_the_bound():
    assert compute_lower_bound([True] * 30 + [False], 50_000) < compute_lower_bound([True] * 30, 50_000)


@pytest.mark.parametrize(("outcomes", "expected"), [([], 0), ([False] * 20, 0), ([True, False] * 50, 1)])
def test_the_extreme_samples(outcomes, expected):
    assert compute_lower_bound(outcomes, 100) == expected
