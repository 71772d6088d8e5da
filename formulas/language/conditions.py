"""Metadata conditions, such as `desk:London` or `date:>=2020-03`: their validation and evaluation."""

import math
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process

from corpus.formats.record import make_name_key
from formulas.language.metadata_index import FieldColumn, MetadataIndex, hash_value
from formulas.language.metadata_values import DAY_UNIT, MONTH_UNIT, ValueKind, parse_period, parse_value
from formulas.language.printer import BARE_VALUE
from formulas.language.tree import Condition
from rubricator.core.translation import gettext as _

MAX_LISTED_FIELDS = 20  # in an error message
_NUMERIC_KINDS = (ValueKind.NUMBER, ValueKind.CODE)


class _Interval(NamedTuple):
    """Inclusive bounds."""

    low: float
    high: float


def match_condition(condition: Condition, metadata: MetadataIndex) -> np.ndarray:
    """Return a mask of shape (n_documents,). A document with a list matches if any item does."""
    mask = np.zeros(len(metadata), bool)
    if column := metadata.find_field(condition.field):
        mask[column.rows[_match_entries(condition, column)]] = True
    return mask


def find_condition_error(condition: Condition, column: FieldColumn) -> str | None:
    """Return the cause, without a full stop, if `condition` has a value that `column` cannot be compared with."""
    if condition.operator in ("exists", "text"):
        return None
    kinds = column.present_kinds
    has_numbers, has_dates = not kinds.isdisjoint(_NUMERIC_KINDS), ValueKind.DATE in kinds
    params = {"field": column.name}
    if condition.operator == "equals" and (ValueKind.TEXT in kinds or _match_entries(condition, column).any()):
        return None
    if not (has_numbers or has_dates):
        return _("The field “%(field)s” has no numbers or dates to compare") % params
    for value in condition.values:
        if not (has_numbers and _parse_number_interval(value)) and not (has_dates and _parse_date_interval(value)):
            params["text"] = value if len(value) <= 30 else f"{value[:30]}…"
            if has_dates:
                return _("“%(field)s” needs a date such as 2020, 2020-03 or 2020-03-31, not “%(text)s”") % params
            return _("“%(field)s” needs a number such as 12 or 0.5, not “%(text)s”") % params
    intervals = [interval for _kinds, interval in _list_intervals(condition)]
    if condition.operator == ".." and all(interval.low > interval.high for interval in intervals):
        return _("The range for “%(field)s” must go from the smaller value to the larger") % params
    return None


def describe_fields(metadata: MetadataIndex) -> str:
    """Return a sentence that lists the fields, for error messages."""
    if not (names := [column.name for column in metadata.fields]):
        return _("These documents have no metadata.")
    listed = ", ".join(names[:MAX_LISTED_FIELDS] + ["…"] * (len(names) > MAX_LISTED_FIELDS))
    return _("The metadata fields are: %(fields)s.") % {"fields": listed}


def build_value_condition(field: str, text: str) -> Condition:
    """Return the condition that selects the documents with this value. For a timestamp, it selects the whole day."""
    kind, number = parse_value(make_name_key(text))
    if kind == ValueKind.DATE and number // DAY_UNIT % 100:
        return Condition(field, "equals", (format_day(number),))
    # Unquoted, 1.10 would also equal 1.1.
    is_bare = BARE_VALUE.fullmatch(text) and not (kind == ValueKind.NUMBER and "." in text)
    return Condition(field, "equals" if is_bare else "text", (" ".join(text.split()),))


def format_day(packed_date: float) -> str:
    """Format a packed date as YYYY-MM-DD, or as YYYY-MM if it has no day."""
    year, month, day = (int(packed_date // unit) for unit in (100 * MONTH_UNIT, MONTH_UNIT, DAY_UNIT))
    return f"{year:04}-{month % 100:02}-{day % 100:02}".removesuffix("-00")


def find_similar_conditions(condition: Condition, metadata: MetadataIndex, limit: int) -> list[Condition]:
    """Return equality conditions on the field's common values that resemble the value of `condition`."""
    column = metadata.find_field(condition.field)
    if column is None or ValueKind.TEXT not in column.present_kinds:
        return []
    texts = [value.text for value in column.common_values]
    candidates = process.extract(
        condition.values[0], texts, scorer=fuzz.WRatio, processor=make_name_key, limit=limit, score_cutoff=75
    )
    return [build_value_condition(column.name, text) for text, _score, _index in candidates]


def _match_entries(condition: Condition, column: FieldColumn) -> np.ndarray:
    if condition.operator == "exists":
        return np.ones(len(column.rows), bool)
    is_match = np.zeros(len(column.rows), bool)
    if condition.is_equality:
        is_match |= column.hashes == hash_value(condition.values[0])
    for kinds, (low, high) in _list_intervals(condition):
        for kind in column.present_kinds.intersection(kinds):
            is_match |= (column.kinds == kind.value) & (column.numbers >= low) & (column.numbers <= high)
    return is_match


def _list_intervals(condition: Condition) -> list[tuple[tuple[ValueKind, ...], _Interval]]:
    """Return the interval that `condition` selects for each kind of value. 2020 is both a number and a date."""
    if condition.operator == "text":
        return []
    number_kinds: tuple[ValueKind, ...] = _NUMERIC_KINDS
    if condition.operator == "equals":
        is_number = parse_value(make_name_key(condition.values[0]))[0] == ValueKind.NUMBER
        number_kinds = (ValueKind.NUMBER,) if is_number else ()
    intervals = []
    for kinds, parse_interval in ((number_kinds, _parse_number_interval), ((ValueKind.DATE,), _parse_date_interval)):
        first, last = parse_interval(condition.values[0]), parse_interval(condition.values[-1])
        if first and last:
            interval_by_operator = {
                "<": _Interval(-math.inf, math.nextafter(first.low, -math.inf)),
                "<=": _Interval(-math.inf, first.high),
                ">": _Interval(math.nextafter(first.high, math.inf), math.inf),
                ">=": _Interval(first.low, math.inf),
            }
            intervals.append((kinds, interval_by_operator.get(condition.operator, _Interval(first.low, last.high))))
    return intervals


def _parse_number_interval(text: str) -> _Interval | None:
    kind, number = parse_value(make_name_key(text))
    return _Interval(number, number) if kind in _NUMERIC_KINDS else None


def _parse_date_interval(text: str) -> _Interval | None:
    """Dates are compared as written, so a time zone in a query would be ignored. It is rejected instead."""
    period = parse_period(make_name_key(text))
    return _Interval(period.start, period.end) if period and not period.has_zone else None
