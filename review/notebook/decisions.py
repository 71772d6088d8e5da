"""Verified rows as the decisions that a run learns from."""

from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse

from classify.estimators.ensemble.meta_features import MAX_CANDIDATE_TOPICS
from classify.estimators.inputs.columns import read_column
from classify.estimators.inputs.labels import EncodedLabels
from review.ranking.feedback import OTHER_TOPICS, Feedback


class Decisions(NamedTuple):
    labels: EncodedLabels
    original_labels: EncodedLabels | None  # with the same classes
    is_reviewed: np.ndarray  # (documents,) bool: the parameter `verified`
    class_orders: list[list[Any]]  # the classes of the parameter `labels`, then of `original_labels` if they differ

    @classmethod
    def from_columns(cls, labels: EncodedLabels, verified: Any, original_labels: Any) -> Self:
        """The classes that only `original_labels` has are appended to those of `labels`."""
        row_count = len(labels.is_labelled)
        is_reviewed = np.zeros(row_count, bool) if verified is None else _read_mask(verified, row_count)
        if len(unlabelled_rows := np.flatnonzero(is_reviewed & ~labels.is_labelled)):
            raise ValueError(f"verified[{unlabelled_rows[0]}] is true, but labels[{unlabelled_rows[0]}] is missing")
        if original_labels is None:
            return cls(labels, None, is_reviewed, [labels.classes])
        original = EncodedLabels.from_column(original_labels, row_count, "original_labels")
        classes = list(dict.fromkeys([*labels.classes, *original.classes]))
        if len({isinstance(label, str) for label in classes}) > 1:
            raise TypeError("labels and original_labels must both have strings, or both have integers")
        class_orders = [labels.classes] if original.classes == labels.classes else [labels.classes, original.classes]
        labels, original = (
            EncodedLabels.from_lists(encoded.to_lists(), classes, encoded.is_list) for encoded in (labels, original)
        )
        return cls(labels, original, is_reviewed, class_orders)

    def compute_verified_mask(self) -> np.ndarray:
        """(documents,) bool: the reviewed rows, and those whose labels differ from the original ones."""
        if self.original_labels is None:
            return self.is_reviewed
        is_changed = (self.labels.matrix != self.original_labels.matrix).sum(axis=1) > 0
        return self.is_reviewed | (is_changed & self.labels.is_labelled)

    def build_verified_matrix(self) -> sparse.csr_array:
        """(documents, classes) bool.

        Verified cells displace a document's candidate topics. So if not every topic is a candidate, only the
        present and original labels are included.
        """
        row_mask, matrix = sparse.csr_array(self.compute_verified_mask()[:, None]), self.labels.matrix
        if matrix.shape[1] <= MAX_CANDIDATE_TOPICS:
            return row_mask @ sparse.csr_array(np.ones((1, matrix.shape[1]), bool))
        return sparse.csr_array((matrix + (self.original_labels or self.labels).matrix).multiply(row_mask))

    def build_feedback(self) -> Feedback:
        """Document ids are input rows. Labelling a row that had no original label corrects no error, and is omitted.

        Only reviewed rows with known original labels calibrate. For any other row, it is unknown how many rows were
        read and found correct for each one that was corrected.
        """
        original = self.original_labels or self.labels
        rows, columns = self.build_verified_matrix().nonzero()
        was_present, is_present = (_gather_cells(encoded.matrix, rows, columns) for encoded in (original, self.labels))
        is_calibrating = self.is_reviewed & (self.original_labels is not None)
        verified_rows = np.flatnonzero(self.compute_verified_mask())
        other_topics = np.broadcast_arrays(verified_rows, OTHER_TOPICS, False, False, is_calibrating[verified_rows])
        cells = rows, columns, was_present, is_present, is_calibrating[rows]
        feedback = Feedback(*map(np.concatenate, zip(cells, other_topics, strict=True)))
        feedback = feedback.select_cells(original.is_labelled[feedback.document_ids])
        return feedback.select_cells(np.argsort(feedback.document_ids, kind="stable"))


def _gather_cells(matrix: sparse.csr_array, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return matrix[rows, columns] if len(rows) else np.zeros(0, bool)


def _read_mask(verified: Any, row_count: int) -> np.ndarray:
    values = read_column(verified, "verified")
    if len(values) != row_count or any(value not in (True, False, None) for value in values):
        raise ValueError(f"verified must have True or False for each of the {row_count} rows, and not row numbers")
    return np.array([bool(value) for value in values], bool)
