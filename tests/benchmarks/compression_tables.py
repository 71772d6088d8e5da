"""The paper's Tables 2 and 3, as Markdown: errors of archivers and cores, on clean labels and on wrong ones.

python -m tests.benchmarks.compression_tables ARXIV ERRORS

ERRORS gives other `labels` by `id`. They spoil the cores only: answers are always judged by the clean labels.
"""

import argparse
from dataclasses import replace

import numpy as np

from classify.estimators.compression.archivers import ARCHIVER_TITLES, Archiver, ArchiverCoder
from classify.estimators.compression.evaluation import ErrorCounts, sample_rows_by_topic
from classify.estimators.compression.word_coder import WordCoder
from tests.benchmarks.compression_corpora import build_training_cores, get_main_topics, predict_best_topics
from tests.benchmarks.corpora import load_corpus, read_rows


def apply_label_errors(corpus, path):
    noisy_labels = {row["id"]: row["labels"] for row in read_rows(path)}
    rows = [row | {"labels": noisy_labels.get(row["id"], row["labels"])} for row in corpus.rows]
    return replace(corpus, rows=rows, labels=np.array([np.isin(corpus.topics, row["labels"]) for row in rows]))


def group_topics_by_prefix(topics):
    return len(topics) + np.unique([topic.split(".")[0] for topic in topics], return_inverse=True)[1]


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("|", " | ".join(map(str, row)), "|")
    print()


def print_tables(corpus_path, errors_path, per_topic):
    corpus = load_corpus(corpus_path)
    main, parents = get_main_topics(corpus), group_topics_by_prefix(corpus.topics)
    rows = sample_rows_by_topic(main, per_topic, candidate_rows=np.flatnonzero(~corpus.is_train))
    cores = {
        f"{kind}, {name}": build_training_cores(labelled_corpus, get_main_topics(labelled_corpus), kind=kind)
        for name, labelled_corpus in [("clean", corpus), ("wrong", apply_label_errors(corpus, errors_path))]
        for kind in ("random", "selected", "all")
    }
    sampled_cores = {name: core_rows for name, core_rows in cores.items() if not name.startswith("all")}
    archivers = {title: ArchiverCoder(corpus.index, Archiver(name)) for name, title in ARCHIVER_TITLES.items()}

    def count_errors(title, coder, core_sets):
        best = {name: predict_best_topics(coder, core_rows, rows) for name, core_rows in core_sets.items()}
        return {
            (title, name): ErrorCounts.from_predictions(best[name], rows, corpus.labels, main, parents)
            for name in core_sets
        }

    error_counts = count_errors("Word model", WordCoder.from_index(corpus.index), cores)
    for title, coder in archivers.items():
        # The paper too compares archivers once, and goes on with the best.
        core_sets = sampled_cores if title == "PPMd" else {"random, clean": cores["random, clean"]}
        error_counts |= count_errors(title, coder, core_sets)

    print(f"Errors on {len(rows)} test documents, in per cent (type 1, type 2, type 3):\n")

    def format_percentages(errors):
        total, *kinds = (100 * counts.sum() / len(rows) for counts in (errors.total, *errors[1:]))
        return f"{total:.1f} ({', '.join(f'{kind:.0f}' for kind in kinds)})"

    methods = ["Word model", *archivers]
    print_table(
        ["cores, labels", *methods],
        [
            [name, *(format_percentages(error_counts[m, name]) if (m, name) in error_counts else "" for m in methods)]
            for name in cores
        ],
    )
    print(f"PPMd's errors on {per_topic} documents of each topic (type 1, type 2, type 3):\n")

    def counts(errors, topic):
        return f"{errors.total[topic]} ({', '.join(str(kind[topic]) for kind in errors[1:])})"

    print_table(
        ["topic", *sampled_cores],
        [
            [topic, *(counts(error_counts["PPMd", name], t) for name in sampled_cores)]
            for t, topic in enumerate(corpus.topics)
        ],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("errors")
    parser.add_argument("--per-topic", type=int, default=15)
    options = parser.parse_args()
    print_tables(options.corpus, options.errors, options.per_topic)
