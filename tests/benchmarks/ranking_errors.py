"""Synthetic label noise for a corpus."""

import numpy as np

from classify.estimators.ensemble.tfidf import NgramVectorizer

SIMILAR_TOPICS = 3


def select_largest_topics(labels, count):
    """The rows of the documents that have one of the largest topics, and their labels among these topics."""
    labels = labels[:, np.sort(np.argsort(-labels.sum(axis=0), kind="stable")[:count])]
    rows = np.flatnonzero(labels.any(axis=1))
    return rows, labels[rows]


def compute_topic_similarity(index, labels):
    """(topics, topics): the cosine between the topics' mean documents."""
    centres = labels.T.astype(np.float32) @ NgramVectorizer.from_index(index).transform(index).unigrams
    centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return centres @ centres.T


def plant_errors(index, labels, fraction, similar, seed):
    """Of the noisy documents, half lose a label, a quarter have one swapped and a quarter gain one.

    A single label is swapped rather than lost. The new topic is among the most similar to the old if `similar`.
    """
    rng, nearest, labels = (
        np.random.default_rng(seed),
        np.argsort(-compute_topic_similarity(index, labels)),
        labels.copy(),
    )
    for row in rng.choice(len(labels), round(fraction * len(labels)), replace=False):
        current_topics = np.flatnonzero(labels[row])
        old = rng.choice(current_topics)
        others = nearest[old][~labels[row, nearest[old]]]
        kind = rng.choice(["lose", "swap", "gain"], p=[0.5, 0.25, 0.25])
        labels[row, old] = kind == "gain"
        if (kind != "lose" or len(current_topics) == 1) and len(others):
            labels[row, rng.choice(others[:SIMILAR_TOPICS] if similar else others)] = True
    return labels
