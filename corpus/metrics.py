"""Precision, recall and F1. A metric with a zero denominator is None, and is displayed as a dash."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

lazy import numpy as np


@dataclass(frozen=True)
class ConfusionCounts:
    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0

    @classmethod
    def from_masks(cls, y_pred: np.ndarray, y_true: np.ndarray) -> ConfusionCounts:
        """`y_pred` and `y_true` are boolean arrays of shape (n_documents,)."""
        true_positives, predicted_positives, positives = (
            int(np.count_nonzero(mask)) for mask in (y_pred & y_true, y_pred, y_true)
        )
        return cls(true_positives, predicted_positives - true_positives, positives - true_positives)

    def __add__(self, other: ConfusionCounts) -> ConfusionCounts:
        return ConfusionCounts(
            self.true_positives + other.true_positives,
            self.false_positives + other.false_positives,
            self.false_negatives + other.false_negatives,
        )

    @property
    def predicted_positives(self) -> int:
        return self.true_positives + self.false_positives

    @property
    def positives(self) -> int:
        return self.true_positives + self.false_negatives

    @property
    def precision(self) -> float | None:
        return self.true_positives / self.predicted_positives if self.predicted_positives else None

    @property
    def recall(self) -> float | None:
        return self.true_positives / self.positives if self.positives else None

    @property
    def f1(self) -> float | None:
        denominator = self.predicted_positives + self.positives
        return 2 * self.true_positives / denominator if denominator else None


def compute_macro_f1(topic_counts: Iterable[ConfusionCounts | None]) -> float | None:
    """Return the macro-averaged F1 over the topics with a positive document in the evaluated split."""
    scores = [counts.f1 or 0.0 for counts in topic_counts if counts and counts.positives]
    return fmean(scores) if scores else None


def is_mostly_automatic(automatic_count: int, manual_count: int) -> bool:
    """Whether a topic with these label counts has no test metrics.

    Test metrics omit the automatic cells. That removes true positives but no false positives, so precision is
    underestimated, and severely once the automatic labels are the majority.
    """
    return automatic_count > manual_count
