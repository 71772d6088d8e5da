"""Repeated audits of a population whose errors are known."""

from collections import Counter

import numpy as np

from review.sampling import StratifiedProportion, StratumCounts


def simulate_audits(design, is_wrong, trial_count, rng, answer_count=None):
    """Return the interval's coverage and mean width, if the first `answer_count` items are answered."""
    sizes, outcome_counts = np.bincount(design.stratum_indices), Counter()
    for _ in range(trial_count):
        rows = design.draw_sample(rng)[:answer_count]
        sample_sizes, error_counts = (
            np.bincount(design.stratum_indices[subset], minlength=len(sizes)) for subset in (rows, rows[is_wrong[rows]])
        )
        outcome_counts[tuple(map(StratumCounts, sizes, sample_sizes, error_counts, strict=True))] += 1
    lows, highs = np.array([StratifiedProportion(strata).count_interval for strata in outcome_counts]).T
    weights, true_count = list(outcome_counts.values()), is_wrong.sum()
    coverage = np.average((lows <= true_count) & (true_count <= highs), weights=weights)
    return coverage, np.average(highs - lows, weights=weights) / len(is_wrong)
