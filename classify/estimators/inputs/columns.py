"""Reading a column of any supported library as a list of Python values."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import numpy as np
lazy import narwhals as nw


def read_column(column: Any, name: str, row_count: int | None = None) -> list[Any]:
    """Return the values of `column`, with None for each missing one. `name` is the parameter, for error messages."""
    if isinstance(column, np.ndarray) and column.ndim:
        # `tolist` converts nanosecond timestamps to integers.
        values = (column.astype("datetime64[us]") if column.dtype == "datetime64[ns]" else column).tolist()
    elif isinstance(column, list | tuple):
        values = list(column)
    elif isinstance(series := nw.from_native(column, series_only=True, pass_through=True), nw.Series):
        values = series.to_list()
    elif is_data_frame(column):
        raise TypeError(f"{name} must be one column, but is a whole {type(column).__name__}")
    elif hasattr(column, "to_pylist"):  # an Arrow array, whose iterator yields scalar wrappers
        values = column.to_pylist()
    elif isinstance(column, Iterable) and not isinstance(column, str | bytes | Mapping | Set | np.ndarray):
        values = list(column)
    else:
        raise TypeError(f"{name} must be a list, an array or a column, but has type {type(column).__name__}")
    if row_count is not None and len(values) != row_count:
        raise ValueError(f"{name} has {len(values)} rows, but texts has {row_count}")
    return [value if type(value) is str else convert_scalar(value) for value in values]


def read_strings(column: Any, name: str, row_count: int | None = None) -> list[str]:
    """Like `read_column`, for strings. A missing value is an empty string."""
    values = read_column(column, name, row_count)
    for row, value in enumerate(values):
        if value is not None and not isinstance(value, str):
            raise TypeError(f"{name}[{row}] must be a string or missing, but has type {type(value).__name__}")
    return [value or "" for value in values]


def read_matrix(values: Any, name: str) -> np.ndarray:
    """Return an array, a data frame or a column of lists as float32. The caller validates the shape."""
    try:
        if is_data_frame(values):
            values = nw.from_native(values, eager_only=True).select(nw.all().cast(nw.Float32)).to_numpy()
        return np.asarray(values if getattr(values, "ndim", 1) == 2 else read_column(values, name), np.float32)
    except (TypeError, ValueError, nw.exceptions.NarwhalsError) as error:
        raise TypeError(f"{name} must be a dense numeric matrix: {error}") from None


def is_data_frame(value: Any) -> bool:
    return isinstance(nw.from_native(value, pass_through=True), nw.DataFrame | nw.LazyFrame)


def convert_scalar(value: Any) -> Any:
    """Return None for NaN and for pandas' NA and NaT, and the Python equivalent of a NumPy scalar."""
    if isinstance(value, np.generic):
        value = value.item()
    if (isinstance(value, float) and value != value) or type(value).__name__ in ("NAType", "NaTType"):
        return None
    return value
