"""Detects tables without a header row, and infers their columns' roles from the values."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import median

from corpus.formats import columns as names
from corpus.formats.options import ReadOptions
from corpus.formats.readers.base import Grid
from corpus.formats.readers.tables import Table
from corpus.formats.schema_inference.label_columns import make_ambiguous_labels_error
from corpus.formats.schema_inference.profiles import ColumnProfile, count_words
from corpus.formats.validation import RowError, format_columns
from rubricator.core.translation import gettext as _

MIN_REGULAR_FRACTION = 0.9  # minimum fraction of rows with the most common cell count
MIN_SENTENCE_WORDS = 4
MAX_HEADER_WORDS = 8
MAX_SINGLE_COLUMN_TITLE_ROWS = 3

_SENTENCE_ENDS = (".", "!", "。")
_NUMBERS = re.compile(r"-?\d[\d\s.,]*")


def find_headerless_tables(grids: Sequence[Grid]) -> list[Table]:
    """Return the grids read without a header, or [] if no separator gives the rows an equal cell count."""
    tables = [Table(grid, 0, [""] * width, 0) for grid in grids if (width := _find_regular_width(grid))]
    wide_tables = [table for table in tables if len(table.header) > 1]
    if not wide_tables:
        # A file of one column has no unquoted commas.
        return [table for table in tables if table.grid.separator in (None, ",") or len(grids) == 1]
    main = min(wide_tables, key=lambda table: _count_padded_cells(table.grid))
    return [main] if main.grid.separator else [table for table in tables if table.header == main.header]


def _find_regular_width(grid: Grid) -> int:
    [(width, row_count)] = Counter(len(cells) for _number, cells in grid.head_rows).most_common(1)
    return width if row_count >= MIN_REGULAR_FRACTION * len(grid.head_rows) else 0


def _count_padded_cells(grid: Grid) -> int:
    """A comma or semicolon followed by a space is more likely punctuation than a separator."""
    if grid.separator not in (",", ";"):
        return 0
    return sum(cell.startswith(" ") for _number, cells in grid.head_rows for cell in cells[1:])


def is_false_header(table: Table) -> bool:
    """Whether the row that names a text column is data, such as a row whose label is "review"."""
    rows_below = [cells for number, cells in table.grid.head_rows if number > table.header_line]
    if table.width == 1:
        return (
            len(table.grid.head_rows) - len(rows_below) - 1 > MAX_SINGLE_COLUMN_TITLE_ROWS
            and table.grid.separator is not None
        )
    rows = [cells for _number, cells in table.grid.head_rows if len(cells) == len(table.header)]
    lengths = [sum(map(len, column)) for column in zip(*rows, strict=True)]
    longest_cell = table.header[lengths.index(max(lengths))]
    return table.score == 1 and count_words(longest_cell) >= MIN_SENTENCE_WORDS and not longest_cell.endswith("?")


def has_prose(cells: Sequence[str]) -> bool:
    return any(count_words(cell) >= MIN_SENTENCE_WORDS for cell in cells)


def starts_with_data(table: Table) -> bool:
    """Whether the first full row of a headerless `table` resembles the rows below it, rather than naming columns."""
    full_rows = [cells for _number, cells in table.grid.head_rows if len(cells) == len(table.header)]
    filled_counts = [sum(map(bool, cells)) for cells in full_rows]
    start = next(index for index, count in enumerate(filled_counts) if 2 * count > max(filled_counts))
    first, *rest = ([cell.strip() for cell in cells] for cells in full_rows[start:])
    if all(names.POSITIONAL_NAME.fullmatch(cell) for cell in first if cell):
        return False
    columns = [(cell, [row[index] for row in rest if row != first and row[index]]) for index, cell in enumerate(first)]
    if any(cell in values_below for cell, values_below in columns):
        return True
    cell, values_below = max(columns, key=lambda column: sum(map(len, column[1])) or len(column[0]))
    is_prose = count_words(cell) >= MIN_SENTENCE_WORDS
    if (count_words(cell) > 1 and cell.endswith(_SENTENCE_ENDS)) or count_words(cell) > MAX_HEADER_WORDS:
        return True
    if names.find_column((*names.ID_NAMES, *names.TITLE_NAMES, *names.LABEL_NAMES), first):
        return False
    if numeric_cells := [
        cell for cell, values_below in columns if values_below and all(map(_NUMBERS.fullmatch, values_below))
    ]:
        return all(map(_NUMBERS.fullmatch, numeric_cells))
    has_unseen_category = any(len(values_below) > 4 * len(set(values_below)) for _cell, values_below in columns)
    are_sentences = 2 * sum(text.endswith(_SENTENCE_ENDS) for text in values_below) > len(values_below)
    return (
        is_prose
        and not (has_unseen_category or are_sentences)
        and 2 * len(cell) >= median(map(len, values_below or [""]))
    )


def find_text_candidates(profiles: Mapping[str, ColumnProfile]) -> list[str]:
    """Return the columns of prose, longest first."""
    columns = [
        column for column, profile in profiles.items() if profile.is_free_text and not profile.has_dates_or_addresses
    ]
    # Texts also repeat, as in a file with a row per label.
    columns = columns or [column for column, profile in profiles.items() if profile.mean_word_count >= 3]
    return sorted(columns, key=lambda column: -profiles[column].mean_length)


def infer_roles(profiles: Mapping[str, ColumnProfile], options: ReadOptions) -> ReadOptions:
    """Fill in the text, title, id and split columns that `options` leaves unset."""
    requested_labels = options.label_column if isinstance(options.label_column, list) else [options.label_column]
    assigned = {options.id_column, options.title_column, options.text_column, options.split_column, *requested_labels}
    remaining = {column: profile for column, profile in profiles.items() if column not in assigned}
    prose = find_text_candidates(remaining)
    text_column = options.text_column
    if text_column is None:
        if not prose or len(prose) > 2:
            cause = _("the columns have no names, and it is not clear which of %(columns)s holds the text; choose it")
            candidates = prose or list(remaining)
            raise RowError(cause % {"columns": format_columns(candidates)}, option="text_column", candidates=candidates)
        text_column = prose.pop(0)
    # A title precedes its text. Any other column of phrases stays a candidate for the labels.
    order = list(profiles)
    titles = [column for column in prose if text_column in order and order.index(column) < order.index(text_column)]
    ids = [column for column, profile in remaining.items() if column != text_column and _has_identifiers(profile)]
    splits = [
        column
        for column, profile in remaining.items()
        if profile.values and all(value.casefold() in names.SPLIT_BY_VALUE for value in profile.values)
    ]

    def select_column(requested: str | None, columns: list[str]) -> str:
        return requested if requested is not None else columns[0] if len(columns) == 1 else ""

    return replace(
        options,
        text_column=text_column,
        title_column=select_column(options.title_column, titles),
        id_column=select_column(options.id_column, ids),
        split_column=select_column(options.split_column, splits),
    )


def _has_identifiers(profile: ColumnProfile) -> bool:
    values = list(profile.values)
    if len(values) < max(profile.values.total(), 2) or any(re.search(r"[\s,;|]", value) for value in values):
        return False
    if profile.has_dates_or_addresses and not all(map(str.isdecimal, values)):
        return False
    if all(map(str.isdecimal, values)) and values == sorted(values, key=int):
        return True
    has_digits = all(len(value) > 3 and re.search(r"\d", value) for value in values)
    return (
        profile.is_large or has_digits or (len(values) > 3 and len(set(map(len, values))) == 1 and len(values[0]) > 5)
    )


def infer_positional_labels(profiles: Mapping[str, ColumnProfile]) -> list[str]:
    """Return the only remaining column that can hold labels, or [] if there is none."""
    candidates = [
        column
        for column, profile in profiles.items()
        if profile.item_counts and not profile.has_dates_or_addresses and not _has_identifiers(profile)
    ]
    if any(profiles[column].is_categorical for column in candidates):
        candidates = [
            column for column in candidates if profiles[column].distinct_fraction < 1 or profiles[column].has_words
        ]
    if len(candidates) > 1 or any(profiles[column].is_free_text for column in candidates):
        raise make_ambiguous_labels_error(candidates)
    return candidates
