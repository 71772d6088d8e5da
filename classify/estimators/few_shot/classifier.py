"""A classifier that starts from the topics' descriptions, and learns from each label.

The logits are a weighted sum of the `signals`, plus a Gaussian process over the documents' terms and vectors. The
weights and the process are fitted together, by logistic regression.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import (
    Arrays,
    add_key_prefix,
    compute_gram_matrix,
    iter_blocks,
    select_key_prefix,
)
from classify.estimators.ensemble.meta_network import sample_rows
from classify.estimators.few_shot.descriptions import EncodedDescriptions
from classify.estimators.few_shot.features import DocumentFeatures, FeatureSpace
from classify.estimators.few_shot.inputs import PartialLabels, TopicDescriptions
from classify.estimators.few_shot.linear import LinearModel
from classify.estimators.few_shot.logistic import Likelihood, solve_dual
from classify.estimators.few_shot.signals import Signal, TrainingSet, build_signals
from classify.estimators.thresholds import compute_expected_f1_thresholds
from corpus.text.index import TokenIndex

# The sample has fewer documents if there are more topics.
_SAMPLE_CELL_COUNT, _SAMPLE_SIZE_RANGE = 600_000, (2000, 12_000)
# So has the training set: an iteration of the solver multiplies (documents, documents) by (documents, topics).
_MAX_ITERATION_COST, _TRAINING_SIZE_RANGE = 400_000_000, (1000, 2000)
_BLOCK_CELL_COUNT, _MAX_BLOCK_SIZE = 4_000_000, 20_000
# Of the part of the logits that each view explains. Where most known cells are negative, a high variance would let each
# positive document explain itself, and bias all other probabilities downwards.
_KERNEL_VARIANCE, _MULTI_LABEL_KERNEL_VARIANCE = 12, 3
# Pseudo-counts of documents with and without a topic. The second is divided by the number of topics.
_PRIOR_NONEMPTY_COUNT, _PRIOR_EMPTY_COUNT = 10, 3
_MIN_THRESHOLD = 0.15


@dataclass(eq=False)
class FewShotClassifier:
    space: FeatureSpace
    linear_model: LinearModel  # of the logits
    thresholds: np.ndarray  # (topics,): the minimum probability of a predicted label, unless `single_label`
    likelihood: Likelihood

    @classmethod
    def from_labels(
        cls, features: DocumentFeatures, descriptions: TopicDescriptions, labels: PartialLabels, *, single_label: bool
    ) -> Self:
        """Fit to all documents in `features`, whether labelled or not. The result is deterministic."""
        topic_count = len(descriptions.names)
        if labels.positive.shape != (len(features), topic_count) or not len(features) or not topic_count:
            raise ValueError(
                f"Expected labels for {len(features)} documents and {topic_count} topics, at least 1 of each; "
                f"{labels.positive.shape=}"
            )
        rows = _select_training_rows(labels)
        is_positive, is_known = labels.gather_cells(rows)
        if single_label:  # a document without any topic has no likelihood
            is_usable = is_positive.any(axis=1) | ~is_known.all(axis=1)
            rows, is_positive, is_known = rows[is_usable], is_positive[is_usable], is_known[is_usable]
        sampled_rows = sample_rows(len(features), int(np.clip(_SAMPLE_CELL_COUNT // topic_count, *_SAMPLE_SIZE_RANGE)))
        sample = features.select_rows(sampled_rows)
        training = TrainingSet(features.select_rows(rows), is_positive, sample, ~np.isin(sampled_rows, rows))
        encoded = EncodedDescriptions.from_descriptions(descriptions, features, sample)
        likelihood = Likelihood(single_label, _estimate_empty_weight(is_positive, is_known))
        linear_model = _fit_logits(build_signals(encoded, training, single_label), training, is_known, likelihood)
        probabilities = likelihood.compute_probabilities(linear_model.compute_scores(sample)).ravel()
        topics = np.tile(np.arange(topic_count), len(sample))
        thresholds = compute_expected_f1_thresholds(topics, probabilities, np.ones(len(topics)), topic_count)
        return cls(features.space, linear_model, np.maximum(thresholds, _MIN_THRESHOLD, dtype=np.float32), likelihood)

    @property
    def single_label(self) -> bool:
        return self.likelihood.single_label

    @property
    def uses_embeddings(self) -> bool:
        return self.space.uses_embeddings

    def predict_proba(self, features: DocumentFeatures) -> np.ndarray:
        """(documents, topics) float32. Known cells are predicted like the others."""
        probabilities = np.empty((len(features), len(self.thresholds)), np.float32)
        for rows in iter_blocks(len(features), min(_BLOCK_CELL_COUNT // len(self.thresholds), _MAX_BLOCK_SIZE)):
            logits = self.linear_model.compute_scores(features.select_rows(rows))
            probabilities[rows] = self.likelihood.compute_probabilities(logits)
        return probabilities

    def predict_texts(self, index: TokenIndex, embeddings: np.ndarray | None) -> np.ndarray:
        """`predict_proba` for new documents. Pass `embeddings` iff `uses_embeddings`."""
        return self.predict_proba(self.space.transform(index, embeddings))

    def decode_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """(documents, topics) bool: the most probable topic with `single_label`, or those that reach `thresholds`."""
        if self.single_label:
            return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
        return probabilities >= self.thresholds

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays = {"thresholds": self.thresholds, "single_label": np.array(self.single_label)}
        arrays["empty_weight"] = np.array(self.likelihood.empty_weight)
        arrays |= add_key_prefix("space", self.space.to_arrays())
        return arrays | add_key_prefix("linear", self.linear_model.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        space = FeatureSpace.from_arrays(select_key_prefix("space", arrays))
        linear_model = LinearModel.from_arrays(select_key_prefix("linear", arrays))
        likelihood = Likelihood(bool(arrays["single_label"]), float(arrays["empty_weight"]))
        return cls(space, linear_model, arrays["thresholds"], likelihood)


def _select_training_rows(labels: PartialLabels) -> np.ndarray:
    """The rows with a known cell. Of too many, those with a rare positive or explicit negative are the likeliest."""
    rows = labels.find_known_rows()
    max_count = int(np.clip((_MAX_ITERATION_COST / labels.positive.shape[1]) ** 0.5, *_TRAINING_SIZE_RANGE))
    if len(rows) <= max_count:
        return rows
    cells = sparse.hstack([labels.positive, labels.negative], format="csr", dtype=np.float32)[rows]
    weights = cells @ (1 / np.maximum(cells.sum(axis=0), 1)) + 1 / len(rows)
    # A document keeps its random number, so one more label hardly changes the selection.
    priorities = np.random.default_rng(0).exponential(size=len(labels.is_labelled))[rows] / weights
    return np.sort(rows[np.argsort(priorities)[:max_count]])


def _estimate_empty_weight(is_positive: np.ndarray, is_known: np.ndarray) -> float:
    """`Likelihood.empty_weight`: the smoothed odds that a document has no topic, at most 1."""
    if (topic_count := is_positive.shape[1]) == 1:
        return 1
    has_topic = is_positive.any(axis=1)
    empty_count = (is_known.any(axis=1) & ~has_topic).sum() + _PRIOR_EMPTY_COUNT / topic_count
    return float(min(empty_count / (has_topic.sum() + _PRIOR_NONEMPTY_COUNT), 1))


def _fit_logits(
    signals: list[Signal], training: TrainingSet, is_known: np.ndarray, likelihood: Likelihood
) -> LinearModel:
    terms, vectors = training.features.terms, training.features.vectors
    variance = _KERNEL_VARIANCE if likelihood.single_label or is_known.shape[1] == 1 else _MULTI_LABEL_KERNEL_VARIANCE
    kernel = variance * (compute_gram_matrix(terms) + vectors @ vectors.T)
    scores = np.stack([signal.training_scores for signal in signals])
    means, shared_deviations, topic_deviations = np.array([signal.prior for signal in signals], np.float32).T[..., None]

    def compute_coefficients(duals: np.ndarray) -> np.ndarray:
        """(signals, topics): the differences from the prior means."""
        sums = np.einsum("sdt,dt->st", scores, duals)
        return shared_deviations**2 * sums.sum(axis=1, keepdims=True) + topic_deviations**2 * sums

    def apply_covariance(duals: np.ndarray) -> np.ndarray:
        return kernel @ duals + np.einsum("sdt,st->dt", scores, compute_coefficients(duals))

    prior_logits = (scores * means[..., None]).sum(axis=0)
    duals = solve_dual(prior_logits, apply_covariance, training.is_positive, is_known, likelihood)
    columns, coefficients = np.unique(terms.indices), means + compute_coefficients(duals)
    return LinearModel.from_sum(
        [
            LinearModel.from_term_weights(columns, terms[:, columns].T @ (variance * duals)),
            LinearModel.from_vector_weights(vectors.T @ (variance * duals)),
            *(signal.model.scale_topics(factors) for signal, factors in zip(signals, coefficients, strict=True)),
        ]
    )
