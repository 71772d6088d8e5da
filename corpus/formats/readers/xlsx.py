"""The raw cells of an XLSX workbook's sheets."""

import re
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import chain, islice, pairwise
from typing import Any

lazy from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from corpus.formats.archives import ZIP_SIGNATURE, open_zip
from corpus.formats.cells import convert_to_text
from corpus.formats.limits import MAX_LOADED_BYTES, MAX_SHEET_CELLS, MAX_TITLE_ROWS, MB
from corpus.formats.locations import make_row_formatter
from corpus.formats.readers.base import Grid, GridRow
from corpus.formats.sources import Source
from rubricator.core.exceptions import UserError
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
WORKBOOK_MEMBER = "xl/workbook.xml"  # distinguishes XLSX from other ZIP archives
MAX_SHORT_STRING_BYTES = 100  # MAX_SHEET_CELLS already bounds the copies of shorter strings
CELL_ADDRESS = re.compile(rb"""\sr=["']([A-Za-z]+)(\d{1,9})["']""")
SHARED_STRING_CELL = re.compile(rb"""\st=["']s["'][^<]{1,99}<(?:\w+:)?v>(\d{1,9})<""")


def is_workbook(source: Source) -> bool:
    if source.starts_with(OLE_SIGNATURE):
        raise UserError(
            _("%(name)s is an old or password-locked Office file; save it as plain XLSX or CSV.")
            % {"name": source.name}
        )
    if not source.starts_with(ZIP_SIGNATURE):
        return False
    with open_zip(source) as archive:
        return WORKBOOK_MEMBER in archive.namelist()


def open_sheet_grids(source: Source) -> list[Grid]:
    """Return a grid for each visible, non-empty worksheet."""
    _check_workbook_size(source)
    try:
        with source.open() as stream, CalamineWorkbook.from_filelike(stream) as workbook:
            sheets = [
                workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
                for sheet in workbook.sheets_metadata
                if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
            ]
    except CalamineError as error:
        raise UserError(_("%(name)s cannot be opened as a workbook: it is damaged.") % {"name": source.name}) from error
    grids = []
    for sheet in sheets:
        if sheet.start is not None:
            format_location = make_row_formatter(source.name, sheet.name if len(sheets) > 1 else "")
            non_blank = (grid_row for grid_row in _iter_sheet_rows(sheet) if any(grid_row[1]))
            grids.append(
                Grid(format_location, list(islice(non_blank, MAX_TITLE_ROWS + 1)), partial(_iter_sheet_rows, sheet))
            )
    return grids


def _iter_sheet_rows(sheet: Any) -> Iterator[GridRow]:
    """The value of a vertically merged cell is repeated in each of its rows."""
    merges = defaultdict(list)
    for (top, column), (bottom, _right) in sheet.merged_cell_ranges:
        merges[top].append((column - sheet.start[1], bottom))  # calamine's rows start at the first used column
    merged_values: dict[int, tuple[str, int]] = {}
    for index, values in enumerate(sheet.iter_rows()):
        cells = [convert_to_text(value) for value in values]
        merged_values = {
            column_index: (cell, bottom) for column_index, (cell, bottom) in merged_values.items() if index <= bottom
        }
        if any(cells):
            for column_index, (cell, _bottom) in merged_values.items():
                cells[column_index] = cell
        merged_values |= {
            column_index: (cells[column_index], bottom)
            for column_index, bottom in merges.get(index, ())
            if 0 <= column_index < len(cells)
        }
        yield index + 1, cells


def _check_workbook_size(source: Source) -> None:
    """Bound calamine's memory: it allocates each sheet's full range, and copies a shared string into every cell."""
    cell_count = copied_bytes = 0
    with open_zip(source, MAX_LOADED_BYTES) as archive:
        string_sizes = _read_shared_string_sizes(archive)
        for name in archive.namelist():
            width = height = 0
            with archive.open(name) as stream:
                block = b""
                while chunk := stream.read(MB):
                    block = block[-32:] + chunk
                    copied_bytes += sum(string_sizes.get(int(index), 0) for index in SHARED_STRING_CELL.findall(block))
                    if addresses := CELL_ADDRESS.findall(block):
                        width = max(width, *map(_parse_column_number, {letters for letters, _ in addresses}))
                        height = max(height, *(int(row) for _, row in addresses))
            cell_count += width * height
    if cell_count > MAX_SHEET_CELLS:
        raise UserError(
            ngettext(
                "%(name)s spans more than %(limit)s cell; delete its unused rows and columns or save it as CSV.",
                "%(name)s spans more than %(limit)s cells; delete its unused rows and columns or save it as CSV.",
                MAX_SHEET_CELLS,
            )
            % {"name": source.name, "limit": format_thousands(MAX_SHEET_CELLS)}
        )
    if copied_bytes > MAX_LOADED_BYTES:
        raise UserError(
            _("%(name)s holds more than %(limit)s MB of text; save it as CSV.")
            % {"name": source.name, "limit": MAX_LOADED_BYTES // MB}
        )


def _read_shared_string_sizes(archive: zipfile.ZipFile) -> dict[int, int]:
    texts = b"".join(archive.read(name) for name in archive.namelist() if name.lower().endswith("sharedstrings.xml"))
    ends = (end.end() for end in re.finditer(rb"</(?:\w+:)?si>|<(?:\w+:)?si/>", texts))
    sizes = (end - start for start, end in pairwise(chain([0], ends)))
    return {index: size for index, size in enumerate(sizes) if size > MAX_SHORT_STRING_BYTES}


def _parse_column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**position for position, letter in enumerate(reversed(letters.upper()[:8])))
