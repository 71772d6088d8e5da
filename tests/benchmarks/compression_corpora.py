"""Helpers for the compression benchmarks."""

import time

import numpy as np

from classify.estimators.compression.cores import build_cores
from classify.estimators.compression.evaluation import CompressionMatrix


def get_main_topics(corpus, field="labels"):
    """Each document's first label, as a column; -1 if it has none."""
    return np.array([corpus.topics.index(row[field][0]) if row[field] else -1 for row in corpus.rows])


def build_training_cores(corpus, main=None, **settings):
    return build_cores(corpus.index, corpus.labels & corpus.is_train[:, None], main, **settings)


def predict_best_topics(coder, cores, rows):
    """Each document's cheapest core, of those that are not empty; -1 if it has no words."""
    nonempty_topics = np.flatnonzero([len(core) for core in cores])
    lengths = coder.compute_code_lengths([cores[topic] for topic in nonempty_topics], rows)
    return np.append(nonempty_topics, -1)[
        CompressionMatrix.from_lengths(lengths, coder.compute_baseline_lengths(rows)).best_columns
    ]


def time_call(function, *arguments):
    start = time.perf_counter()
    return function(*arguments), time.perf_counter() - start
