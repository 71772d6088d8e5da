"""The transition from the few-shot classifier to the stacking ensemble as labels accumulate."""

import numpy as np

# The weight is 1 up to the smaller of these numbers of labelled documents.
_FULL_WEIGHT_COUNT, _FULL_WEIGHT_COUNT_PER_TOPIC = 200, 25
_WEIGHT_BY_COUNT = {500: 0.5, 1500: 0.25, 3000: 0}  # interpolated


def compute_few_shot_weight(labelled_count: int, topic_count: int) -> float:
    """The weight of the few-shot classifier's probabilities, from 0 to 1. The rest is the ensemble's."""
    full_weight_count = min(_FULL_WEIGHT_COUNT_PER_TOPIC * topic_count, _FULL_WEIGHT_COUNT)
    return float(np.interp(labelled_count, [full_weight_count, *_WEIGHT_BY_COUNT], [1, *_WEIGHT_BY_COUNT.values()]))


def blend_predictions(
    weight: float,
    few_shot_probabilities: np.ndarray,
    few_shot_thresholds: np.ndarray,
    ensemble_probabilities: np.ndarray,
    ensemble_thresholds: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return probabilities and labels, each (documents, topics).

    A topic with an infinite threshold has no label in the ensemble, so it takes the few-shot result alone.
    """
    is_fitted = np.isfinite(ensemble_thresholds)
    weights = np.where(is_fitted, weight, 1).astype(np.float32)
    probabilities = weights * few_shot_probabilities + (1 - weights) * ensemble_probabilities
    thresholds = weights * few_shot_thresholds + (1 - weights) * np.where(is_fitted, ensemble_thresholds, 0)
    return probabilities, probabilities >= thresholds
