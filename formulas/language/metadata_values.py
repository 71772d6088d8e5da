"""Flattening of a document's metadata, and parsing of its values as numbers and dates.

A date is packed into the decimal digits YYYYMMDDhhmmss, so a year, a month or a day is a range of numbers.
"""

import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from enum import IntEnum
from typing import Any, NamedTuple

from corpus.formats.cells import convert_to_text

MAX_VECTOR_LENGTH = 100  # a longer list of floats is an embedding, and is not indexed
MONTH_UNIT, DAY_UNIT = 10**8, 10**6  # in a packed date
_MAX_PARSED_LENGTH = 64  # characters of a number or a date
_MAX_EXACT_DIGITS = 15  # of a float64

_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:e[-+]?\d{1,2})?")
_LEADING_ZERO = re.compile(r"[-+]?0\d")
_MONTH_NAMES = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTH_NAMES)})[a-z]*\.?"
_TIME = (
    r"(?:[t, ]+(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?"
    r" ?(?P<meridiem>[ap]m)? ?(?P<zone>[-+a-z][-+:() a-z\d]*)?)?"
)
_AMBIGUOUS_DATE = re.compile(rf"(?P<month>\d\d?)[-/](?P<day>\d\d?)[-/](?P<year>\d{{4}}){_TIME}")
_DATE_PATTERNS = [
    re.compile(rf"(?P<year>\d{{4}})(?:[-/.年](?P<month>\d\d?)月?(?:(?:[-/.]|(?<=月))(?P<day>\d\d?)日?{_TIME})?)?"),
    re.compile(rf"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{{4}}){_TIME}"),
    re.compile(rf"(?:[a-z]+, )?(?P<day>\d\d?)[- ]{_MONTH_NAME}[- ](?P<year>\d{{4}}){_TIME}"),
    re.compile(rf"(?:[a-z]+, )?{_MONTH_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}}){_TIME}"),
]
_NUMBER_OR_DATE_START = re.compile(r"[-+.\d]|[a-z]+[,. ]")
_ISO_TIMESTAMP = re.compile(r"\d{4}-(?:0[1-9]|1[0-2])-[0-3]\d[t ][0-2]\d:\d\d:\d\d[-+:.z\d]*")
_ISO_SEPARATORS = str.maketrans("", "", "-t :")
_DATE_PARTS = ("year", "month", "day", "hour", "minute", "second")


class ValueKind(IntEnum):
    TEXT = 0
    NUMBER = 1
    CODE = 2  # digits that are ordered as a number but equal only as text: 007, or an id too long for a float
    DATE = 3
    AMBIGUOUS_DATE = 4  # 03/04/2020, packed with the month first; the field's other values determine the order


class Period(NamedTuple):
    """The inclusive bounds of the packed dates that a date's text covers. Its time zone is not applied."""

    start: int
    end: int
    has_zone: bool


def iter_field_values(metadata: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield (field name, text) for each non-empty value and list item. Nested fields are named `outer.inner`."""
    for name, value in metadata.items():
        items = value if isinstance(value, list) else (value,)
        if len(items) > MAX_VECTOR_LENGTH and isinstance(items[0], float):
            continue
        for item in items:
            if type(item) in (str, int):  # the common case, without a call
                text = str(item).strip()
            elif isinstance(item, dict | list):
                nested = (item, f"{prefix}{name}.") if isinstance(item, dict) else ({name: item}, prefix)
                yield from iter_field_values(*nested)
                continue
            else:
                text = convert_to_text(item)
            if text:
                yield prefix + name, text


def parse_value(key: str) -> tuple[ValueKind, float]:
    """Return the kind of a value, and its number or packed date. `key` is a result of `make_name_key`."""
    if len(key) > _MAX_PARSED_LENGTH or not _NUMBER_OR_DATE_START.match(key):
        return ValueKind.TEXT, 0
    if _ISO_TIMESTAMP.fullmatch(key):  # several times faster than `parse_period`, and every value may differ
        return ValueKind.DATE, int(key[:19].translate(_ISO_SEPARATORS))
    if _NUMBER.fullmatch(key):
        is_code = _LEADING_ZERO.match(key) or (key.isdigit() and len(key) > _MAX_EXACT_DIGITS)
        return ValueKind.CODE if is_code else ValueKind.NUMBER, float(key)
    if period := parse_period(key):
        return ValueKind.DATE, period.start
    if match := _AMBIGUOUS_DATE.fullmatch(key):
        return ValueKind.AMBIGUOUS_DATE, _pack_date(_read_date_parts(match))
    return ValueKind.TEXT, 0


def parse_period(key: str) -> Period | None:
    """Parse a year, a month, a day or a time. `key` is a result of `make_name_key`."""
    for pattern in _DATE_PATTERNS:
        if match := pattern.fullmatch(key):
            parts = _read_date_parts(match)
            try:
                datetime(*parts, *[1] * (3 - len(parts)))  # type: ignore[arg-type]
            except ValueError:
                return None
            start = _pack_date(parts)
            return Period(start, start + 100 ** (len(_DATE_PARTS) - len(parts)) - 1, bool(match["zone"]))
    return None


def _read_date_parts(match: re.Match[str]) -> list[int]:
    texts = filter(None, match.group(*_DATE_PARTS))
    parts = [int(text) if text.isdigit() else _MONTH_NAMES.index(text) + 1 for text in texts]
    if match["meridiem"]:
        parts[3] = parts[3] % 12 + 12 * (match["meridiem"] == "pm")
    return parts


def _pack_date(parts: list[int]) -> int:
    return sum(part * 100 ** (len(_DATE_PARTS) - 1 - index) for index, part in enumerate(parts))
