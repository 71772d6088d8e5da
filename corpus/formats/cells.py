"""Conversions between values and table cells, shared by readers and writers."""

import datetime
import json
import re
from typing import Any

# CSV injection: a spreadsheet evaluates a cell with such a prefix, unless an apostrophe precedes it.
# Leading apostrophes are escaped too, so that unescaping always removes exactly one.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-=+@＝＋－＠])")

_JSON_START = re.compile(r'[-\d[{"]|true$|false$')

CONTINUATION_COLUMN = re.compile(r"(.*) \(continued \d+\)", re.DOTALL)


def format_continuation_column(column: str, number: int) -> str:
    """Return the name of the `number`-th extra column for a value that exceeds the XLSX cell limit."""
    return f"{column} (continued {number})"


def escape_formula(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) else cell


def unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def parse_cell(cell: str) -> Any:
    """Parse a cell as a number, a boolean or a list if that round-trips: 2020 does, but 007 and 1.50 stay text."""
    if not _JSON_START.match(cell):
        return cell
    try:
        value = json.loads(cell)
    except ValueError, RecursionError:
        return cell
    return value if format_cell(value) == cell else cell


def format_cell(value: Any) -> str:
    """The inverse of `parse_cell`. A string that would parse as another type is JSON-quoted."""
    if isinstance(value, str) and parse_cell(value) != value:
        return json.dumps(value, ensure_ascii=False)
    return convert_to_text(value)


def convert_to_text(value: Any) -> str:
    """Return a JSON or spreadsheet value as text. Integral floats have no fraction: 17, not 17.0."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # pandas writes a missing value as NaN
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return json.dumps(value, ensure_ascii=False, default=str)
