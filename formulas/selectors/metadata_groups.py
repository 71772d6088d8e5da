"""Grouping documents by a metadata field: by its values, or by ranges of its numbers or dates."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from corpus.formats.cells import convert_to_text
from formulas.language.conditions import build_value_condition, format_day, match_condition
from formulas.language.metadata_index import MAX_COMMON_VALUES, FieldColumn, MetadataIndex
from formulas.language.metadata_values import DAY_UNIT, MONTH_UNIT, ValueKind
from formulas.language.tree import Condition, Formula, Not
from rubricator.core.cache import memoize

_MAX_PERIOD_COUNT = 40
_NUMBER_RANGE_COUNT = 10
_DATE_UNITS = ((DAY_UNIT, 10), (MONTH_UNIT, 7), (100 * MONTH_UNIT, 4))  # each with the length of its ISO text


class FieldGroup(NamedTuple):
    text: str
    query: Formula  # selects `rows` in a search
    rows: np.ndarray


class FieldGrouping(NamedTuple):
    groups: list[FieldGroup]  # a document with a list of values is in several
    other_rows: np.ndarray  # documents whose value is in no group, since only the frequent values get one
    missing: FieldGroup  # documents without the field


@memoize(4)
def list_groupable_fields(metadata: MetadataIndex) -> list[str]:
    """The fields that divide the documents. Those with a few values of text come first. Identifiers are omitted."""
    columns = [
        column
        for column in metadata.fields
        if (column.document_count < len(metadata) or (column.hashes != column.hashes[0]).any())
        and (_choose_range_kind(column) or any(value.document_count > 1 for value in column.common_values[:1]))
    ]
    columns.sort(
        key=lambda column: (ValueKind.TEXT not in column.present_kinds, len(column.common_values) == MAX_COMMON_VALUES)
    )
    return [column.name for column in columns]


@memoize(8)
def group_by_field(metadata: MetadataIndex, column: FieldColumn) -> FieldGrouping:
    match _choose_range_kind(column):
        case ValueKind.DATE:
            queries = _list_periods(column)
        case ValueKind.NUMBER:
            queries = _list_number_ranges(column)
        case _:
            queries = [(text, _build_exact_condition(column, text)) for text, _count in column.common_values]
    groups = [FieldGroup(text, query, np.flatnonzero(match_condition(query, metadata))) for text, query in queries]
    exists = Condition(column.name, "exists", ())
    is_other = match_condition(exists, metadata)
    missing = FieldGroup("", Not(exists), np.flatnonzero(~is_other))
    for group in groups:
        is_other[group.rows] = False
    return FieldGrouping(groups, np.flatnonzero(is_other), missing)


def _choose_range_kind(column: FieldColumn) -> ValueKind | None:
    """Numbers that often repeat, such as annotators' ids, are grouped by value, like text."""
    if (column.kinds == ValueKind.DATE.value).mean() > 0.5:
        return ValueKind.DATE
    counts = [value.document_count for value in column.common_values]
    has_many_values = len(counts) == MAX_COMMON_VALUES and 2 * sum(counts) < len(column.rows)
    is_sparse = has_many_values or sum(counts) < 2 * len(counts)
    return ValueKind.NUMBER if is_sparse and (column.kinds == ValueKind.NUMBER.value).mean() > 0.5 else None


def _build_exact_condition(column: FieldColumn, text: str) -> Condition:
    """An unquoted value would also match as a number or a period, and so overlap with other groups."""
    is_text = column.present_kinds == {ValueKind.TEXT}
    return build_value_condition(column.name, text) if is_text else Condition(column.name, "text", (text,))


def _list_periods(column: FieldColumn) -> list[tuple[str, Condition]]:
    """Days, months or years: the shortest of which there are few."""
    dates = column.numbers[column.kinds == ValueKind.DATE.value].astype(np.int64)
    for unit, length in _DATE_UNITS:
        periods = np.unique(dates // unit)
        texts = [format_day(period * unit)[:length] for period in periods[-MAX_COMMON_VALUES:].tolist()]
        if len(periods) <= _MAX_PERIOD_COUNT and (periods % 100).all():  # 0 is a date without its day or its month
            break
    return [(text, Condition(column.name, "equals", (text,))) for text in texts]


def _list_number_ranges(column: FieldColumn) -> list[tuple[str, Condition]]:
    """Disjoint ranges with about equal counts."""
    numbers = np.sort(column.numbers[column.kinds == ValueKind.NUMBER.value])
    starts = np.searchsorted(numbers, numbers[np.arange(_NUMBER_RANGE_COUNT) * len(numbers) // _NUMBER_RANGE_COUNT])
    ranges = [
        (convert_to_text(float(numbers[start])), convert_to_text(float(numbers[stop - 1])))
        for start, stop in pairwise([*np.unique(starts), len(numbers)])
    ]
    return [("..".join(bounds), Condition(column.name, "..", bounds)) for bounds in ranges]
