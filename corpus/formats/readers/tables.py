"""Header detection and named rows for CSV, TSV and XLSX."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, repeat

from corpus.formats.cells import CONTINUATION_COLUMN
from corpus.formats.limits import MAX_COLUMNS
from corpus.formats.readers.base import Grid
from corpus.formats.readers.csv import open_csv_grids
from corpus.formats.readers.xlsx import is_workbook, open_sheet_grids
from corpus.formats.record import make_name_key
from corpus.formats.sources import Source
from corpus.formats.validation import make_error_at
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")

HeaderScorer = Callable[[list[str]], int]  # 0 if the row is not a header; higher is more likely


@dataclass(frozen=True)
class Table:
    grid: Grid
    header_line: int  # 0 if the table is headerless; `header` is then one empty cell per column
    header: list[str]
    score: int  # if 0, `header` is only a fallback

    @property
    def has_header(self) -> bool:
        return self.header_line > 0

    @property
    def width(self) -> int:
        return sum(map(bool, self.header))

    def iter_rows(self) -> Iterator[tuple[int, dict[str, str]]]:
        """Yield (row number, cells by column). Short rows are padded; blank rows and repeated headers are skipped."""
        if len(self.header) > MAX_COLUMNS:
            cause = ngettext(
                "there is more than %(limit)s column", "there are more than %(limit)s columns", MAX_COLUMNS
            ) % {"limit": format_thousands(MAX_COLUMNS)}
            raise make_error_at(self.grid.format_location(self.header_line), cause)
        columns = _make_column_names(self.header)
        continuations = [
            (name, match[1])
            for name in columns
            if (match := CONTINUATION_COLUMN.fullmatch(name)) and match[1] in columns
        ]
        for row_number, cells in dropwhile(lambda grid_row: grid_row[0] <= self.header_line, self.grid.iter_rows()):
            if cells == self.header or not any(map(str.strip, cells)):
                continue
            if len(cells) > len(columns) and any(map(str.strip, cells[len(columns) :])):
                raise make_error_at(
                    self.grid.format_location(row_number), _describe_extra_cells(len(cells), len(columns))
                )
            row = dict(zip(columns, chain(cells, repeat("")), strict=False))
            for name, base_column in continuations:
                row[base_column] = row.get(base_column, "") + row.pop(name, "")
            yield row_number, row


def open_grids(source: Source, separator: str | None = None) -> list[Grid]:
    """Return a workbook's non-empty sheets, or a text file split by each separator that it may have."""
    grids = open_sheet_grids(source) if is_workbook(source) else open_csv_grids(source, separator)
    if not any(grid.head_rows for grid in grids):
        raise UserError(_("%(name)s is empty.") % {"name": source.name})
    return [grid for grid in grids if grid.head_rows]


def find_tables(grids: list[Grid], score_header: HeaderScorer) -> list[Table]:
    """Return a text file's table, or a workbook's main sheet and the other sheets that share its required columns."""
    tables = [_find_table(grid, score_header) for grid in grids]
    main = max(tables, key=lambda table: (table.score, table.width))
    if main.grid.separator:
        return [main]
    main_keys = set(map(make_name_key, main.header))
    return [
        table
        for table in tables
        if table is main or score_header([cell.strip() for cell in table.header if make_name_key(cell) in main_keys])
    ]


def _find_table(grid: Grid, score_header: HeaderScorer) -> Table:
    tables = [
        Table(grid, row_number, cells, score_header([cell.strip() for cell in cells]))
        for row_number, cells in grid.head_rows
    ]
    best_score = max(table.score for table in tables)
    tables = [table for table in tables if table.score == best_score]
    # A title row may score like a header, but is much narrower.
    max_width = max(table.width for table in tables)
    return next(table for table in tables if 2 * table.width > max_width)


def _make_column_names(header: list[str]) -> list[str]:
    name_counts: Counter[str] = Counter()
    names = []
    for position, cell in enumerate(header, 1):
        name = cell.strip() or f"column {position}"
        name_counts[name] += 1
        names.append(name if name_counts[name] == 1 else f"{name} ({name_counts[name]})")
    return names


def _describe_extra_cells(cell_count: int, column_count: int) -> str:
    return ngettext(
        "the row has %(cells)d cell and the header %(columns)d; "
        "a cell that holds the separator needs quotation marks around it",
        "the row has %(cells)d cells and the header %(columns)d; "
        "a cell that holds the separator needs quotation marks around it",
        cell_count,
    ) % {"cells": cell_count, "columns": column_count}
