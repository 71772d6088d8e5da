"""The `y` of a scikit-learn classifier: encoding it as a Boolean matrix, and returning predictions in its form."""

from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import column_or_1d

from classify.estimators.inputs.columns import is_data_frame, read_column
from classify.estimators.inputs.labels import EncodedLabels, stack_indicator_rows


class TargetFormat(NamedTuple):
    kind: Literal["single", "dense", "sparse", "lists"]  # the middle two are indicator matrices
    classes: np.ndarray  # (classes,)
    dtype: np.dtype  # of an indicator matrix

    @property
    def is_single_label(self) -> bool:
        return self.kind == "single"

    def decode_indicators(self, indicators: np.ndarray) -> Any:
        """Return multi-label predictions (documents, classes) in the form of `y`."""
        if self.kind == "lists":
            return [self.classes[row].tolist() for row in indicators]
        return (
            sparse.csr_array(indicators, dtype=self.dtype) if self.kind == "sparse" else indicators.astype(self.dtype)
        )


def encode_targets(y: Any, row_count: int) -> tuple[EncodedLabels, TargetFormat]:
    """As in scikit-learn, rows of equal length that hold only 0 and 1 are an indicator matrix, not lists of labels."""
    if y is None:
        raise ValueError("The classifier requires y to be passed, but the target y is None")
    if sparse.issparse(y):
        labels = EncodedLabels.from_column(y, row_count, "y")
        return labels, TargetFormat("sparse", np.array(labels.classes), y.dtype)
    if _has_list_rows(y) and (indicators := stack_indicator_rows(read_column(y, "y"))) is not None:
        y = indicators
    array = _convert_to_array(y)
    is_matrix = array.ndim == 2 and (is_data_frame(y) or not _has_list_rows(y) or _has_only_indicators(array))
    if is_matrix and array.shape[1] > 1:
        labels = EncodedLabels.from_column(y if is_data_frame(y) else array, row_count, "y")
        _check_labelled(labels.is_labelled)
        dtype = array.dtype if array.dtype.kind in "biuf" else np.dtype(int)
        return labels, TargetFormat("dense", np.array(labels.classes), dtype)
    is_list = not is_matrix and _has_list_rows(y)
    # Among strings, `np.asarray` converts NaN and numbers to strings too.
    uncoerced_array = np.asarray(y, object) if array.dtype.kind == "U" else array
    values = read_column(y if is_list else column_or_1d(uncoerced_array, warn=True), "y", row_count)
    _check_labelled(np.array([bool(value) if isinstance(value, str) else value is not None for value in values]))
    if is_list:
        labels = EncodedLabels.from_column(values, row_count, "y")
        return labels, TargetFormat("lists", np.array(labels.classes), np.dtype(bool))
    if len({isinstance(value, str) for value in values}) > 1:
        raise TypeError("y mixes strings and numbers")
    array = array.ravel() if array.dtype != object or isinstance(values[0], str) else np.array(values)
    check_classification_targets(array)
    classes, columns = np.unique(array, return_inverse=True)
    labels = EncodedLabels.from_lists(classes[columns, None].tolist(), classes.tolist(), is_list=False)
    return labels, TargetFormat("single", classes, np.dtype(bool))


def _check_labelled(is_labelled: np.ndarray) -> None:
    if not is_labelled.all():
        raise ValueError(f'y[{is_labelled.argmin()}] is missing (None, NaN or ""). Remove the unlabelled rows.')


def _convert_to_array(y: Any) -> np.ndarray:
    try:
        return np.asarray(y)
    except ValueError:  # rows of different lengths
        return np.fromiter(y, object)


def _has_list_rows(y: Any) -> bool:
    """Whether `y` is a column, as opposed to a matrix, and some row of it is a collection."""
    if is_data_frame(y) or getattr(y, "ndim", 1) != 1 or not hasattr(y, "__iter__"):
        return False
    return any(isinstance(value, list | tuple | set | frozenset | np.ndarray) for value in read_column(y, "y"))


def _has_only_indicators(array: np.ndarray) -> bool:
    return array.size > 0 and array.dtype.kind in "biuf" and bool(np.isin(array, (0, 1)).all())
