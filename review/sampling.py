"""Stratified random sampling by error probability, and the confidence interval of the error rate that it measures."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.special import rel_entr

from review.proportions import CRITICAL_VALUE

MAX_STRATUM_COUNT = 5
MIN_ITEMS_PER_STRATUM = 10  # on average; a smaller sample has fewer strata
# The design shrinks probabilities into [margin, 1 - margin], so that a ranking that misses errors costs little.
_DESIGN_MARGIN = 0.08
_FORECAST_MARGIN = 0.02
_LOG_MULTIPLIER_RANGE = -10.0, 40.0
_BISECTION_STEP_COUNT = 24


class StratumCounts(NamedTuple):
    """Counts of documents. They are fractional for a forecast, or for a subpopulation of estimated size."""

    population_size: float
    sample_size: float
    error_count: float


@dataclass(frozen=True)
class StratifiedProportion:
    """An error rate, from a simple random sample within each stratum. A stratum's sample may be empty."""

    strata: tuple[StratumCounts, ...]

    @property
    def count(self) -> int:
        """The errors in the sample. `count / total` is biased, since the strata are sampled at different rates."""
        return round(sum(stratum.error_count for stratum in self.strata))

    @property
    def total(self) -> int:
        return round(sum(stratum.sample_size for stratum in self.strata))

    @property
    def population_size(self) -> int:
        return round(sum(stratum.population_size for stratum in self.strata))

    @property
    def value(self) -> float | None:
        """The mean of the sampled strata's rates, weighted by their sizes. None if the sample is empty."""
        sizes, sample_sizes, error_counts = self._get_sampled_strata()
        return float(np.average(error_counts / sample_sizes, weights=sizes)) if len(sizes) else None

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval. The rate of a stratum without a sample can be anything from 0 to 1."""
        sizes, sample_sizes, error_counts = self._get_sampled_strata()
        if not len(sizes):
            return 0.0, 1.0
        population_size = sum(stratum.population_size for stratum in self.strata)
        low = _find_lower_bound(sizes, sample_sizes, error_counts)
        high = population_size - _find_lower_bound(sizes, sample_sizes, sample_sizes - error_counts)
        return low / population_size, high / population_size

    @property
    def estimated_count(self) -> int:
        """`value` as a number of documents in the population."""
        return round((self.value or 0) * self.population_size)

    @property
    def count_interval(self) -> tuple[int, int]:
        """`interval` as numbers of documents in the population, rounded outwards."""
        low, high = (round(bound * self.population_size, 3) for bound in self.interval)
        return math.floor(low), math.ceil(high)

    @property
    def margin_of_error(self) -> float:
        """Half the width of `interval`."""
        return (self.interval[1] - self.interval[0]) / 2

    @property
    def count_margin_of_error(self) -> int:
        return round(self.margin_of_error * self.population_size)

    def _get_sampled_strata(self) -> np.ndarray:
        """(3, strata): a row for each field of `StratumCounts`."""
        return np.array([stratum for stratum in self.strata if stratum.sample_size], float).reshape(-1, 3).T


@dataclass(frozen=True, eq=False)
class SampleDesign:
    """A partition of the documents by error probability, with the number to sample from each stratum."""

    stratum_indices: np.ndarray  # (documents,)
    sample_sizes: np.ndarray  # (strata,)
    mean_probabilities: np.ndarray  # (strata,)

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray, sample_size: int) -> SampleDesign:
        """`probabilities` is (documents,), not empty. It affects the width of the interval, but not its validity."""
        stratum_count = min(max(sample_size // MIN_ITEMS_PER_STRATUM, 1), MAX_STRATUM_COUNT)
        stratum_indices = _assign_strata(probabilities, stratum_count)
        sizes = np.bincount(stratum_indices)
        means = np.bincount(stratum_indices, probabilities) / sizes
        return cls(stratum_indices, _allocate_sample(sizes, _compute_deviations(means), sample_size), means)

    def list_stratum_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.stratum_indices == index) for index in range(len(self.sample_sizes))]

    def draw_sample(self, rng: np.random.Generator) -> np.ndarray:
        """Return the sampled rows, shuffled: the order reveals no stratum, and any prefix is a stratified sample."""
        strata = zip(self.list_stratum_rows(), self.sample_sizes, strict=True)
        return rng.permutation(np.concatenate([rng.choice(rows, size, replace=False) for rows, size in strata]))

    def forecast_result(self, min_error_rate: float = 0) -> StratifiedProportion:
        """The expected result. If the probabilities average less than `min_error_rate`, the rest is spread evenly."""
        rates = _shrink_probabilities(self.mean_probabilities, _FORECAST_MARGIN)
        mean_rate = rates[self.stratum_indices].mean()
        return self._build_result(rates + (1 - rates) * max(min_error_rate - mean_rate, 0) / (1 - mean_rate))

    def forecast_widest_result(self) -> StratifiedProportion:
        return self._build_result(np.full(len(self.sample_sizes), 0.5))

    def _build_result(self, error_rates: np.ndarray) -> StratifiedProportion:
        columns = np.bincount(self.stratum_indices), self.sample_sizes, self.sample_sizes * error_rates
        return StratifiedProportion(tuple(map(StratumCounts, *(column.tolist() for column in columns), strict=True)))


def restrict_to_subpopulation(
    strata: Sequence[StratumCounts], subsamples: Sequence[tuple[int, int]]
) -> StratifiedProportion:
    """`subsamples` has each stratum's (sample size, error count) within the subpopulation.

    The subpopulation's share of a stratum is estimated by its share of that stratum's sample.
    """
    return StratifiedProportion(
        tuple(
            StratumCounts(size * subsample_size / sample_size if sample_size else size, subsample_size, error_count)
            for (size, sample_size, _), (subsample_size, error_count) in zip(strata, subsamples, strict=True)
        )
    )


def _shrink_probabilities(probabilities: np.ndarray, margin: float) -> np.ndarray:
    return margin + (1 - 2 * margin) * probabilities


def _compute_deviations(probabilities: np.ndarray) -> np.ndarray:
    """The Bernoulli standard deviations that the design assumes."""
    shrunk = _shrink_probabilities(probabilities, _DESIGN_MARGIN)
    return np.sqrt(shrunk * (1 - shrunk))


def _assign_strata(probabilities: np.ndarray, stratum_count: int) -> np.ndarray:
    """(documents,): consecutive indices from 0, ascending with `probabilities`. Equal probabilities share a stratum.

    The boundaries are halfway between equal shares of the sample and equal ranges of probability.
    """
    values, value_indices, counts = np.unique(probabilities, return_inverse=True, return_counts=True)
    masses = counts * _compute_deviations(values)
    mass_positions = (np.cumsum(masses) - masses / 2) / masses.sum()
    range_positions = (values - values[0]) / (values[-1] - values[0] or 1)
    strata = ((mass_positions + range_positions) / 2 * stratum_count).astype(int)
    return np.unique(strata, return_inverse=True)[1][value_indices]


def _allocate_sample(sizes: np.ndarray, deviations: np.ndarray, sample_size: int) -> np.ndarray:
    """Neyman allocation in integers: each item goes where it reduces the variance most, up to a stratum's size."""
    capacities = np.minimum(sizes, sample_size)
    strata = np.repeat(np.arange(len(sizes)), capacities)
    previous_counts = np.concatenate([np.arange(capacity) for capacity in capacities])
    inverse_gains = previous_counts * (previous_counts + 1) / (sizes * deviations)[strata] ** 2
    return np.bincount(strata[np.argsort(inverse_gains, kind="stable")[:sample_size]], minlength=len(sizes))


