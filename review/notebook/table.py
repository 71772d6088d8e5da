"""A table that converts to pandas or Polars, neither of which is a dependency, and displays in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
lazy import pandas as pd
lazy import polars as pl

type Column = np.ndarray | list[Any]

DISPLAYED_ROW_COUNT = 10
_MAX_CELL_LENGTH = 300  # characters
_CELL_STYLE = "text-align: start; vertical-align: top"


class Table:
    """Named columns of equal length. `pandas_index` becomes the index of `to_pandas`."""

    def __init__(self, columns: Mapping[str, Column], pandas_index: Any = None) -> None:
        self._columns, self._pandas_index = dict(columns), pandas_index

    @property
    def columns(self) -> list[str]:
        return list(self._columns)

    def __len__(self) -> int:
        return len(next(iter(self._columns.values())))

    def __getitem__(self, name: str) -> Column:
        if name not in self._columns:
            raise KeyError(f"No column {name!r}; the columns are {self.columns}")
        return self._columns[name]

    def to_pandas(self) -> pd.DataFrame:
        frame = pd.DataFrame({name: _to_pandas_column(column) for name, column in self._columns.items()})
        return frame if self._pandas_index is None else frame.set_axis(self._pandas_index)

    def to_polars(self) -> pl.DataFrame:
        """NaN becomes null, which Polars would otherwise sort above every number. Mixed types get a supertype."""
        return pl.DataFrame(self._columns, strict=False, nan_to_null=True)

    def __repr__(self) -> str:
        return f"<Table: {len(self):,} rows; columns {', '.join(self._columns)}>"

    def _repr_html_(self) -> str:
        rows = zip(*(column[:DISPLAYED_ROW_COUNT] for column in self._columns.values()), strict=True)
        caption = f"The first {DISPLAYED_ROW_COUNT} of {len(self):,} rows" if len(self) > DISPLAYED_ROW_COUNT else ""
        return render_html_table(self.columns, rows, caption)


def render_html_table(
    header: Sequence[str],
    rows: Iterable[Iterable[Any]],
    caption: str = "",
    max_cell_length: int | None = _MAX_CELL_LENGTH,
) -> str:
    """Every value is escaped. The classes stop Jupyter's MathJax from typesetting text between dollar signs."""
    header_cells = "".join(f'<th style="{_CELL_STYLE}">{escape(name)}</th>' for name in header)
    body = "".join(f"<tr>{''.join(_render_html_cell(value, max_cell_length) for value in row)}</tr>" for row in rows)
    caption = caption and f'<caption style="caption-side: top; text-align: start">{escape(caption)}</caption>'
    return (
        f'<table class="tex2jax_ignore mathjax_ignore">{caption}'
        f"<thead><tr>{header_cells}</tr></thead><tbody>{body}</tbody></table>"
    )


def _render_html_cell(value: Any, max_length: int | None) -> str:
    text = _format_value(value).encode(errors="replace").decode()  # a lone surrogate would break the notebook's JSON
    if max_length is not None and len(text) > max_length:
        text = f"{text[:max_length].rstrip()}…"
    return f'<td dir="auto" style="{_CELL_STYLE}">{escape(text)}</td>'


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_value, value))
    if isinstance(value, float | np.floating):
        return "" if np.isnan(value) else f"{value:.3f}"
    return "" if value is None else str(value)


def _to_pandas_column(column: Column) -> Any:
    """Integers and Booleans with missing values get a nullable dtype, since the default would convert them."""
    if isinstance(column, list) and None in column and any(isinstance(value, int) for value in column):
        return pd.array(column)
    return column
