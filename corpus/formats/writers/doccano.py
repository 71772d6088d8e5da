"""Writes the JSON Lines that doccano imports."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from corpus.formats.columns import AUTOMATIC_COLUMN, EXPORT_COLUMNS, MAIN_TOPIC_COLUMN, METADATA_PREFIX
from corpus.formats.readers.doccano import LABELLED_FIELD, RESERVED_FIELDS
from corpus.formats.record import Record
from corpus.formats.writers.base import ExportFormat, RecordSchema, encode_chunks, format_fields, iter_json_lines


def _write_records(records: Iterable[Record], schema: RecordSchema) -> Iterator[bytes]:
    return encode_chunks(iter_json_lines(_format_example(record, schema) for record in records))


def _format_example(record: Record, schema: RecordSchema) -> dict[str, Any]:
    """doccano loads rows into a data frame, where an absent key or a null becomes a NaN that it cannot store."""
    padded = replace(record, metadata=dict.fromkeys(schema.metadata_columns) | record.metadata)
    columns = [*EXPORT_COLUMNS, MAIN_TOPIC_COLUMN, *([AUTOMATIC_COLUMN] if schema.has_automatic_labels else [])]
    fields = {
        METADATA_PREFIX + name if name in RESERVED_FIELDS else name: "" if value is None else value
        for name, value in (dict.fromkeys(columns) | format_fields(padded)).items()
        if name != "labels"
    }
    return fields | {"label": record.labels or (), LABELLED_FIELD: record.labels is not None}


FORMAT = ExportFormat("doccano", "jsonl", "application/x-ndjson", _write_records)