def _find_lower_bound(sizes: np.ndarray, sample_sizes: np.ndarray, counts: np.ndarray) -> float:
    """The least population count that the score test or the likelihood ratio test accepts. Arrays are (strata,).

    The score test alone gives Wilson's interval for one stratum, and undercovers after one or two errors in a large
    stratum. The likelihood ratio test alone undercovers after none. Both use the strata's maximum likelihood rates
    given the population count, which are found by bisection on the constraint's Lagrange multiplier.
    """
    is_census = sample_sizes >= sizes
    census_count = counts[is_census].sum()
    sizes, sample_sizes, counts = sizes[~is_census], sample_sizes[~is_census], counts[~is_census]
    if not counts.any():
        return float(census_count)
    observed = counts / sample_sizes
    effective_sizes = sample_sizes * (sizes - 1) / (sizes - sample_sizes)  # the finite population correction
    accepted, rejected = _LOG_MULTIPLIER_RANGE
    multiplier_scales, bound = sizes / sizes.sum() / effective_sizes, sizes @ observed
    for _ in range(_BISECTION_STEP_COUNT):
        middle = (accepted + rejected) / 2
        multipliers = math.exp(middle) * multiplier_scales
        roots = np.sqrt((1 - multipliers) ** 2 + 4 * multipliers * (1 - observed))
        rates = np.minimum(2 * observed / (1 + multipliers + roots), observed)
        variance = sizes**2 @ (rates * (1 - rates) / effective_sizes)
        deviance = 2 * effective_sizes @ (rel_entr(observed, rates) + rel_entr(1 - observed, 1 - rates))
        if (sizes @ (observed - rates)) ** 2 <= CRITICAL_VALUE * variance or deviance <= CRITICAL_VALUE:
            accepted, bound = middle, sizes @ rates
        else:
            rejected = middle
    return float(census_count + max(bound, counts.sum()))
