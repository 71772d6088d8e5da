"""A lower confidence bound for acceptance sampling without replacement that stays valid under optional stopping.

It inverts a mixture of betting martingales (Waudby-Smith and Ramdas, "Estimating means of bounded random variables by
betting", 2024). By Ville's inequality, the probability that the bound is too high at any sample size is at most
`1 - confidence`.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

CONFIDENCE = 0.95

# Each bet supposes that the error rate is this multiple of the tested one. The weights add up to 1.
_RATE_RATIOS = np.array([0, 0.15, 0.3, 0.5, 0.7, 0.85])
_BET_WEIGHTS = np.array([0.35, 0.15, 0.15, 0.15, 0.12, 0.08])


def compute_lower_bound(is_right: Sequence[bool], population_size: int, confidence: float = CONFIDENCE) -> float:
    """Return a lower bound on the fraction of right items among those not sampled, or 1 if all are sampled.

    `is_right` has the outcomes of a prefix of a uniformly random order of the population.
    """
    outcomes, remaining_count = np.asarray(is_right, bool), population_size - len(is_right)
    if remaining_count < 0:
        raise ValueError(f"len(is_right)={len(is_right)} exceeds population_size={population_size}")
    if not remaining_count:
        return 1.0
    sampled_error_count = int((~outcomes).sum())

    def is_rejected(remaining_error_count: int) -> bool:
        e_value = _compute_e_value(outcomes, population_size, sampled_error_count + remaining_error_count)
        return e_value >= 1 / (1 - confidence)

    max_error_count = max(bisect_left(range(remaining_count + 1), True, key=is_rejected) - 1, 0)
    return 1 - max_error_count / remaining_count


def _compute_e_value(outcomes: np.ndarray, population_size: int, error_count: int) -> float:
    """The evidence that the population has fewer than `error_count` errors. It increases with `error_count`."""
    earlier_error_counts = np.cumsum(~outcomes) - ~outcomes
    error_rates = ((error_count - earlier_error_counts) / (population_size - np.arange(len(outcomes))))[outcomes]
    log_gains = (np.log1p(-np.outer(_RATE_RATIOS, error_rates)) - np.log1p(-error_rates)).sum(axis=1)
    with np.errstate(divide="ignore", over="ignore"):
        log_losses = np.log(_RATE_RATIOS) * error_total if (error_total := (~outcomes).sum()) else 0
        return float(_BET_WEIGHTS @ np.exp(log_gains + log_losses))
