"""Binomial proportions."""

import math
from dataclasses import dataclass
from statistics import NormalDist

CRITICAL_VALUE = NormalDist().inv_cdf(0.975) ** 2  # chi-squared with one degree of freedom, at 95%


@dataclass(frozen=True)
class Proportion:
    """`count` successes in `total` trials."""

    count: int
    total: int

    @property
    def value(self) -> float | None:
        return self.count / self.total if self.total else None

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval for the success probability. SciPy's takes a second to import."""
        count, total = self.count, self.total
        spread = math.sqrt(CRITICAL_VALUE * (count * (total - count) / max(total, 1) + CRITICAL_VALUE / 4))
        low, high = ((count + CRITICAL_VALUE / 2 + offset) / (total + CRITICAL_VALUE) for offset in (-spread, spread))
        return low if count else 0.0, high if count < total else 1.0
