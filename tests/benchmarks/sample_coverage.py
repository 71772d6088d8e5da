"""How often a sample check's 95% lower bound is too high for an editor who stops at the worst moment.

python -m tests.benchmarks.sample_coverage [--trials 1000] [--sample 200]

A trial fails if the bound exceeds the true fraction of right documents among the unread after any of the first
`--sample` answers. "Fixed" is the same for the Clopper-Pearson bound, which assumes a sample size chosen beforehand.
It exits with 1 if the product's failures are significantly above 5%.
"""

import argparse
import sys
from functools import cache
from itertools import product

import numpy as np
from scipy.stats import beta, binomtest

from review.acceptance_sampling import CONFIDENCE, compute_lower_bound
from tests.support.sample_simulation import is_bound_ever_violated

POPULATION_SIZES = (100, 1000, 50_000)
ERROR_RATES = (0.02, 0.05, 0.1, 0.3)


@cache
def compute_clopper_pearson_bound(right_count, size):
    return beta.ppf(1 - CONFIDENCE, right_count, size - right_count + 1) if right_count else 0


def compute_fixed_bound(outcomes, population_size):
    return compute_clopper_pearson_bound(int(outcomes.sum()), len(outcomes))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("--sample", type=int, default=200)
    options, is_violated = parser.parse_args(), False
    print("documents  errors  failures   fixed")
    for size, error_rate in product(POPULATION_SIZES, ERROR_RATES):
        rng, arguments = np.random.default_rng(size), (size, round(size * error_rate), options.sample)
        counts = [
            sum(is_bound_ever_violated(rng, *arguments, compute_bound) for _ in range(options.trials))
            for compute_bound in (compute_lower_bound, compute_fixed_bound)
        ]
        print(
            f"{size:9}{error_rate:8.0%}{counts[0] / options.trials:10.1%}{counts[1] / options.trials:8.1%}", flush=True
        )
        is_violated |= binomtest(counts[0], options.trials, 1 - CONFIDENCE, alternative="greater").pvalue < 0.001
    print("\nright  read  bound  fixed")
    for right_count, size in ((10, 10), (30, 30), (29, 30), (60, 60), (100, 100), (95, 100), (190, 200)):
        outcomes = np.arange(size) < right_count
        bounds = (compute_bound(outcomes, 50_000) for compute_bound in (compute_lower_bound, compute_fixed_bound))
        print(f"{right_count:5}{size:6}" + "".join(f"{bound:7.1%}" for bound in bounds))
    return int(is_violated)


if __name__ == "__main__":
    sys.exit(main())
