"""Scores of documents for topics that need few or no labels. The classifier learns how far to trust each."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.array_utils import find_top_k, normalize_rows
from classify.estimators.few_shot.descriptions import EncodedDescriptions
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.linear import LinearModel
from classify.estimators.few_shot.logistic import compute_softmax

_DESCRIPTION_WEIGHT = 8  # in documents
_TERM_DESCRIPTION_WEIGHT = 1
_ROUND_COUNT = 3  # of k-means
_CONCENTRATION = 30  # of each cluster's von Mises-Fisher distribution
_ANCHOR_WEIGHT = 0.3  # of the initial cosines in every round, which keeps a cluster near its topic
_FEEDBACK_COUNT, _FEEDBACK_WEIGHT = 20, 0.3  # pseudo-relevance feedback: documents for each topic, and their weight
_FEEDBACK_TERM_WEIGHT = 0.3
_INFORMATIVE_Z_SCORE = 1  # of its topic's documents, for a description that gets the full weight
_PRIOR_POSITIVE_COUNT = 3


class CoefficientPrior(NamedTuple):
    """The normal prior of a signal's coefficient in the logits."""

    mean: float
    shared_deviation: float  # of the part of the coefficient that all topics share
    topic_deviation: float  # of each topic's own part


class SignalPriors(NamedTuple):
    intercept: CoefficientPrior
    centroid: CoefficientPrior
    term_centroid: CoefficientPrior
    description: CoefficientPrior
    name_match: CoefficientPrior
    formula_match: CoefficientPrior


# Of cosines.
_SINGLE_LABEL_PRIORS = SignalPriors(
    intercept=CoefficientPrior(0, 0, 0.7),
    centroid=CoefficientPrior(10, 3, 1),
    term_centroid=CoefficientPrior(8, 3, 1),
    description=CoefficientPrior(2, 3, 1),
    name_match=CoefficientPrior(0.5, 1, 0.5),
    formula_match=CoefficientPrior(2, 1, 1),
)
# Of standardized cosines, since no other topic's score is subtracted.
_MULTI_LABEL_PRIORS = SignalPriors(
    intercept=CoefficientPrior(-5, 1, 1),
    centroid=CoefficientPrior(0.6, 0.15, 0.1),
    term_centroid=CoefficientPrior(0.3, 0.1, 0.05),
    description=CoefficientPrior(0.2, 0.15, 0.1),
    name_match=CoefficientPrior(2, 0.7, 0.7),
    formula_match=CoefficientPrior(3, 0.7, 0.7),
)


class Signal(NamedTuple):
    model: LinearModel
    training_scores: np.ndarray  # (training documents, topics), each without that document's own labels
    prior: CoefficientPrior


class TrainingSet(NamedTuple):
    """The documents with a known cell, and a random sample of all documents."""

    features: DocumentFeatures
    is_positive: np.ndarray  # (documents of `features`, topics)
    sample: DocumentFeatures
    is_unlabelled: np.ndarray  # (documents of `sample`,): not among `features`


def build_signals(descriptions: EncodedDescriptions, training: TrainingSet, single_label: bool) -> list[Signal]:
    priors = _SINGLE_LABEL_PRIORS if single_label else _MULTI_LABEL_PRIORS
    sample, y = training.sample, training.is_positive.astype(np.float32)

    def build_fixed_signal(model: LinearModel, prior: CoefficientPrior) -> Signal:
        return Signal(model, model.compute_scores(training.features), prior)

    name_match = build_fixed_signal(LinearModel.from_term_vectors(descriptions.name_terms), priors.name_match)
    formula_match = build_fixed_signal(LinearModel.from_term_vectors(descriptions.formula_terms), priors.formula_match)
    text_model = LinearModel.from_vector_weights(descriptions.text_vectors.T)
    description = build_fixed_signal(text_model, priors.description)
    text_weight = _estimate_reliability(_standardize_signal(description, sample), training.is_positive)
    seeds = _DESCRIPTION_WEIGHT * descriptions.combine_vectors(text_weight) + y.T @ training.features.vectors
    if single_label:
        memberships = _cluster_documents(seeds, training)
    else:
        match_scores = name_match.model.compute_scores(sample) + formula_match.model.compute_scores(sample)
        memberships = _select_feedback_documents(seeds, match_scores, training)
    centroids = seeds + memberships.T @ sample.vectors
    centroid = _build_centroid_signal(
        LinearModel.from_vector_weights(centroids.T), np.linalg.norm(centroids, axis=1), training, priors.centroid
    )
    term_centroid = _build_centroid_signal(
        *_compute_term_centroids(descriptions, memberships, training), training, priors.term_centroid
    )
    cosines = [centroid, term_centroid, description]
    if not single_label:
        cosines = [_standardize_signal(signal, sample) for signal in cosines]
    intercept = build_fixed_signal(LinearModel.from_biases(np.ones(y.shape[1])), priors.intercept)
    return [intercept, *cosines, name_match, formula_match]


