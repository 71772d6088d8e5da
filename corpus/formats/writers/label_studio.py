"""Writes Label Studio tasks."""

from collections.abc import Iterable, Iterator
from typing import Any

from corpus.formats.record import Record
from corpus.formats.writers.base import ExportFormat, RecordSchema, encode_chunks, format_fields, iter_json_array


def _write_records(records: Iterable[Record], schema: RecordSchema) -> Iterator[bytes]:
    return encode_chunks(iter_json_array(map(_format_task, records)))


def _format_task(record: Record) -> dict[str, Any]:
    choices = {"from_name": "topic", "to_name": "text", "type": "choices", "value": {"choices": record.labels}}
    annotations = [] if record.labels is None else [{"result": [choices] if record.labels else []}]
    return {"data": _format_data_fields(record), "annotations": annotations}


def _format_data_fields(record: Record) -> dict[str, Any]:
    return {name: value for name, value in format_fields(record).items() if name != "labels" and value is not None}


FORMAT = ExportFormat("Label Studio", "json", "application/json", _write_records)
