"""A collection's metadata index, and the summary of its fields for the search page."""

import json
from typing import NamedTuple
from uuid import UUID

import numpy as np

from corpus.formats.cells import convert_to_text
from corpus.models import Collection, Content
from corpus.selectors.segments import filter_segments
from corpus.selectors.snapshots import DocumentSet, get_document_set
from formulas.language.conditions import build_value_condition, format_day
from formulas.language.metadata_index import FieldColumn, MetadataIndex, SegmentColumns, build_segment_columns
from formulas.language.metadata_values import ValueKind
from formulas.language.tree import Condition
from rubricator.core.cache import memoize

MAX_SUMMARIZED_FIELDS = 30
MAX_SUMMARIZED_VALUES = 8  # per field
_SEGMENT_CACHE_SIZE = 20_000  # a daily feed adds a segment with each import, and only the new one should be read


class ValueSummary(NamedTuple):
    text: str
    condition: Condition
    document_count: int


class FieldSummary(NamedTuple):
    name: str
    values: list[ValueSummary]  # the most frequent values, or the range of the numbers or dates
    has_more_values: bool


def get_metadata_index(collection: Collection) -> MetadataIndex:
    """Its rows are those of `get_document_set`."""
    return _load_metadata_index(collection, get_document_set(collection))


def summarize_fields(collection: Collection) -> list[FieldSummary]:
    return _summarize_fields(get_metadata_index(collection))


@memoize(4, key=lambda _collection, document_set: document_set)
def _load_metadata_index(collection: Collection, document_set: DocumentSet) -> MetadataIndex:
    segment_ids = filter_segments(collection).order_by("imported", "pk").values_list("pk", flat=True)
    return MetadataIndex(document_set.content_ids, list(map(_load_segment_columns, segment_ids)))


@memoize(_SEGMENT_CACHE_SIZE, reserved_entries=2)
def _load_segment_columns(segment_id: UUID) -> SegmentColumns:
    rows = Content.objects.filter(segment=segment_id).exclude(metadata_json="{}").values_list("pk", "metadata_json")
    return build_segment_columns((content_id, json.loads(text)) for content_id, text in rows)


@memoize(4)
def _summarize_fields(metadata: MetadataIndex) -> list[FieldSummary]:
    return list(map(_summarize_field, metadata.fields[:MAX_SUMMARIZED_FIELDS]))


def _summarize_field(column: FieldColumn) -> FieldSummary:
    values = column.common_values
    has_more_values = len(values) > MAX_SUMMARIZED_VALUES or not values
    for kind, format_bound in ((ValueKind.DATE, format_day), (ValueKind.NUMBER, convert_to_text)):
        is_kind = column.kinds == kind.value
        if (has_more_values or kind == ValueKind.DATE) and is_kind.mean() > 0.5:
            bounds = tuple(format_bound(float(select(column.numbers[is_kind]))) for select in (np.min, np.max))
            condition, document_count = Condition(column.name, "..", bounds), len(np.unique(column.rows[is_kind]))
            return FieldSummary(column.name, [ValueSummary("..".join(bounds), condition, document_count)], False)
    is_identifier = has_more_values and all(value.document_count == 1 for value in values)  # one example suffices
    summaries = [
        ValueSummary(text, build_value_condition(column.name, text), document_count)
        for text, document_count in values[: 1 if is_identifier else MAX_SUMMARIZED_VALUES]
    ]
    return FieldSummary(column.name, summaries, has_more_values)
