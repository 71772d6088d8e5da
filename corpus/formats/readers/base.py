"""The interfaces between format readers, format detection and schema inference."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

from corpus.formats.columns import SPLIT_NAMES, find_column
from corpus.formats.locations import LocationFormatter
from corpus.formats.options import ReadOptions
from corpus.formats.record import Split
from corpus.formats.sources import Source

Row = tuple[str, dict[str, Any]]  # location for error messages, and values by column
GridRow = tuple[int, list[str]]  # line or row number, and cells
RowIteratorFactory = Callable[[], Iterator[Row]]  # called once per pass over the file


@dataclass(frozen=True)
class RowSource:
    format: str
    iter_rows: RowIteratorFactory
    encoding: str | None = None
    separator: str | None = None
    is_tabular: bool = False  # if so, an empty cell is a missing value
    is_null_missing: bool = False  # every row has every column, so a null is not stored as metadata
    is_keyed_by_text: bool = False  # rows with no id and equal texts are one document, not duplicates
    # In annotation tools field names are arbitrary, but the export's structure gives their roles.
    default_text_column: str | None = None
    questions: tuple[str, ...] = ()
    has_other_annotations: bool = False  # spans, ratings or free text, which are not labels
    class_names: Mapping[str, list[str]] = field(default_factory=dict)  # by column, if the file declares them
    has_header: bool | None = None  # None unless the file is a table


class RowConverter(NamedTuple):
    """Recognizes an annotation tool's rows in a JSON file or a table, and converts them to plain rows."""

    matches_row: Callable[[dict[str, Any]], bool]
    convert_rows: Callable[[RowSource], RowSource]


@dataclass(frozen=True)
class InputFormat:
    """An entry of `registry`.

    A text format with its own syntax sets `open_rows`, and `suffixes` or `matches_file` to be detected. A format that
    is stored as JSON or as a table sets converters instead.
    """

    name: str  # the value of `ReadOptions.format`; public and stored
    title: str  # a gettext message id, or a proper name
    open_rows: Callable[[Source], RowSource] | None = None
    suffixes: tuple[str, ...] = ()  # select the format regardless of content
    matches_file: Callable[[Source, list[str], ReadOptions], bool] | None = None  # gets the first non-blank lines
    json_converters: tuple[RowConverter, ...] = ()
    table_converters: tuple[RowConverter, ...] = ()
    priority: int = 0  # detection tries higher values first, and equal values in registration order


@dataclass(frozen=True)
class Grid:
    """The raw cells of a worksheet, or of a text file split by one separator."""

    format_location: LocationFormatter
    head_rows: list[GridRow]  # the first non-blank rows: the header candidates
    iter_rows: Callable[[], Iterator[GridRow]]
    separator: str | None = None


def may_be_line_format(source: Source, options: ReadOptions) -> bool:
    """Whether neither the file's suffix nor a table option rules out a format with one document per line."""
    return source.suffix != ".csv" and not options.separator and options.header is None


def assign_split(row_source: RowSource, split: Split | None, options: ReadOptions) -> RowSource:
    """Add a "split" column with this value to the rows that have no split column."""

    def iter_rows() -> Iterator[Row]:
        has_split_column = lru_cache(maxsize=100)(lambda columns: find_column(SPLIT_NAMES, columns) is not None)
        for location, row in row_source.iter_rows():
            yield location, row if has_split_column(tuple(row)) else row | {"split": split}

    return replace(row_source, iter_rows=iter_rows) if split and options.split_column is None else row_source
