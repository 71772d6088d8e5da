"""Encoding single labels, label lists and indicator matrices as a sparse Boolean matrix."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse
lazy import narwhals as nw

from classify.estimators.inputs.columns import convert_scalar, is_data_frame, read_column, read_matrix
from corpus.text.array_utils import compute_offsets

type Label = str | int
_COLLECTION_TYPES = list, tuple, set, frozenset, np.ndarray


class EncodedLabels(NamedTuple):
    classes: list[Any]  # the label of each column: sorted, or in the order of an indicator matrix's columns
    matrix: sparse.csr_array  # (documents, classes) bool
    is_labelled: np.ndarray  # (documents,) bool: false for a missing value, but true for an empty list
    is_list: bool  # whether the input has a collection of labels for each document

    @classmethod
    def from_column(cls, labels: Any, row_count: int | None = None, name: str = "labels") -> Self:
        """`labels` has a label or a collection of labels per row, or is an array or data frame of zeros and ones."""
        if is_data_frame(labels):
            return cls._from_indicators(labels, list(nw.from_native(labels, eager_only=True).columns), row_count, name)
        if sparse.issparse(labels) or (_is_numeric_matrix(labels) and labels.shape[1] > 1):
            return cls._from_indicators(labels, list(range(labels.shape[1])), row_count, name)
        values = read_column(labels.ravel() if _is_numeric_matrix(labels) else labels, name, row_count)
        if (indicators := stack_indicator_rows(values)) is not None:
            return cls.from_column(indicators, row_count, name)
        label_lists = [_read_label_list(value, name, row) for row, value in enumerate(values)]
        distinct_labels = set(chain.from_iterable(filter(None, label_lists)))
        if len({isinstance(label, str) for label in distinct_labels}) > 1:
            examples = {isinstance(label, str): label for label in distinct_labels}
            raise TypeError(f"{name} mixes strings and integers, such as {examples[True]!r} and {examples[False]!r}")
        is_list = any(isinstance(value, _COLLECTION_TYPES) for value in values)
        return cls.from_lists(label_lists, sorted(distinct_labels), is_list)

    @classmethod
    def from_lists(cls, label_lists: Sequence[Sequence[Any] | None], classes: list[Any], is_list: bool) -> Self:
        """Each list has distinct members of `classes`. None is a missing value."""
        columns = {label: column for column, label in enumerate(classes)}
        indices = np.fromiter(map(columns.__getitem__, chain.from_iterable(filter(None, label_lists))), np.int32)
        starts = compute_offsets(np.array([len(row_labels or ()) for row_labels in label_lists], np.int64))
        matrix = sparse.csr_array((np.ones(len(indices), bool), indices, starts), (len(label_lists), len(classes)))
        matrix.sort_indices()
        return cls(classes, matrix, np.array([row_labels is not None for row_labels in label_lists], bool), is_list)

    @classmethod
    def _from_indicators(cls, indicators: Any, classes: list[Any], row_count: int | None, name: str) -> Self:
        """A row is unlabelled if all its values are missing."""
        if row_count is not None and indicators.shape[0] != row_count:
            raise ValueError(f"{name} has {indicators.shape[0]} rows, but texts has {row_count}")
        message = (
            f"A two-dimensional {name} must contain only 0 and 1, with a column for each label. "
            "Pass other labels as one column."
        )
        is_labelled = np.ones(indicators.shape[0], bool)
        if not sparse.issparse(indicators):
            try:
                indicators = read_matrix(indicators, name)
            except TypeError:
                raise ValueError(message) from None
            is_labelled = ~np.isnan(indicators).all(axis=1)
            indicators = np.where(is_labelled[:, None], indicators, 0)
        matrix = sparse.csr_array(indicators, copy=True)
        if not np.isin(matrix.data, (0, 1)).all():
            raise ValueError(message)
        return cls(classes, sparse.csr_array(matrix != 0), is_labelled, True)

    def to_lists(self) -> list[list[Any] | None]:
        """Return each document's labels in the order of `classes`, or None if it is unlabelled."""
        labels, starts = [self.classes[column] for column in self.matrix.indices.tolist()], self.matrix.indptr.tolist()
        return [
            labels[starts[row] : starts[row + 1]] if is_labelled else None
            for row, is_labelled in enumerate(self.is_labelled.tolist())
        ]


def stack_indicator_rows(values: list[Any]) -> np.ndarray | None:
    """Return the matrix if `values` are 0/1 vectors of one length, with NaN for a missing row. Otherwise return None.

    Rows of length 1, and rows that all equal one another, are lists of the labels 0 and 1.
    """
    rows = [value for value in values if value is not None]
    if not all(isinstance(row, list | tuple | np.ndarray) and len(row) == len(rows[0]) > 1 for row in rows):
        return None
    try:
        matrix = np.array(rows)
    except ValueError:  # nested lists of different lengths
        return None
    if not _is_numeric_matrix(matrix) or not np.isin(matrix, (0, 1)).all() or (matrix == matrix[0]).all():
        return None
    if len(rows) == len(values):
        return matrix
    padded_matrix = np.full((len(values), matrix.shape[1]), np.nan, np.float32)
    padded_matrix[[value is not None for value in values]] = matrix
    return padded_matrix


def _is_numeric_matrix(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype.kind in "biuf"


def _read_label_list(value: Any, name: str, row: int) -> list[Label] | None:
    """Return the distinct labels of one row, or None if `value` is missing. An empty string is a missing label."""
    is_collection = isinstance(value, _COLLECTION_TYPES)
    labels: dict[Label, None] = {}
    for label in map(convert_scalar, value) if is_collection else [value]:
        if isinstance(label, float) and label.is_integer():
            label = int(label)  # pandas and NumPy store integers with missing values as floats
        if label is not None and not isinstance(label, str | int):
            raise TypeError(f"{name}[{row}] must have strings or integers, but has {label!r:.80}")
        if label not in (None, ""):
            labels[label] = None
    return list(labels) if labels or is_collection else None
