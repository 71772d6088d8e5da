"""A user's own out-of-sample probabilities as one more base model of the ranking.

Missing values are filled in by regression imputation from the other base models, so a document without probabilities
is ranked by those alone.
"""

from enum import StrEnum
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from classify.estimators.ensemble.array_utils import Arrays, iter_blocks
from classify.estimators.ensemble.meta_features import MetaFeatures
from classify.estimators.ensemble.registry import FEATURES
lazy from review.ranking.clusters import average_swap_odds, compute_kappa, count_confusions
lazy from review.ranking.hypotheses import Hypotheses
lazy from review.ranking.result import Ranking

MIN_PROBABILITY = 1e-4  # bounds the log odds of a model that gives exactly 0 or 1
USER_MODEL_COLUMN = [feature.name for feature in FEATURES].index("user_model")  # "user_model_missing" follows it

_MAX_SAMPLE_CELLS = 300_000
_BLOCK_SIZE = 5000  # documents
_RIDGE_PENALTY = 1.0
_MIN_Z_SCORE = 3.0
_SMOOTHING = 0.01  # added to a probability, since many models are overconfident
_MAX_WEIGHT = 0.5  # in `combine_user_evidence`
_FULL_WEIGHT_KAPPA = 0.25  # the weight falls in proportion to a lower agreement with the labels
_DISPUTED_FRACTION, _MIN_DISPUTED_COUNT = 0.02, 20  # of the documents
_MAX_LABEL_RESIDUAL = 0.6  # with wrong labels, it is below 0 out of sample and about 1 or more in sample


class UserModelStatus(StrEnum):
    """The values are stored."""

    ABSENT = "absent"
    USED = "used"
    UNINFORMATIVE = "uninformative"  # they predict the labels no better than chance
    IN_SAMPLE = "in-sample"  # they reproduce the given labels, errors included


class UserModelImputer(NamedTuple):
    """A linear regression of the user's log odds on the transformed scores of the other base models."""

    weights: np.ndarray  # (features + 1,): the last is the intercept

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> UserModelImputer | None:
        """None if the error model of `arrays` has no such feature."""
        return cls(arrays["user_model_imputer"]) if "user_model_imputer" in arrays else None

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"user_model_imputer": self.weights}

    def add_features(self, meta_features: MetaFeatures, probabilities: sparse.csr_array) -> MetaFeatures:
        """Return `meta_features` with the columns of `UserModel`. See `convert_probabilities` for `probabilities`."""
        *shape, feature_count = meta_features.base_scores.shape
        base_scores = np.zeros((*shape, max(feature_count, USER_MODEL_COLUMN + 2)), np.float16)
        base_scores[..., :feature_count] = meta_features.base_scores
        for rows in iter_blocks(shape[0], _BLOCK_SIZE):
            block = meta_features.select_rows(rows)
            log_odds = _gather_log_odds(probabilities[rows], block.topic_indices)
            if (is_missing := np.isnan(log_odds)).any():
                log_odds[is_missing] = _build_regressors(block.base_scores[is_missing]) @ self.weights
            base_scores[rows, :, USER_MODEL_COLUMN : USER_MODEL_COLUMN + 2] = np.stack([log_odds, is_missing], axis=-1)
        return meta_features._replace(base_scores=base_scores)


