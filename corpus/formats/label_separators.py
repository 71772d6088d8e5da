"""The separator between the labels in a cell. One separator applies to a whole column."""

import re
from collections import Counter
from collections.abc import Mapping
from operator import or_

from corpus.formats.label_paths import ARROW, PATH_SEPARATORS
from corpus.formats.label_syntax import unescape_entities
from corpus.formats.record import make_name_key
from corpus.formats.validation import RowError, truncate_text
from rubricator.core.translation import gettext as _
from rubricator.core.translation import pgettext, quote_text

# In order of precedence. Those from "," on also occur in names; "Oil (crude, refined)" and "C#" are never split.
LABEL_SEPARATORS = {
    "|": re.compile(r"\|"),
    "\n": re.compile(r"[\r\n]"),
    ";": re.compile(";"),
    "；": re.compile("；"),
    "؛": re.compile("؛"),
    ",": re.compile(r"(?<!\\),(?![^()]{0,200}\))"),
    **{comma: re.compile(rf"{comma}(?![^()（）]{{0,200}}[)）])") for comma in "，、،"},
    "#": re.compile(r"(?<=\S)#(?=[^#\s])"),
    " ": re.compile(r"\s+"),
}
_AMBIGUOUS_SEPARATORS = ",，、،# "
ESCAPED_COMMA = r"\,"  # WooCommerce
MIN_TAG_FRACTION = 0.8
MIN_TAG_COMBINATIONS = 3

_CODE = re.compile(r"\d+|[A-Z]+\d\w*|[a-z\d]+(?:[._-]\w+)+|[A-Z]\w*(?:[._]\w+)+", re.ASCII)  # 27, E12, hep-th, cs.AI
_SPACED_ARROW = re.compile(rf" (?:{PATH_SEPARATORS[ARROW].pattern}) ")
_NUMBER_LIST = re.compile(r"\d+(?:\s*,\s*\d+)*")


def split_cell(cell: str, separator: str) -> list[str]:
    cell = unescape_entities(cell)
    if separator in LABEL_SEPARATORS:
        items = LABEL_SEPARATORS[separator].split(cell)
    else:
        items = cell.split(separator) if separator else [cell]
    return [item.replace(ESCAPED_COMMA, ",") for item in items if item.strip()]


def is_code_list(cell: str) -> bool:
    tokens = cell.split()
    return len(tokens) > 1 and any(map(_CODE.fullmatch, tokens))


def infer_separator(cells: Mapping[str, int], locations: Mapping[str, str], is_plural: bool) -> str:
    """Return the separator of a column, or "" if its cells are single labels.

    `cells` counts the plain-text cells, `locations` gives the first row of each, and `is_plural` tells whether the
    column's name suggests several labels per cell.
    """
    segments = _count_path_segments(cells)
    separator = next((candidate for candidate in LABEL_SEPARATORS if _is_separator(candidate, segments, is_plural)), "")
    if not separator:
        return ""
    known_keys = {make_name_key(name) for cell in cells for name in split_cell(cell, separator)}
    for cell in cells:
        for candidate in LABEL_SEPARATORS if len(split_cell(cell, separator)) == 1 else ():
            names = split_cell(cell, candidate)
            if candidate != " " and len(names) > 1 and all(make_name_key(name) in known_keys for name in names):
                cause = _(
                    "“%(cell)s” joins labels by %(sign)s and other rows by %(usual)s; "
                    "use one sign, or choose the label separator"
                )
                message_params = {
                    "cell": truncate_text(cell),
                    "sign": _format_separator(candidate),
                    "usual": _format_separator(separator),
                }
                raise RowError(cause % message_params, locations[cell], option="label_separator")
    return separator


def _count_path_segments(cells: Mapping[str, int]) -> Mapping[str, int]:
    """Split `cells` at the spaced arrows of paths, so that a recurring parent such as "Food, drink" counts as whole."""
    segments: Counter[str] = Counter()
    for cell, count in cells.items():
        parts = _SPACED_ARROW.split(unescape_entities(cell))
        for segment in parts if len(parts) > 1 else [cell]:
            segments[segment] += count
    return segments


def _is_separator(candidate: str, cells: Mapping[str, int], is_plural: bool) -> bool:
    joined_cells = [cell for cell in cells if LABEL_SEPARATORS[candidate].search(unescape_entities(cell))]
    if not joined_cells or candidate not in _AMBIGUOUS_SEPARATORS:
        return bool(joined_cells)
    if candidate == "," and (any(ESCAPED_COMMA in cell for cell in cells) or all(map(_NUMBER_LIST.fullmatch, cells))):
        return True
    if candidate == " " and not _are_codes(joined_cells, cells, is_plural):
        return False
    # Parts that also occur in other combinations are labels. "Oil, gas" that recurs only whole is one name.
    items = {cell: frozenset(map(make_name_key, split_cell(cell, candidate))) for cell in cells}
    combination_counts = Counter(name for names in set(items.values()) for name in names)
    if any(combination_counts[name] > 1 for cell in joined_cells for name in items[cell]):
        return True
    if any(len(items[cell]) < len(split_cell(cell, candidate)) for cell in joined_cells) and candidate == ",":
        return True  # WooCommerce lists a parent before its path: "Music, Music > Albums"
    return is_plural and all(cells[cell] == 1 for cell in joined_cells)


def _are_codes(joined_cells: list[str], cells: Mapping[str, int], is_plural: bool) -> bool:
    """Whether the space-separated tokens are codes, or lowercase tags that also occur alone, rather than words."""
    tokens = [token for cell in joined_cells for token in cell.split()]
    if all(map(_CODE.fullmatch, tokens)):
        return True
    if not is_plural or len(joined_cells) < MIN_TAG_COMBINATIONS:
        return False
    token_counts = Counter(tokens)
    is_standalone = [(token.islower() and token in cells) or bool(_CODE.fullmatch(token)) for token in tokens]
    is_recurring = [token.islower() and token_counts[token] > 1 for token in tokens]
    tag_count = sum(map(or_, is_standalone, is_recurring, strict=True))
    return 2 * sum(is_standalone) >= len(tokens) and tag_count >= MIN_TAG_FRACTION * len(tokens)


def _format_separator(separator: str) -> str:
    return pgettext("labels are joined by", "a line break") if separator == "\n" else quote_text(separator)
