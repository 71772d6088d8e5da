"""One linear head per topic on embeddings.

The weights come from one multi-output ridge regression. Its out-of-fold scores are then used for Platt scaling to log
odds, and for choosing thresholds.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator

from classify.estimators.ridge import RIDGE_FOLD_COUNT, fit_ridge_folds, predict_ridge_out_of_fold
from classify.estimators.thresholds import choose_thresholds
from rubricator.core.svm.platt_scaling import fit_platt_scaling

HEAD_TOPIC_BATCH_SIZE = 128  # for callers of `fit`, which allocates a dense (documents, topics) array
_BLOCK_SIZE = 8192  # documents scored at once
_NEWTON_STEPS = 8
_MIN_SLOPE = 0.25  # log odds per standard deviation; keeps the sign of a topic too rare to estimate a slope


class LinearHeads(BaseEstimator):
    def __init__(self, penalty: float = 5.0) -> None:
        self.penalty = penalty

    def fit(self, X: np.ndarray, y: Any, groups: np.ndarray | None = None) -> Self:
        """`X` is (documents, dimensions) and `y` (documents, topics) bool. Equal `groups` share a fold."""
        labels = sparse.csr_array(y, dtype=np.float32)
        if labels.shape[0] != len(X):
            raise ValueError(f"X has {len(X)} documents but y has {labels.shape[0]} rows")
        group_ids = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
        folds, topic_sizes = group_ids % RIDGE_FOLD_COUNT, labels.sum(axis=0)
        weights, *fold_weights = fit_ridge_folds(X, labels, folds, self.penalty)
        scores = predict_ridge_out_of_fold(fold_weights, X, folds) - topic_sizes / np.float32(len(X))
        slopes, biases = _calibrate_scores(scores, labels)
        self.weights_ = (weights[:-1] * slopes).astype(np.float32)
        self.biases_ = (biases + (weights[-1] - topic_sizes / len(X)) * slopes).astype(np.float32)
        thresholds = choose_thresholds(scores * slopes + biases, labels)
        self.thresholds_ = np.where(topic_sizes == len(X), -np.inf, thresholds)
        return self

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        """(documents, topics) log-odds."""
        return X @ self.weights_ + self.biases_

    def predict(self, X: np.ndarray) -> sparse.csr_array:
        blocks = np.array_split(X, len(X) // _BLOCK_SIZE + 1)
        y_pred = [sparse.csr_array(self.decision_function(block) >= self.thresholds_) for block in blocks]
        return sparse.vstack(y_pred, format="csr")

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {"weights": self.weights_, "biases": self.biases_, "thresholds": self.thresholds_}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        heads = cls()
        heads.weights_, heads.biases_, heads.thresholds_ = arrays["weights"], arrays["biases"], arrays["thresholds"]
        return heads


def _calibrate_scores(scores: np.ndarray, labels: sparse.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """Return each topic's slope and bias. The scores are standardized first, so that one prior suits all topics."""
    deviations = np.maximum(scores.std(axis=0), 1e-6)
    slopes, biases = fit_platt_scaling(
        scores / deviations,
        labels,
        prior_slope=1,
        slope_precision=1,
        bias_precision=0.1,
        max_steps=_NEWTON_STEPS,
        min_slope=_MIN_SLOPE,
    )
    return slopes / deviations, biases
