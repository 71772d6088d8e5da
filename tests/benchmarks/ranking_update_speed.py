"""The time that `compute_ranking_update` takes, on a synthetic ranking.

python -m tests.benchmarks.ranking_update_speed [--size 200000] [--topics 30 1700] [--decisions 100 20000]
"""

import argparse
import time
from itertools import product

import numpy as np
from scipy import special

from classify.estimators.ensemble.registry import FEATURE_NAMES
from review.ranking.context import FeedbackContext
from review.ranking.feedback import Feedback
from review.ranking.feedback_model import compute_ranking_update
from review.ranking.result import STORED_CELL_COUNT, Ranking, stack_stages

CELL_COUNT = STORED_CELL_COUNT + 1  # the first is the document's label


def generate_ranking(size, topic_count, rng):
    topics = ((rng.integers(topic_count, size=(size, 1)) + np.arange(CELL_COUNT)) % topic_count).astype(np.int32)
    scores = special.expit(rng.normal(-3, 2, size))
    probabilities = (scores[:, None] * rng.dirichlet(np.full(CELL_COUNT, 0.5), size)).astype(np.float32)
    return Ranking(
        document_ids=np.arange(size),
        is_labelled=np.ones(size, bool),
        scores=scores,
        similar_ids=np.full((size, 5), -1),
        swap_topics=topics[:, :2],
        swap_probabilities=probabilities[:, :2].min(axis=1) / 2,
        cell_counts=np.full(size, CELL_COUNT),
        topic_indices=topics.ravel(),
        is_given=np.tile(np.arange(CELL_COUNT) == 0, size),
        is_verified=np.zeros(topics.size, bool),
        probabilities=probabilities.ravel(),
        base_scores=rng.random((topics.size, len(FEATURE_NAMES)), np.float32).astype(np.float16),
        stage_probabilities=stack_stages(probabilities.ravel()),
    )


def generate_feedback(ranking, count, rng):
    """The top `count` documents are decided, a tenth of them sought out."""
    reviewed = ranking.select_rows(np.argsort(-ranking.scores)[:count])
    rows, is_changed = reviewed.compute_cell_rows(), rng.random(len(reviewed.is_given)) < reviewed.probabilities
    is_given = reviewed.is_given
    return Feedback(reviewed.document_ids[rows], reviewed.topic_indices, is_given, is_given ^ is_changed, rows % 10 > 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=200_000)
    parser.add_argument("--topics", type=int, nargs="+", default=[30, 1700])
    parser.add_argument("--decisions", type=int, nargs="+", default=[100, 20_000])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    vectors = rng.integers(-21, 22, (options.size, 256), np.int8)
    for topic_count, decision_count in product(options.topics, options.decisions):
        ranking = generate_ranking(options.size, topic_count, rng)
        arrays = FeedbackContext.from_rankings(ranking, ranking.select_rows(np.arange(0)), vectors, False).to_arrays()
        feedback, start, cpu_start = (
            generate_feedback(ranking, decision_count, rng),
            time.monotonic(),
            time.process_time(),
        )
        compute_ranking_update(ranking, arrays, feedback)
        seconds, cpu_seconds = time.monotonic() - start, time.process_time() - cpu_start
        print(f"{topic_count} topics, {decision_count} documents decided: {seconds:.2f} s, CPU {cpu_seconds:.2f} s")


if __name__ == "__main__":
    main()
