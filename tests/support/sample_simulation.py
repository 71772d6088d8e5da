"""Simulated editors who watch the lower bound of a sample check after every answer."""

import numpy as np

from review.acceptance_sampling import compute_lower_bound


def is_bound_ever_violated(rng, population_size, error_count, max_sample_size, compute_bound=compute_lower_bound):
    """Whether any prefix of a random order gives a bound above the true fraction, so every stopping rule is covered."""
    outcomes = rng.choice(population_size, min(max_sample_size, population_size - 1), replace=False) >= error_count
    sizes = np.arange(1, len(outcomes) + 1)
    true_fractions = 1 - (error_count - np.cumsum(~outcomes)) / (population_size - sizes)
    # The evidence against the true count falls with a wrong answer, so it peaks at the end of a run of right ones.
    is_peak = outcomes & ~np.append(outcomes[1:], False)
    return any(
        compute_bound(outcomes[:size], population_size) > true_fractions[size - 1] + 1e-12 for size in sizes[is_peak]
    )