def convert_probabilities(
    probabilities: np.ndarray | sparse.sparray | None, shape: tuple[int, int]
) -> sparse.csr_array:
    """Return a matrix that stores only the known values. A dense input marks the others as NaN."""
    if probabilities is None:
        return sparse.csr_array(shape, dtype=np.float32)
    if probabilities.shape != shape:
        raise ValueError(f"Expected probabilities of shape {shape}, (documents, topics), but got {probabilities.shape}")
    if sparse.issparse(probabilities):
        matrix = sparse.csr_array(probabilities, dtype=np.float32, copy=True)
    else:
        is_known = ~np.isnan(probabilities)
        matrix = sparse.csr_array((probabilities[is_known], np.nonzero(is_known)), shape, np.float32)
    if len(invalid_values := matrix.data[~((matrix.data >= 0) & (matrix.data <= 1))]):
        raise ValueError(f"Expected probabilities between 0 and 1, but got {invalid_values[0]}")
    matrix.data = np.clip(matrix.data, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return matrix


def fit_user_model(
    meta_features: MetaFeatures, is_given: np.ndarray, is_verified: np.ndarray, probabilities: sparse.csr_array
) -> tuple[UserModelStatus, UserModelImputer | None]:
    """Decide whether to use `probabilities`, and if so fit their imputer. The masks are (documents, candidates)."""
    rows = np.flatnonzero(np.diff(probabilities.indptr))
    if not len(rows):
        return UserModelStatus.ABSENT, None
    rows = np.sort(np.random.default_rng(0).permutation(rows)[: _MAX_SAMPLE_CELLS // is_given.shape[1]])
    sample = meta_features.select_rows(rows)
    log_odds = _gather_log_odds(probabilities[rows], sample.topic_indices)
    is_known = ~np.isnan(log_odds)
    log_odds, topics, is_given = log_odds[is_known], sample.topic_indices[is_known], is_given[rows][is_known]
    # Centring by topic removes the base rates, which any calibrated model shares with the labels.
    products = _centre_by_topic(log_odds, topics) * _centre_by_topic(is_given, topics)
    cell_rows = np.nonzero(is_known)[0]
    document_sums = np.bincount(cell_rows, products)
    if document_sums.sum() <= _MIN_Z_SCORE * np.linalg.norm(document_sums - document_sums.mean()) + 1e-6:
        return UserModelStatus.UNINFORMATIVE, None
    regressors = _build_regressors(sample.base_scores[is_known])
    weights, label_weights = _fit_ridge(regressors, np.column_stack([log_odds, is_given])).T
    signs, residuals = np.where(is_given, 1, -1), _centre_by_topic(log_odds - regressors @ weights, topics)
    disagreements = np.where(is_verified[rows][is_known], -np.inf, signs * (0.5 - regressors @ label_weights))
    if _is_in_sample(signs * residuals / (residuals.std() + 1e-9), disagreements, cell_rows):
        return UserModelStatus.IN_SAMPLE, None
    return UserModelStatus.USED, UserModelImputer(weights)


def combine_user_evidence(ranking: Ranking, hypotheses: Hypotheses) -> np.ndarray:
    """(edits,): the log odds of the single-label `hypotheses`, each swap's averaged with the user's model's.

    The error model weights a feature by how well it predicts the given labels, systematic errors included, so it
    undervalues a model that does not share them. This weight is instead proportional to the variance that the other
    base models leave unexplained, which is near 0 for a model of the same words and labels.
    """
    if ranking.base_scores.shape[1] <= USER_MODEL_COLUMN:
        return hypotheses.log_odds
    log_odds, is_missing = ranking.base_scores[:, USER_MODEL_COLUMN : USER_MODEL_COLUMN + 2].T.astype(np.float32)
    cell_rows, is_known = ranking.compute_cell_rows(), is_missing == 0
    if not len(cells := np.flatnonzero(is_known)):
        return hypotheses.log_odds
    cells = np.random.default_rng(0).choice(cells, min(len(cells), _MAX_SAMPLE_CELLS), replace=False)
    regressors = _build_regressors(ranking.base_scores[cells, :USER_MODEL_COLUMN])
    imputed = regressors @ _fit_ridge(regressors, log_odds[cells])
    unexplained_fraction = np.var(log_odds[cells] - imputed) / (np.var(log_odds[cells]) + 1e-9)
    probabilities = special.expit(log_odds)
    confusions = count_confusions(ranking, is_known * probabilities / np.bincount(cell_rows, probabilities)[cell_rows])
    weight = _MAX_WEIGHT * unexplained_fraction * np.clip(compute_kappa(confusions) / _FULL_WEIGHT_KAPPA, 0, 1)
    weights = weight * np.logical_and(*hypotheses.gather_cells(is_known))
    return average_swap_odds(ranking, hypotheses, confusions, np.log(probabilities + _SMOOTHING), 1, weights)


def get_user_probability(base_scores: np.ndarray) -> float | None:
    """The user's probability of a cell with `base_scores` (features,), or None if the ranking used none."""
    if len(base_scores) <= USER_MODEL_COLUMN or base_scores[USER_MODEL_COLUMN + 1]:
        return None
    return float(special.expit(float(base_scores[USER_MODEL_COLUMN])))


def _is_in_sample(label_residuals: np.ndarray, disagreements: np.ndarray, cell_rows: np.ndarray) -> bool:
    """Whether the user's model supports nearly all of the labels that the other models dispute most.

    Many of those are errors, which only a model that was fitted to them reproduces. The arguments are (cells,):
    `label_residuals` is the standardized excess of its log odds over their imputation, positive towards the label.
    """
    order = np.argsort(-disagreements, kind="stable")
    first_indices = np.sort(np.unique(cell_rows[order], return_index=True)[1])  # each document's most disputed cell
    cells = order[first_indices[: max(_MIN_DISPUTED_COUNT, int(_DISPUTED_FRACTION * len(first_indices)))]]
    return bool(np.quantile(label_residuals[cells], 0.05, method="lower") > _MAX_LABEL_RESIDUAL)


def _gather_log_odds(probabilities: sparse.csr_array, topic_indices: np.ndarray) -> np.ndarray:
    """Shaped like `topic_indices` (documents, candidates), with NaN for the missing values."""
    rows = np.arange(len(topic_indices)).repeat(topic_indices.shape[1])
    values = probabilities[rows, topic_indices.ravel()].reshape(topic_indices.shape).astype(float)
    return special.logit(np.where(values > 0, values, np.nan))


def _build_regressors(base_scores: np.ndarray) -> np.ndarray:
    """(cells, features + 1), from `base_scores` (cells, features)."""
    columns = [
        feature.transform(scores) if feature.transform else scores
        for feature, scores in zip(FEATURES, base_scores.T.astype(float), strict=False)
    ]
    return np.column_stack([*columns, np.ones(len(base_scores))])


def _fit_ridge(regressors: np.ndarray, targets: np.ndarray) -> np.ndarray:
    gram = regressors.T @ regressors + _RIDGE_PENALTY * np.eye(regressors.shape[1])
    return np.linalg.solve(gram, regressors.T @ targets)


def _centre_by_topic(values: np.ndarray, topics: np.ndarray) -> np.ndarray:
    return values - np.bincount(topics, values)[topics] / np.bincount(topics)[topics]
