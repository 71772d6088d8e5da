"""The error rate within a group of documents, such as one annotator's, from a random sample of all documents."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from review.sampling import StratifiedProportion, StratumCounts

_MIN_COVERAGE = 0.8  # the fraction of a group that must be in sampled strata for a point estimate


@dataclass(frozen=True)
class GroupErrorRate(StratifiedProportion):
    @property
    def value(self) -> float | None:
        """None if the sample missed strata with much of the group: the sampled strata would give a biased rate."""
        covered_size = sum(stratum.population_size for stratum in self.strata if stratum.sample_size)
        return super().value if covered_size >= _MIN_COVERAGE * self.population_size else None


class AuditSample(NamedTuple):
    """A stratified random sample. Each array is (documents,)."""

    strata: np.ndarray  # the stratum's index, or -1 outside the population
    is_answered: np.ndarray
    is_wrong: np.ndarray

    def estimate_error_rate(self, rows: np.ndarray) -> GroupErrorRate:
        """Domain estimation with known sizes: a stratum's sample within `rows` is a simple random sample of them."""
        rows = rows[self.strata[rows] >= 0]
        is_answered = self.is_answered[rows]
        columns = (
            np.bincount(self.strata[rows], weights).tolist()
            for weights in (None, is_answered, is_answered & self.is_wrong[rows])
        )
        strata = map(StratumCounts, *columns, strict=True)
        return GroupErrorRate(tuple(stratum for stratum in strata if stratum.population_size))
