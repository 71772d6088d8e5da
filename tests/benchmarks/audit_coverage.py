"""Coverage and width of the audit's 95% interval, beside Wilson's interval on a simple random sample.

python -m tests.benchmarks.audit_coverage CORPUS ERRORS [--sizes 50 200 800] [--reviewed 0 0.1 0.25] [--trials 3000]

ERRORS has an `id`, `labels` and `true_labels` for each document to use. The documents are ranked without embeddings.
The top `--reviewed` fraction is corrected, and audits are drawn and answered without mistakes. "Quarter" is the
coverage of an audit that ends after a quarter of its sample. Widths are in points. It exits with 1 below 93% coverage.
"""

import argparse
import sys
from functools import cache

import numpy as np
from scipy.stats import binomtest

from classify.estimators.ensemble.dataset import Dataset
from classify.estimators.ensemble.out_of_fold import OutOfFoldResult
from review.ranking import ranker
from review.sampling import SampleDesign
from tests.benchmarks.corpora import load_corpus, load_error_file
from tests.support.audit_simulation import simulate_audits

MIN_COVERAGE = 0.93


@cache
def compute_wilson_width(count, size):
    low, high = binomtest(count, size).proportion_ci(method="wilson")
    return high - low


def print_coverage_table(scores, is_wrong, options):
    """Return the lowest coverage."""
    rng, coverages = np.random.default_rng(options.seed), []
    print("reviewed  errors  size  coverage  quarter  width  forecast  Wilson  ratio")
    for fraction in options.reviewed:
        is_open = np.argsort(np.argsort(-scores, kind="stable")) >= int(fraction * len(scores))
        is_error = is_wrong & is_open
        for size in options.sizes:
            design = SampleDesign.from_probabilities(scores * is_open, size)
            coverage, width = simulate_audits(design, is_error, options.trials, rng)
            partial_coverage, _ = simulate_audits(design, is_error, options.trials, rng, answer_count=size // 4)
            simple_size = min(size, len(scores))
            counts = rng.hypergeometric(is_error.sum(), (~is_error).sum(), simple_size, options.trials)
            wilson_width = np.mean([compute_wilson_width(count, simple_size) for count in counts.tolist()])
            print(
                f"{fraction:8.0%}{is_error.mean():8.1%}{size:6}{coverage:10.1%}{partial_coverage:9.1%}"
                f"{100 * width:7.1f}{200 * design.forecast_result().margin_of_error:10.1f}"
                f"{100 * wilson_width:8.1f}{width / wilson_width:7.2f}",
                flush=True,
            )
            coverages += [coverage, partial_coverage]
    return min(coverages)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("errors")
    parser.add_argument("--sizes", type=int, nargs="+", default=[50, 200, 800])
    parser.add_argument("--reviewed", type=float, nargs="+", default=[0, 0.1, 0.25], metavar="FRACTION")
    parser.add_argument("--trials", type=int, default=3000)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    index, labels, y_true = load_error_file(load_corpus(options.corpus), options.errors)
    dataset = Dataset.from_documents(index, labels)
    oof_result, is_single_label = OutOfFoldResult.from_dataset(dataset), bool((labels.sum(axis=1) == 1).all())
    scores = ranker.rank_label_errors(dataset, oof_result, is_single_label=is_single_label)[0].scores
    return int(print_coverage_table(scores, (labels != y_true).any(axis=1), options) < MIN_COVERAGE)


if __name__ == "__main__":
    sys.exit(main())
