"""The time of one update of the labelling queue, on a corpus whose documents and topics are repeated.

python -m tests.benchmarks.few_shot_speed CORPUS [--size 200000] [--topics 1 20 300] [--labels 100 5000]
"""

import argparse
import time
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np

from classify.estimators.few_shot.acquisition import build_labelling_queue
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import TopicDescriptions
from tests.benchmarks.few_shot_corpora import load_embedded_corpus, reveal_labels


@contextmanager
def print_duration(description):
    start, cpu_start = time.monotonic(), time.process_time()
    yield
    print(f"{description}: {time.monotonic() - start:.2f} s, CPU {time.process_time() - cpu_start:.2f} s", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--size", type=int, default=200_000)
    parser.add_argument("--topics", type=int, nargs="+", default=[1, 20, 300])
    parser.add_argument("--labels", type=int, nargs="+", default=[100, 5000])
    options, rng = parser.parse_args(), np.random.default_rng(0)
    corpus = load_embedded_corpus(options.corpus)
    rows = np.arange(options.size) % len(corpus.index)
    index, embeddings = corpus.index[rows], corpus.embeddings[rows]
    with print_duration("Features, once"):
        features = DocumentFeatures.from_index(index, embeddings)
    for topic_count, label_count in product(options.topics, options.labels):
        columns = np.resize(np.argsort(-corpus.labels.sum(axis=0)), topic_count)
        names = [corpus.topics[column] for column in columns]
        descriptions = TopicDescriptions(names, [""] * topic_count, corpus.topic_embeddings[columns])
        labels = reveal_labels(corpus.labels[:, columns][rows], rng.permutation(options.size) < label_count)
        with print_duration(f"{topic_count} topics, {label_count} labelled documents"):
            model = FewShotClassifier.from_labels(features, descriptions, labels, single_label=False)
            build_labelling_queue(model, features, labels, ~labels.is_labelled)


if __name__ == "__main__":
    main()
