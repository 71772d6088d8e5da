"""The order in which to ask for labels: uncertainty sampling, with diversity and a balance of the topics."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.meta_network import sample_rows
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels

_POOL_CELL_COUNT, _POOL_SIZE_RANGE = 2_000_000, (2000, 50_000)  # the pool has fewer documents if there are more topics
_HEAD_SIZE = 50  # documents that are selected greedily, each given the ones before it
_SHORTLIST_SIZE = 300  # documents from which they are selected, besides the best one of each rare topic
_RARE_TOPIC_COUNT = 100
_TARGET_COUNT = 1500  # uncertain documents that the head should represent
_MAX_LABELLED_COUNT = 1000  # labelled documents that count as representing them already
_UNCERTAINTY_EXPONENT = 2  # relative to the coverage
_RARITY_EXPONENT = 0.5
_QUERY_PROBABILITY = 0.3  # below 0.5, since the documents of a new topic are usually unlike its first examples


class LabellingQueue(NamedTuple):
    rows: np.ndarray  # all candidates, the most informative first
    uncertainties: np.ndarray  # like `rows`, from 0 to 1; 0 for a document that was not scored


class _Cells(NamedTuple):
    """Each field is (documents, topics of a document)."""

    topics: np.ndarray
    probabilities: np.ndarray
    uncertainties: np.ndarray  # from 0 to 1

    @classmethod
    def from_probabilities(cls, probabilities: np.ndarray | sparse.csr_array, thresholds: np.ndarray | None) -> _Cells:
        if isinstance(probabilities, np.ndarray):
            topics, values = np.broadcast_to(np.arange(probabilities.shape[1]), probabilities.shape), probabilities
        else:
            lengths = np.diff(probabilities.indptr)
            is_stored = np.arange(lengths.max(initial=1)) < lengths[:, None]
            topics, values = np.zeros(is_stored.shape, np.int32), np.zeros(is_stored.shape, np.float32)
            topics[is_stored], values[is_stored] = probabilities.indices, probabilities.data
        if thresholds is None:  # the margin between the two likeliest topics, divided among the topics
            second, first = np.partition(np.pad(values, ((0, 0), (2, 0))), -2, axis=1)[:, -2:].T
            return cls(topics, values, (1 - first + second)[:, None] * values)
        limits = np.clip(thresholds, 0.01, 0.99).astype(np.float32)[topics]
        return cls(topics, values, np.minimum(values / limits, (1 - values) / (1 - limits)))

    def select_rows(self, rows: np.ndarray) -> _Cells:
        return _Cells(*(array[rows] for array in self))

    def compute_gains(self, label_counts: np.ndarray) -> np.ndarray:
        """(documents,): the total uncertainty, in which a topic with fewer positive labels counts more."""
        weights = ((label_counts + 1.0) ** -_RARITY_EXPONENT).astype(np.float32)
        return (self.uncertainties * weights[self.topics]).sum(axis=1)


def build_labelling_queue(
    model: FewShotClassifier, features: DocumentFeatures, labels: PartialLabels, is_candidate: np.ndarray
) -> LabellingQueue:
    """Of too many candidates only a pool is scored, which changes with each label. The others follow it."""
    candidates, known_rows = np.flatnonzero(is_candidate), labels.find_known_rows()
    pool_size = int(np.clip(_POOL_CELL_COUNT // len(model.thresholds), *_POOL_SIZE_RANGE))
    is_in_pool = np.random.default_rng(len(known_rows)).permutation(len(candidates)) < pool_size
    pool = features.select_rows(candidates[is_in_pool])
    cells = _Cells.from_probabilities(model.predict_proba(pool), None if model.single_label else model.thresholds)
    labelled_rows = np.flatnonzero(labels.is_labelled)
    labelled_vectors = features.vectors[labelled_rows[sample_rows(len(labelled_rows), _MAX_LABELLED_COUNT)]]
    order = _order_cells(cells, labels.positive.sum(axis=0), pool.vectors, labelled_vectors)
    uncertainties = np.minimum(cells.uncertainties.sum(axis=1), 1)[order]
    rows = np.concatenate([candidates[is_in_pool][order], candidates[~is_in_pool]])
    return LabellingQueue(rows, np.pad(uncertainties, (0, len(rows) - len(order))))


def order_by_informativeness(
    probabilities: np.ndarray | sparse.csr_array,
    thresholds: np.ndarray | None,
    features: DocumentFeatures | None,
    label_counts: np.ndarray,
) -> np.ndarray:
    """The order of `build_labelling_queue` for any model's (documents, topics) `probabilities`, as row indices.

    thresholds: (topics,), or None if each document has one topic.
    features: of the same documents. Without them, the head is diverse only in its topics.
    label_counts: (topics,), the number of documents that have each topic.
    """
    cells = _Cells.from_probabilities(probabilities, thresholds)
    if features is None:
        return _order_cells(cells, label_counts, None, None)
    return _order_cells(cells, label_counts, features.vectors, features.vectors[:0])


def order_topic_candidates(probabilities: np.ndarray, is_candidate: np.ndarray) -> np.ndarray:
    """The rows of the candidates for one topic, the most informative first. Both arguments are (documents,)."""
    rows = np.flatnonzero(is_candidate)
    return rows[np.argsort(np.abs(probabilities[rows] - _QUERY_PROBABILITY), kind="stable")]


def _order_cells(
    cells: _Cells, label_counts: np.ndarray, vectors: np.ndarray | None, labelled_vectors: np.ndarray | None
) -> np.ndarray:
    """By descending gain, after a head that also maximizes the coverage of the uncertain documents."""
    gains = cells.compute_gains(label_counts)
    order = np.argsort(-gains, kind="stable")
    if not len(order):
        return order
    rare_topics = np.argsort(label_counts, kind="stable")[:_RARE_TOPIC_COUNT]
    shortlist = np.union1d(order[:_SHORTLIST_SIZE], _find_best_rows(cells, rare_topics))
    shortlisted, expected_counts = cells.select_rows(shortlist), label_counts.astype(float)
    targets, is_selected, head = order[:_TARGET_COUNT], np.zeros(len(shortlist), bool), []
    similarities, coverage = np.zeros((len(shortlist), len(targets)), np.float32), np.zeros(len(targets), np.float32)
    if vectors is not None and labelled_vectors is not None:
        similarities = vectors[shortlist] @ vectors[targets].T
        coverage = (labelled_vectors @ vectors[targets].T).max(axis=0, initial=0)
    other_similarities = similarities * (shortlist[:, None] != targets)  # or an outlier would gain from itself
    for _ in range(min(_HEAD_SIZE, len(shortlist))):
        coverage_gains = np.maximum(other_similarities - coverage, 0) ** 2 @ gains[targets] + 1e-4
        scores = shortlisted.compute_gains(expected_counts) ** _UNCERTAINTY_EXPONENT * coverage_gains
        best = np.where(is_selected, -1, scores).argmax()
        is_selected[best], coverage = True, np.maximum(coverage, similarities[best])
        np.add.at(expected_counts, shortlisted.topics[best], shortlisted.probabilities[best])
        head.append(shortlist[best])
    return np.concatenate([head, order[~np.isin(order, head)]])


def _find_best_rows(cells: _Cells, topics: np.ndarray) -> np.ndarray:
    """For each of `topics` that has an uncertain cell, the first row with its most uncertain one."""
    cell_topics, uncertainties = cells.topics.ravel(), cells.uncertainties.ravel()
    maxima = np.zeros(max(cell_topics.max(), topics.max()) + 1, uncertainties.dtype)
    np.maximum.at(maxima, cell_topics, uncertainties)
    best_cells = np.flatnonzero((uncertainties == maxima[cell_topics]) & (uncertainties > 0))
    best_topics, first_indices = np.unique(cell_topics[best_cells], return_index=True)
    return best_cells[first_indices[np.isin(best_topics, topics)]] // cells.topics.shape[1]
