"""Matching the columns of `pred_probs` to the labels."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse
lazy import narwhals as nw

from classify.estimators.inputs.columns import convert_scalar, is_data_frame, read_matrix

_MAX_LISTED_NAMES = 5
_ROUNDING_TOLERANCE = 1e-5
# The thresholds of `warn_about_misaligned_columns`.
_MIN_POSITIVE_COUNT, _MAX_OWN_CORRELATION, _MIN_OTHER_CORRELATION = 20, 0.1, 0.5


def read_probabilities(
    pred_probs: Any, classes: Sequence[Any], class_orders: Sequence[Sequence[Any]], row_count: int
) -> np.ndarray:
    """Return (documents, classes) float32, with NaN where no probability is given.

    A data frame's columns are named by label. An array's follow the one of `class_orders` that has their count, or else
    are indexed by integer labels, as in cleanlab. A data frame with pandas' default column names counts as an array.
    """
    matrix = read_matrix(pred_probs, "pred_probs")
    if matrix.ndim != 2 or len(matrix) != row_count:
        raise ValueError(f"pred_probs must have shape ({row_count}, {len(classes)}), but has {matrix.shape}")
    if len(cells := np.argwhere((matrix < -_ROUNDING_TOLERANCE) | (matrix > 1 + _ROUNDING_TOLERANCE))):
        row, column = cells[0]
        raise ValueError(f"pred_probs[{row}, {column}] is {matrix[row, column]:g}, but must be between 0 and 1")
    column_count = matrix.shape[1]
    names = list(nw.from_native(pred_probs).columns) if is_data_frame(pred_probs) else None
    if names is None or (names == list(range(column_count)) and -1 in _match_column_names(names, classes)):
        names = _infer_column_names(column_count, class_orders) or names
    if names is None:
        raise ValueError(
            f"pred_probs has {column_count} columns, but there are {len(classes)} labels: {_format_names(classes)}"
        )
    columns = _match_column_names(names, classes)
    _check_matches(names, classes, columns)
    return np.where(np.array(columns) >= 0, matrix[:, columns].clip(0, 1), np.float32("nan"))


def warn_about_misaligned_columns(probabilities: np.ndarray, labels: sparse.csr_array, classes: Sequence[Any]) -> None:
    """Warn of each label that correlates with another label's column but not with its own. Both are (rows, classes)."""
    is_known = ~np.isnan(probabilities)
    centered = np.nan_to_num(probabilities)
    centered -= is_known * (centered.sum(axis=0) / is_known.sum(axis=0).clip(1))
    norms, counts = np.linalg.norm(centered, axis=0), labels.sum(axis=0)
    columns = np.flatnonzero(np.minimum(counts, len(centered) - counts) >= _MIN_POSITIVE_COUNT)
    label_norms = np.sqrt(counts * (1 - counts / len(centered)))[columns]
    correlations = labels[:, columns].T @ centered / (np.outer(label_norms, norms) + 1e-9)
    is_misaligned = correlations[np.arange(len(columns)), columns] < _MAX_OWN_CORRELATION
    is_misaligned &= (correlations.max(axis=1) > _MIN_OTHER_CORRELATION) & (norms[columns] > _ROUNDING_TOLERANCE)
    if misaligned_labels := [classes[column] for column in columns[is_misaligned]]:
        message = (
            f"The labels {_format_names(misaligned_labels)} match other columns of pred_probs than their own. "
            "Check the order of its columns, or pass a data frame whose columns are named by label."
        )
        warnings.warn(message, RuntimeWarning, stacklevel=3)


def _infer_column_names(column_count: int, class_orders: Sequence[Sequence[Any]]) -> list[Any] | None:
    """Return the label of each column of an array, or None if no order has `column_count` labels."""
    orders = [order for order in class_orders if len(order) == column_count]
    if len(orders) > 1:
        raise ValueError(
            f"labels and original_labels have different sets of {column_count} labels, so the columns of pred_probs "
            "are ambiguous. Pass a data frame whose columns are named by label."
        )
    if orders:
        return list(orders[0])
    is_indexed = all(type(label) is int and 0 <= label < column_count for label in class_orders[0])
    return list(range(column_count)) if is_indexed else None


def _match_column_names(names: Sequence[Any], classes: Sequence[Any]) -> list[int]:
    """Return each class's index in `names`, or -1."""
    column_by_key = {_make_key(name): column for column, name in enumerate(names)}
    return [column_by_key.get(_make_key(label), -1) for label in classes]


def _make_key(name: Any) -> str:
    """Polars allows only strings as names, and an integer label with missing values becomes a float in `classes_`."""
    name = convert_scalar(name)
    return str(int(name) if isinstance(name, float) and name.is_integer() else name)


def _check_matches(names: Sequence[Any], classes: Sequence[Any], columns: list[int]) -> None:
    """Raise if no label has a column. Warn if both a label and a column are unmatched, as after a misspelling."""
    if max(columns) < 0:
        raise ValueError(
            f"The columns of pred_probs must be named by the labels ({_format_names(classes)}), "
            f"but are {_format_names(names)}"
        )
    unmatched_labels = [label for label, column in zip(classes, columns, strict=True) if column < 0]
    unmatched_names = [names[column] for column in sorted(set(range(len(names))) - set(columns))]
    if unmatched_labels and unmatched_names:
        message = (
            f"pred_probs has no column for the labels {_format_names(unmatched_labels)}, "
            f"and its columns {_format_names(unmatched_names)} match no label"
        )
        warnings.warn(message, RuntimeWarning, stacklevel=4)


def _format_names(names: Sequence[Any]) -> str:
    return ", ".join(map(repr, names[:_MAX_LISTED_NAMES])) + (", …" if len(names) > _MAX_LISTED_NAMES else "")
