"""Logistic regression with a Gaussian process prior: the maximum a posteriori estimate, for all topics at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit

_MIN_LOGIT = -30  # avoids subnormal numbers, which are slow
_MAX_ITERATIONS = 30
_LINE_SEARCH_STEP_COUNT = 2
_TOLERANCE = 1e-3  # of the squared norm of the gradient
_MAX_LOGIT_STEP = 4  # in one step of the line search; Newton's method diverges where the probabilities saturate


class Likelihood(NamedTuple):
    """The distribution of a document's set of topics, given its logits."""

    single_label: bool
    # Unless `single_label`, topics are independent, except that the probability of the empty set is multiplied by
    # this. Below 1 they compete: a document that resembles no topic probably has the one that it resembles most.
    empty_weight: float = 1

    def compute_probabilities(self, logits: np.ndarray) -> np.ndarray:
        """(documents, topics): the marginal probabilities."""
        if self.single_label:
            return compute_softmax(logits)
        probabilities = expit(np.maximum(logits, _MIN_LOGIT))
        empty_probabilities = np.exp(np.log1p(-np.minimum(probabilities, 0.999)).sum(axis=1, keepdims=True))
        return np.minimum(probabilities / (1 - (1 - self.empty_weight) * empty_probabilities), 1)


def compute_softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(np.maximum(logits - logits.max(axis=1, keepdims=True), _MIN_LOGIT))
    return odds / odds.sum(axis=1, keepdims=True)


def solve_dual(
    prior_logits: np.ndarray,
    apply_covariance: Callable[[np.ndarray], np.ndarray],
    is_positive: np.ndarray,
    is_known: np.ndarray,
    likelihood: Likelihood,
) -> np.ndarray:
    """Return `duals` such that the fitted logits are `prior_logits + apply_covariance(duals)`.

    All arrays are (documents, topics). It uses nonlinear conjugate gradients, preconditioned with the covariance.
    If `likelihood.single_label`, a document's likelihood is the total probability of its positive topics or,
    if it has none, of its unknown ones; it must have one or the other.
    """
    is_possible = np.where(is_positive.any(axis=1, keepdims=True), is_positive, ~is_known)
    exclusions = np.where(is_possible, np.float32(0), np.float32(-np.inf))
    is_ambiguous = is_possible.sum(axis=1) > 1

    def compute_errors(logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = likelihood.compute_probabilities(logits)
        if not likelihood.single_label:
            return probabilities, (probabilities - is_positive) * is_known
        targets = is_possible.astype(np.float32)
        targets[is_ambiguous] = compute_softmax(logits[is_ambiguous] + exclusions[is_ambiguous])
        return probabilities, probabilities - targets

    logits, previous_norm = prior_logits.astype(np.float32), np.inf
    duals, direction, logit_direction, previous_gradient = (np.zeros_like(logits) for _ in range(4))
    probabilities, errors = compute_errors(logits)
    for _iteration in range(_MAX_ITERATIONS):
        gradient = duals + errors
        logit_gradient = apply_covariance(gradient)
        if (norm := np.vdot(gradient, logit_gradient)) < _TOLERANCE:
            break
        momentum = np.float32(max(0, (norm - np.vdot(previous_gradient, logit_gradient)) / previous_norm))
        direction, logit_direction = momentum * direction - gradient, momentum * logit_direction - logit_gradient
        previous_gradient, previous_norm = gradient, norm
        max_step = _MAX_LOGIT_STEP / np.abs(logit_direction).max()
        for _step in range(_LINE_SEARCH_STEP_COUNT):
            weighted = probabilities * logit_direction
            if likelihood.single_label:
                curvature = np.vdot(weighted, logit_direction) - (weighted.sum(axis=1) ** 2).sum()
            else:
                curvature = np.vdot(weighted * is_known, logit_direction - weighted)
            curvature += np.vdot(direction, logit_direction)
            step = np.float32(np.clip(-np.vdot(duals + errors, logit_direction) / curvature, -max_step, max_step))
            duals += step * direction
            logits += step * logit_direction
            probabilities, errors = compute_errors(logits)
    return duals
