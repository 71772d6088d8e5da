"""Reads a CSV, TSV or XLSX file as a table of documents, with or without a header row."""

from collections.abc import Iterator
from dataclasses import replace

from corpus.formats.columns import ID_NAMES, TEXT_NAMES, TITLE_NAMES, find_column, find_label_columns
from corpus.formats.errors import OptionRequiredError
from corpus.formats.limits import MAX_LABEL
from corpus.formats.options import ReadOptions
from corpus.formats.readers.base import Row, RowSource
from corpus.formats.readers.registry import INPUT_FORMAT_TITLES
from corpus.formats.readers.tables import TABLE_SUFFIXES, Table, find_tables, open_grids
from corpus.formats.record import make_name_key
from corpus.formats.schema_inference.headerless import (
    find_headerless_tables,
    has_prose,
    is_false_header,
    starts_with_data,
)
from corpus.formats.sources import Source
from rubricator.core.translation import gettext as _


def open_table_rows(source: Source, options: ReadOptions) -> RowSource:
    tables = _find_document_tables(source, options)

    def iter_rows() -> Iterator[Row]:
        for table in tables:
            for row_number, row in table.iter_rows():
                yield table.grid.format_location(row_number), row

    row_source = RowSource("XLSX", iter_rows, is_tabular=True, has_header=tables[0].has_header)
    if separator := tables[0].grid.separator:
        return replace(
            row_source, format="TSV" if separator == "\t" else "CSV", encoding=source.encoding, separator=separator
        )
    return row_source


def _find_document_tables(source: Source, options: ReadOptions) -> list[Table]:
    grids = open_grids(source, options.separator)
    tables = find_tables(grids, lambda cells: _score_header(cells, options))
    main = max(tables, key=lambda table: table.score)
    if options.header or (options.header is None and main.score and not is_false_header(main)):
        return tables
    headerless = find_headerless_tables(grids)
    # A text file of one column could equally be a single document.
    is_plain_text = source.suffix not in TABLE_SUFFIXES and options.header is None and options.format is None
    if headerless and not (is_plain_text and len(headerless[0].header) == 1):
        if options.header is False or starts_with_data(headerless[0]):
            return headerless
        return find_tables([table.grid for table in headerless], lambda cells: _score_header(cells, options))
    if options.header is False or main.score or is_plain_text or has_prose(main.header):
        message = _(
            "%(name)s has no header row, and no separator divides its lines into equal columns. "
            "Choose its format or its separator."
        )
        raise OptionRequiredError(message % {"name": source.name}, "format", list(INPUT_FORMAT_TITLES))
    return tables


def _score_header(cells: list[str], options: ReadOptions) -> int:
    """Return 0 unless `cells` name the text column; otherwise 1, plus 1 each for an id, a title and a label column.

    A row that names more roles is less likely to be a title or a data row.
    """
    names = [cell for cell in cells if len(cell) <= MAX_LABEL]
    if options.text_column:
        has_text_column = make_name_key(options.text_column) in map(make_name_key, names)
    else:
        has_text_column = bool(find_column(TEXT_NAMES, names))
    if not has_text_column:
        return 0
    other_columns = (find_column(ID_NAMES, names), find_column(TITLE_NAMES, names), find_label_columns(names))
    return 1 + sum(map(bool, other_columns))
