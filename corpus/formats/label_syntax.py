"""The syntaxes of a label cell, such as a JSON list or an R vector, and their parsers."""

import ast
import html
import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from corpus.formats.validation import RowError, truncate_text
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

MAX_LIST_LENGTH = 100_000  # characters; Python's parser takes far more memory than its input

# "NA" only in capitals, since "Na" is a plausible topic.
MISSING_VALUE = re.compile(r"|NA|\\N|(?i:nan|null|\(null\)|n/a|<na>|#n/a|#н/д)|[-–—]")
URI_LIST = re.compile(r"(?:<\w+:[^<>\s]++>\s*|https?://[^\s|;,]++\s*)+")
WHOLE_NUMBER = re.compile(r"(-?\d+)(?:\.0+)?")

_ENTITY = re.compile(r"&(?:amp|lt|gt|quot|apos|nbsp|[lr][sd]quo|[lr]aquo|[mn]dash|#\d{2,6}|#x[\da-fA-F]{2,5});")
_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_ALL_QUOTED = re.compile(rf"(?:[\s,]|{_QUOTED})*+")
_ARRAY_ITEM = r"""\s*+(?:"((?:[^"\\]|\\.)*+)"\s*+|([^,"{}]++))(?:,|$)"""


class CellSyntax(NamedTuple):
    """`parse` gets the pattern's `items` group, or the whole cell. It returns a JSON-like value, or None if missing."""

    pattern: re.Pattern[str]
    parse: Callable[[str], Any]


def parse_literal(source: str) -> Any:
    try:
        return json.loads(source)
    except ValueError:
        return ast.literal_eval(source)


def _parse_items(items: str) -> list[Any] | None:
    """Parse the inside of a list whose items are literals or bare words."""
    if _ALL_QUOTED.fullmatch(items):  # NumPy prints no commas
        return [parse_literal(item) for item in re.findall(_QUOTED, items)]
    if items.lstrip()[0] in "'\"[{":
        return parse_literal(f"[{items}]")
    if re.fullmatch(r"[\d\s.]+", items):
        return _normalize_bare_items([item.removesuffix(".") for item in items.split()])
    separator = next((candidate for candidate in "|;" if candidate in items), r",(?![^()]{0,200}\))")
    return _normalize_bare_items(re.split(separator.replace("|", r"\|"), items))


def _normalize_bare_items(items: list[str]) -> list[str] | None:
    names = [name for item in items if not MISSING_VALUE.fullmatch(name := item.strip()) and name != "None"]
    numbers = [match[1] for name in names if (match := WHOLE_NUMBER.fullmatch(name))]
    return (numbers if len(numbers) == len(names) else names) or None


def _parse_array(items: str) -> list[str] | None:
    """Parse comma-separated items that are double-quoted only where necessary."""
    names: list[str] = []
    for quoted_item, bare_item in re.findall(_ARRAY_ITEM, items):
        if quoted_item:
            names.append(re.sub(r"\\(.)", r"\1", quoted_item))
        elif not MISSING_VALUE.fullmatch(bare_item.strip()):
            names.append(bare_item)
    return names or None


def _split_tags(cell: str) -> list[str]:
    return re.findall(r"[^<>]+", re.sub(r">\s+<", "><", cell))


# The first pattern that matches the whole cell applies. A cell that matches none is split by its column's separator.
CELL_SYNTAXES = {
    name: CellSyntax(re.compile(pattern, re.DOTALL), parse)
    for name, (pattern, parse) in {
        "missing value": (MISSING_VALUE.pattern, lambda cell: None),
        "empty R vector or Python set": (r"(?:character|integer|numeric|logical|set)\(0?\)", lambda cell: []),
        "Annif URIs": (URI_LIST.pattern, lambda cell: re.findall(r"[^<>\s]+", cell)),
        "Stack Exchange tags": (r"(?:<[^<>]++>\s*)+", _split_tags),
        "R vector": (rf"(?:c|list)\((?P<items>(?:{_ARRAY_ITEM.removesuffix('(?:,|$)')},?)+)\)", _parse_array),
        "R or Scala collection": (r"(?:c|list|List|WrappedArray|ArraySeq)\((?P<items>.*)\)", _parse_items),
        "NumPy array": (r"array\(\[(?P<items>.*)\](?:,\s*dtype=[^()]*)?\)", _parse_items),
        "JSON object or Python dict": (rf"\{{\s*(?:{_QUOTED})\s*:.*\}}", parse_literal),
        "PostgreSQL array": (r"""\{(?P<items>(?:(?:"(?:[^"\\]|\\.)*+"|[^\s,"'{}|;][^,"{}|;]*+),?)+)\}""", _parse_array),
        "Python set": (r"\{(?P<items>.*)\}", _parse_items),
        "quoted items": (rf"(?:{_QUOTED})(?:\s*,\s*(?:{_QUOTED}))++", _parse_items),
        "Python tuple": (r"""\((?P<items>\s*(?:['"].*)?)\)""", _parse_items),
        # "[old] Grain|[old] Ships" only starts and ends like a list.
        "JSON, Python or bare list": (r"""(?!\[[^'"\[\]]*\].)\[(?P<items>.*)\]""", _parse_items),
    }.items()
}


def unescape_entities(cell: str) -> str:
    """Decode terminated HTML entities, as WordPress exports them, and leave "R&D" unchanged."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), cell) if "&" in cell else cell


def match_cell_syntax(cell: str) -> Callable[[], Any] | None:
    """Return a function that parses the stripped `cell`, or None if the cell is plain text."""
    for pattern, parse in CELL_SYNTAXES.values():
        # Entities are literal inside a quoted list, which is how our exports protect a label.
        if match := pattern.fullmatch(unescape_entities(cell) if cell.startswith("&lt;") else cell):
            return lambda: _parse_match(match, parse)
    return None


def _parse_match(match: re.Match[str], parse: Callable[[str], Any]) -> Any:
    if len(match[0]) > MAX_LIST_LENGTH:
        raise RowError(
            ngettext(
                "the list of labels is longer than %(limit)s character",
                "the list of labels is longer than %(limit)s characters",
                MAX_LIST_LENGTH,
            )
            % {"limit": format_thousands(MAX_LIST_LENGTH)}
        )
    try:
        return parse(match.groupdict().get("items", match[0]))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise RowError(_("the list of labels “%(cell)s” is broken") % {"cell": truncate_text(match[0])}) from error
