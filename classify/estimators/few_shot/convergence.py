"""Whether more labels still change the suggestions: stabilizing predictions (Bloodgood and Vijay-Shanker, 2009)."""

from typing import NamedTuple

import numpy as np

from classify.estimators.ensemble.meta_network import sample_rows
from classify.estimators.few_shot.classifier import FewShotClassifier
from classify.estimators.few_shot.features import DocumentFeatures
from classify.estimators.few_shot.inputs import PartialLabels, TopicDescriptions

_MIN_LABEL_COUNT = 50
_WINDOW_SIZE, _WINDOW_SIZE_PER_TOPIC = 50, 2  # labelled documents; the larger applies
_MAX_WINDOW_FRACTION = 0.25  # of the collection
_SAMPLE_SIZE = 5000  # documents
_MAX_CHANGED_FRACTION = 0.02


class Convergence(NamedTuple):
    label_count: int  # of documents
    recent_count: int
    changed_fraction: float  # of the suggestions, by the last `recent_count` documents' labels
    has_converged: bool


def measure_convergence(
    features: DocumentFeatures,
    descriptions: TopicDescriptions,
    labels: PartialLabels,
    row_order: np.ndarray,
    *,
    single_label: bool,
) -> Convergence | None:
    """`row_order` has the labelled rows, oldest first. Return None if there are too few of them."""
    if len(row_order) < _MIN_LABEL_COUNT:
        return None
    max_window_size = int(_MAX_WINDOW_FRACTION * len(features))
    window_size = min(max(_WINDOW_SIZE, _WINDOW_SIZE_PER_TOPIC * len(descriptions.names)), max_window_size)
    recent_count = min(window_size, len(row_order) // 2)
    sample, predictions = features.select_rows(sample_rows(len(features), _SAMPLE_SIZE)), []
    for subset in (labels.exclude_rows(row_order[-recent_count:]), labels):
        model = FewShotClassifier.from_labels(features, descriptions, subset, single_label=single_label)
        predictions.append(model.decode_labels(model.predict_proba(sample)))
    fraction = float(np.not_equal(*predictions).sum() / max(np.sum(predictions), 1))
    # A model that suggests nothing is stable too.
    has_converged = recent_count == window_size and fraction <= _MAX_CHANGED_FRACTION and bool(predictions[-1].any())
    return Convergence(len(row_order), recent_count, fraction, has_converged)