def _estimate_reliability(description: Signal, is_positive: np.ndarray) -> float:
    """From 0 to 1: how well the standardized `description` predicts the labels. Names may be arbitrary codes."""
    z_scores = description.training_scores[is_positive & description.model.vector_weights.any(axis=0)]
    mean = (z_scores.sum() / _INFORMATIVE_Z_SCORE + _PRIOR_POSITIVE_COUNT) / (len(z_scores) + _PRIOR_POSITIVE_COUNT)
    return float(np.clip(mean, 0, 1))


def _cluster_documents(seeds: np.ndarray, training: TrainingSet) -> np.ndarray:
    """(sample documents, topics) memberships: soft spherical k-means, in which `seeds` stay part of the centroids."""
    vectors, is_seeded = training.sample.vectors, seeds.any(axis=1)
    anchors = _ANCHOR_WEIGHT * normalize_rows(seeds.copy())
    memberships = np.zeros((len(vectors), len(seeds)), np.float32)
    for _round in range(_ROUND_COUNT):
        sums = seeds + memberships.T @ vectors
        products, squared_norms = vectors @ sums.T, (sums**2).sum(axis=1)
        cosines = _compute_held_out_cosines(products, squared_norms, memberships) + vectors @ anchors.T
        memberships = compute_softmax(_CONCENTRATION * cosines)
        memberships *= training.is_unlabelled[:, None] & is_seeded
    return memberships


def _select_feedback_documents(seeds: np.ndarray, match_scores: np.ndarray, training: TrainingSet) -> np.ndarray:
    """(sample documents, topics) memberships: each topic's likeliest documents, which are presumed to have it."""
    scores = training.sample.vectors @ normalize_rows(seeds.copy()).T + _FEEDBACK_TERM_WEIGHT * match_scores
    scores = np.ascontiguousarray((scores * training.is_unlabelled[:, None]).T)
    memberships = np.zeros_like(scores)
    np.put_along_axis(memberships, find_top_k(scores, _FEEDBACK_COUNT), _FEEDBACK_WEIGHT, axis=1)
    return (memberships * (scores > 0)).T


def _compute_term_centroids(
    descriptions: EncodedDescriptions, memberships: np.ndarray, training: TrainingSet
) -> tuple[LinearModel, np.ndarray]:
    """Return the dot products with the sums of the topics' centred term vectors, and the norms of those sums."""
    sample = training.sample
    columns = np.union1d(sample.space.projection.columns, descriptions.terms.indices)
    weights = sparse.csr_array(
        np.vstack([memberships * (memberships > 0.01), training.is_positive], dtype=np.float32).T
    )
    sums = weights @ sparse.vstack([sample.terms, training.features.terms], format="csr")
    mean = sample.terms.sum(axis=0)[columns] / np.float32(max(len(sample), 1))
    centroids = (sums + _TERM_DESCRIPTION_WEIGHT * descriptions.terms)[:, columns].toarray()
    centroids -= np.outer(weights.sum(axis=1), mean)
    model = LinearModel.from_term_weights(columns, centroids.T).shift_topics(-centroids @ mean)
    return model, np.linalg.norm(centroids, axis=1)


def _build_centroid_signal(
    products: LinearModel, norms: np.ndarray, training: TrainingSet, prior: CoefficientPrior
) -> Signal:
    """The cosines with sums of documents, given the dot products with the sums and their `norms`."""
    own_weights = training.is_positive.astype(np.float32)
    scores = _compute_held_out_cosines(products.compute_scores(training.features), norms**2, own_weights)
    return Signal(products.scale_topics(1 / np.maximum(norms, 1)), scores, prior)


def _compute_held_out_cosines(products: np.ndarray, squared_norms: np.ndarray, own_weights: np.ndarray) -> np.ndarray:
    """(documents, topics): the cosines of unit vectors with sums from which their `own_weights` are removed."""
    # Below the norm of one document, a sum is mostly rounding error.
    squared_norms = np.maximum(squared_norms - own_weights * (2 * products - own_weights), 1)
    return (products - own_weights) / np.sqrt(squared_norms)


def _standardize_signal(signal: Signal, sample: DocumentFeatures) -> Signal:
    scores = signal.model.compute_scores(sample)
    means, factors = scores.mean(axis=0), 1 / (scores.std(axis=0) + np.float32(0.005))
    model = signal.model.shift_topics(-means).scale_topics(factors)
    return Signal(model, (signal.training_scores - means) * factors, signal.prior)
