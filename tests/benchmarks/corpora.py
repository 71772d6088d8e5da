"""Labelled corpora for benchmarks: gzipped JSON Lines with `id`, `title`, `text`, `labels` and `split`."""

import gzip
import json
from dataclasses import dataclass

import numpy as np

from corpus.text.index import TokenIndex


@dataclass
class Corpus:
    rows: list[dict]
    index: TokenIndex
    topics: list[str]
    labels: np.ndarray  # (documents, topics) bool
    is_train: np.ndarray  # (documents,) bool


def read_rows(path):
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def load_corpus(path, field="labels", language="en"):
    rows = read_rows(path)
    topics = sorted({label for row in rows for label in row[field]})
    columns = {topic: column for column, topic in enumerate(topics)}
    labels = np.zeros((len(rows), len(topics)), bool)
    for row_index, row in enumerate(rows):
        labels[row_index, [columns[label] for label in row[field]]] = True
    index = TokenIndex.from_documents(((row["title"], row["text"]) for row in rows), language)
    return Corpus(rows, index, topics, labels, np.array([row["split"] == "train" for row in rows]))


def load_error_file(corpus, path):
    rows_by_id = {row["id"]: row for row in read_rows(path)}
    rows = [number for number, row in enumerate(corpus.rows) if row["id"] in rows_by_id]
    error_rows = [rows_by_id[corpus.rows[row]["id"]] for row in rows]
    topics = sorted({topic for row in error_rows for topic in row["labels"] + row["true_labels"]})
    matrices = (
        [[topic in row[field] for topic in topics] for row in error_rows] for field in ("labels", "true_labels")
    )
    return corpus.index[rows], *map(np.array, matrices)
