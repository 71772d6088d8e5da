"""JSON Lines, and JSON that contains a list of documents."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any

from corpus.formats.columns import SPLIT_BY_VALUE, TEXT_NAMES, find_column
from corpus.formats.limits import MAX_PARSED_BYTES, MB
from corpus.formats.locations import LocationFormatter, make_item_formatter, make_line_formatter
from corpus.formats.options import ReadOptions
from corpus.formats.readers.base import InputFormat, Row, RowSource
from corpus.formats.sources import BOM, Source
from corpus.formats.validation import make_error_at, make_nesting_error
from rubricator.core.translation import gettext as _
from rubricator.core.translation import gettext_noop

JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
JSON_START = re.compile(r'\{\s*(["}]|$)|\[\s*([]{]|$)')

_DECODER = json.JSONDecoder(strict=False)  # allows control characters, such as a tab, in strings
_PARSED_SIZES = {"{": 200, "[": 90, ",": 50}
_VALUE_SEPARATOR = re.compile(r"[\s,]*")


def open_json_rows(source: Source) -> RowSource:
    first, *rest = source.read_head(2)
    is_json_lines = (first.endswith("}") or rest[0].startswith("{")) if rest else source.suffix in JSON_LINES_SUFFIXES
    if first.startswith("{") and first != "{" and is_json_lines:
        return RowSource("JSON Lines", partial(_iter_line_rows, source), source.encoding)
    values = _parse_values(source.read_text(), make_line_formatter(source.name), 1)
    return RowSource("JSON", partial(_iter_item_rows, source.name, values), source.encoding)


def _iter_line_rows(source: Source) -> Iterator[Row]:
    format_location = make_line_formatter(source.name)
    for number, line in enumerate(source.iter_lines(), 1):
        for value in _parse_values(line.lstrip(BOM), format_location, number):  # concatenated files have one BOM each
            yield _make_row(format_location(number), value)


def _iter_item_rows(name: str, values: list[Any]) -> Iterator[Row]:
    format_location = make_item_formatter(name)
    for number, item in enumerate(chain.from_iterable(map(_extract_items, values)), 1):
        yield _make_row(format_location(number), item)


def _make_row(location: str, value: Any) -> Row:
    if not isinstance(value, dict):
        raise make_error_at(location, _("a document must be a JSON object with a “text” field"))
    return location, value


def _parse_values(text: str, format_location: LocationFormatter, line_number: int) -> list[Any]:
    """Parse the concatenated JSON values in `text`, which starts at `line_number` of the file."""
    if len(text) > MB and _estimate_parsed_size(text) > MAX_PARSED_BYTES:
        cause = _("the JSON holds too many values to load at once; save it as JSON Lines, one document per line")
        raise make_error_at(format_location(line_number), cause)
    values, position = [], 0
    try:
        while (separator := _VALUE_SEPARATOR.match(text, position)) and separator.end() < len(text):
            value, position = _DECODER.raw_decode(text, separator.end())
            values.append(value)
            if not isinstance(value, dict | list):
                break  # `_make_row` rejects it
    except json.JSONDecodeError as error:
        end = len(text.rstrip())
        line_number += text.count("\n", 0, min(error.pos, end))
        if error.pos >= end or error.msg.startswith("Unterminated"):
            raise make_error_at(format_location(line_number), _("the JSON is cut short")) from error
        message_params = {"number": error.colno, "detail": error.msg.lower()}
        raise make_error_at(
            format_location(line_number), _("the JSON is broken at character %(number)d (%(detail)s)") % message_params
        ) from error
    except RecursionError as error:
        raise make_nesting_error().to_user_error(format_location(line_number)) from error
    except ValueError as error:
        raise make_error_at(format_location(line_number), _("a number has too many digits")) from error
    return values


def _estimate_parsed_size(text: str) -> int:
    """An upper estimate in bytes: "{}," is 3 characters of JSON and 72 bytes of Python objects."""
    return sum(size * text.count(character) for character, size in _PARSED_SIZES.items())


def _has_text(value: dict[str, Any]) -> bool:
    return isinstance(value.get(find_column(TEXT_NAMES, value) or ""), str)


def _extract_items(value: Any) -> Iterable[Any]:
    """Return the documents in a list, in an object that wraps lists, or in one of pandas' JSON orientations."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    if isinstance(value.get("text"), str) or value.keys() & {"annotations", "responses"}:
        return [value]
    columns, data = value.get("columns"), value.get("data")
    if isinstance(columns, list) and isinstance(data, list) and all(isinstance(row, list) for row in data):
        return (dict(zip(map(str, columns), row, strict=False)) for row in data)
    return _extract_wrapped_items(value) or _extract_keyed_items(value)


def _extract_wrapped_items(value: dict[str, Any]) -> list[Any]:
    """Concatenate the lists with the preferred text field, so that topic descriptions are not read as documents."""
    lists = {name: items for name, items in value.items() if isinstance(items, list) and items}
    lists = {name: items for name, items in lists.items() if all(isinstance(item, dict) for item in items)}
    text_field = find_column(TEXT_NAMES, (field for items in lists.values() for field in items[0]))
    if text_field is None and (len(lists) > 1 or _has_text(value)):
        return []
    lists = {name: items for name, items in lists.items() if text_field is None or text_field in items[0]}
    for name in lists.keys() & SPLIT_BY_VALUE.keys():
        for item in lists[name]:
            item.setdefault("split", name)
    return list(chain.from_iterable(lists.values()))


def _extract_keyed_items(value: dict[str, Any]) -> Iterable[Any]:
    """Return the documents of a column-oriented object, or of an object keyed by document id."""
    if not value or not all(isinstance(item, dict | list) for item in value.values()):
        return [value]
    if text_field := find_column(TEXT_NAMES, value):
        indices = value[text_field] if isinstance(value[text_field], dict) else range(len(value[text_field]))
        return ({name: _get_cell(cells, index) for name, cells in value.items()} for index in indices)
    return ({"id": key} | item if isinstance(item, dict) else item for key, item in value.items())


def _get_cell(cells: dict[str, Any] | list[Any], index: Any) -> Any:
    if isinstance(cells, dict):
        return cells.get(index)
    return cells[index] if isinstance(index, int) and index < len(cells) else None


def _matches_file(source: Source, head: list[str], options: ReadOptions) -> bool:
    return bool(JSON_START.match(head[0]))


# No `open_rows`: `detection` opens the file, and applies the `json_converters` of the other formats.
FORMAT = InputFormat("json", gettext_noop("JSON or JSON Lines"), suffixes=JSON_SUFFIXES, matches_file=_matches_file)
