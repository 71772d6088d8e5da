"""The raw cells of a CSV or TSV file, before header detection."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice

from corpus.formats.cells import unescape_formula
from corpus.formats.columns import EXPORT_COLUMNS, TOPIC_COLUMNS
from corpus.formats.limits import MAX_COLUMNS, MAX_TEXT, MAX_TITLE_ROWS
from corpus.formats.locations import make_line_formatter
from corpus.formats.readers.base import Grid, GridRow
from corpus.formats.sources import BOM, Source
from corpus.formats.validation import make_error_at
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

CELL_SEPARATORS = ("\t", ",", ";", "|")

csv.field_size_limit(MAX_TEXT + 1)  # plus the apostrophe of `escape_formula`


def open_csv_grids(source: Source, separator: str | None) -> list[Grid]:
    """Return a grid for `separator`, or for each of `CELL_SEPARATORS` if it is None."""
    if separator:
        separator = "\t" if separator.lower() in ("tab", r"\t") else separator
        if len(separator) != 1 or separator in '"\r\n':
            raise UserError(
                _("%(name)s cannot be split by “%(separator)s”: a separator is one sign, or “tab”.")
                % {"name": source.name, "separator": separator}
            )
    return [_open_grid(source, candidate) for candidate in ([separator] if separator else CELL_SEPARATORS)]


def _open_grid(source: Source, separator: str) -> Grid:
    # A handwritten file may have a space after each separator, even before a quote.
    first = next(
        (cells for _, cells in _read_head_rows(source, separator, skip_initial_space=False) if len(cells) > 1), []
    )
    skip_initial_space = bool(first) and all(cell.startswith(" ") for cell in first[1:])
    is_quoted = cache(lambda: separator != "\t" or not _is_unquoted_tsv(source))
    head_rows = _read_head_rows(source, separator, skip_initial_space)
    return Grid(
        make_line_formatter(source.name),
        head_rows,
        lambda: _iter_rows(source, separator, skip_initial_space, is_quoted()),
        separator,
    )


def _read_head_rows(source: Source, separator: str, skip_initial_space: bool) -> list[GridRow]:
    head_rows: list[GridRow] = []
    reader = csv.reader(source.iter_lines(), delimiter=separator, skipinitialspace=skip_initial_space)
    with suppress(csv.Error):  # a wrong separator may fail anywhere; `_iter_rows` reports real errors
        non_blank = ((reader.line_num, cells[: MAX_COLUMNS + 1]) for cells in reader if any(map(str.strip, cells)))
        head_rows.extend(islice(non_blank, MAX_TITLE_ROWS + 1))
    return (
        [(line_number, list(map(unescape_formula, cells))) for line_number, cells in head_rows]
        if _is_rubricator_export(source)
        else head_rows
    )


def _is_rubricator_export(source: Source) -> bool:
    """Whether leading apostrophes are our escapes of spreadsheet formulas. In any other file they are text."""
    header = next(source.iter_lines(), "")[:100]
    columns = tuple(re.findall(r"\w+", header))
    has_export_columns = any(columns[: len(expected)] == expected for expected in (EXPORT_COLUMNS, TOPIC_COLUMNS))
    return has_export_columns and (header.startswith('"') or source.starts_with(BOM.encode()))


def _is_unquoted_tsv(source: Source) -> bool:
    """Whether quotes are literal, as in script output: all lines have equal tab counts, and unquoting fails."""
    if not any(line.startswith('"') or '\t"' in line for line in source.iter_lines()):
        return True
    if len({line.count("\t") for line in source.iter_lines() if not line.isspace()}) > 1:
        return False
    try:
        reader = csv.reader(source.iter_lines(), delimiter="\t", strict=True)
        return any("\t" in cell and "\n" in cell for cells in reader for cell in cells)  # two rows were merged
    except csv.Error:
        return True


def _iter_rows(source: Source, separator: str, skip_initial_space: bool, is_quoted: bool) -> Iterator[GridRow]:
    reader = csv.reader(
        source.iter_lines(),
        delimiter=separator,
        skipinitialspace=skip_initial_space,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        strict=True,
    )
    line_number, width, is_short, is_escaped = 1, 0, False, _is_rubricator_export(source)
    try:
        for cells in reader:
            yield (
                line_number,
                [unescape_formula(cell) if cell[:1] == "'" else cell for cell in cells] if is_escaped else cells,
            )
            line_number, width, is_short = reader.line_num + 1, len(cells), 1 < len(cells) < width
        if is_short and not source.ends_with_newline():
            cause = _("the last row lacks cells, so the file may be cut short")
            raise make_error_at(make_line_formatter(source.name)(line_number - 1), cause)
    except csv.Error as error:
        raise make_error_at(make_line_formatter(source.name)(line_number), _describe_csv_error(error)) from error


def _describe_csv_error(error: csv.Error) -> str:
    if "field limit" in str(error):
        return ngettext(
            "a cell is longer than %(limit)s character, or its quotation mark is never closed",
            "a cell is longer than %(limit)s characters, or its quotation mark is never closed",
            MAX_TEXT,
        ) % {"limit": format_thousands(MAX_TEXT)}
    if "end of data" in str(error):
        return _("a quotation mark is never closed, so the file may be cut short")
    return _("a quoted cell has a stray quotation mark; inside such a cell each one must be doubled")
