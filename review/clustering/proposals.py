"""Proposing topics: cluster a sample of the documents, then learn a short formula and a name for each cluster."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from corpus.text.index import TokenIndex
from formulas.language.tree import EMPTY_FORMULA, Formula
from formulas.learning.concise import ConciseLearner
from review.clustering.kmeans import compute_silhouette, fit_centroids
from review.clustering.simplification import simplify_formula
from review.clustering.vectors import ClusteringSpace, WordEmbedder

_MIN_CLUSTER_SIZE = 3  # documents, on average
_MAX_SAMPLE_DOCUMENTS, _MAX_SAMPLE_TOKENS = 10_000, 1_000_000  # of the members, and again of the background
_MIN_SAMPLE_DOCUMENTS = 200  # however long they are
_MAX_DEFAULT_SUBTOPICS = 6
_SILHOUETTE_TOLERANCE = 0.1  # a split takes the fewest clusters whose silhouette is within this fraction of the best
_MAX_FORMULA_TERMS = 12
_OVERLAP_WEIGHT = 0.5  # of a false positive in another subtopic, relative to one in the background
_KEYWORD_COUNT = 8
_SINGLE_KEYWORD_SCORE = 0.75  # a word with this F0.5 is a name by itself


class Cluster(NamedTuple):
    formula: Formula
    keywords: list[str]  # the most characteristic first
    name_length: int  # how many of `keywords` make a name


def propose_topics(
    index: TokenIndex,
    is_member: np.ndarray,
    embed_words: WordEmbedder | None = None,
    cluster_count: int | None = None,
    *,
    is_split: bool = False,
    report_progress: Callable[[float], None] = lambda fraction: None,
) -> list[Cluster]:
    """Return at most `cluster_count` clusters of the documents in `is_member`, the largest first. Deterministic.

    With `is_split`, the members are one topic and the other documents its background: words count by how specific to
    the topic they are, so that the clusters differ in subject rather than in genre, and formulas avoid the background.
    """
    member_rows, background_rows = _sample_rows(index, is_member), _sample_rows(index, ~is_member & is_split)
    if len(member_rows) < 2 * _MIN_CLUSTER_SIZE:
        return []
    sample = index[np.concatenate([member_rows, background_rows])]
    in_topic = np.arange(len(sample)) < len(member_rows)
    background_weight = (~is_member).sum() / max(len(background_rows), 1) * len(member_rows) / is_member.sum()
    space = ClusteringSpace(sample, in_topic, background_weight, embed_words)
    rows = np.flatnonzero(space.vectors.any(axis=1))
    if len(rows) < 2 * _MIN_CLUSTER_SIZE:
        return []
    report_progress(0.2)
    vectors = space.vectors[rows]
    cosines = vectors @ _choose_centroids(vectors, cluster_count, is_split).T
    assignments = cosines.argmax(axis=1)
    sizes, clusters = np.bincount(assignments), list[Cluster]()
    for cluster_index in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]:
        report_progress(0.4 + 0.6 * len(clusters) / len(sizes))
        in_cluster = np.zeros(len(sample), bool)
        in_cluster[rows[assignments == cluster_index]] = True
        weights = np.ones(len(sample))
        if is_split:
            weights[rows] = _weigh_members(cosines, cluster_index)
        clusters.append(_describe_cluster(sample, space, in_cluster, weights))
    return [cluster for cluster in clusters if cluster.formula != EMPTY_FORMULA]


def _sample_rows(index: TokenIndex, mask: np.ndarray) -> np.ndarray:
    rows = np.random.default_rng(0).permutation(np.flatnonzero(mask))[:_MAX_SAMPLE_DOCUMENTS]
    row_count = int(np.searchsorted(np.cumsum(index.lengths[rows]), _MAX_SAMPLE_TOKENS))
    return np.sort(rows[: max(row_count, _MIN_SAMPLE_DOCUMENTS)])


def _choose_centroids(vectors: np.ndarray, cluster_count: int | None, is_split: bool) -> np.ndarray:
    """The default for a whole collection errs towards too many clusters, since joining two is easy."""
    max_count = len(vectors) // _MIN_CLUSTER_SIZE
    if cluster_count or not is_split:
        return fit_centroids(vectors, min(cluster_count or round(1.2 * len(vectors) ** 0.25), max_count))
    solutions = [fit_centroids(vectors, count) for count in range(2, min(_MAX_DEFAULT_SUBTOPICS, max_count) + 1)]
    scores = np.array([compute_silhouette(vectors, centroids) for centroids in solutions])
    return solutions[np.argmax(scores >= scores.max() - _SILHOUETTE_TOLERANCE * abs(scores.max()))]


def _weigh_members(cosines: np.ndarray, cluster_index: int) -> np.ndarray:
    """(members,): the cost of a formula's error. Another cluster's member near this one may belong to both."""
    margins = cosines.max(axis=1) - cosines[:, cluster_index]
    if not (is_outside := margins > 0).any():
        return np.ones(len(margins))
    return np.where(is_outside, _OVERLAP_WEIGHT * np.minimum(margins / np.median(margins[is_outside]), 1) ** 2, 1)


def _describe_cluster(
    index: TokenIndex, space: ClusteringSpace, in_cluster: np.ndarray, weights: np.ndarray
) -> Cluster:
    counts = np.bincount(index.counts[in_cluster].indices, minlength=len(index.vocabulary))[space.word_ids]
    # F0.5 of the one-word formula, since a name should be precise.
    scores = 1.25 * counts / (0.25 * in_cluster.sum() + index.document_frequencies[space.word_ids])
    name_length = 1 if scores.max() > _SINGLE_KEYWORD_SCORE else 2
    if name_length > 1:
        scores *= space.compute_word_relevance(in_cluster)
    order = np.argsort(-scores, kind="stable")[: min(_KEYWORD_COUNT, np.count_nonzero(scores))]
    keywords = [index.words[word_id] for word_id in space.word_ids[order]]
    learner = ConciseLearner(max_terms=_MAX_FORMULA_TERMS, price=1)
    [formula] = learner.fit(index, in_cluster, topic_names=[" ".join(keywords[:name_length])]).formulas_
    return Cluster(simplify_formula(formula, index, in_cluster, weights), keywords, name_length)
