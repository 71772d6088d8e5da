"""Writes JSON Lines."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from corpus.formats.record import Record
from corpus.formats.writers.base import ExportFormat, RecordSchema, encode_chunks, format_fields, iter_json_lines


def _write_records(records: Iterable[Record], schema: RecordSchema) -> Iterator[bytes]:
    return encode_chunks(iter_json_lines(map(format_fields, records)))


def _write_rows(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    return encode_chunks(iter_json_lines(dict(zip(columns, row, strict=True)) for row in rows))


FORMAT = ExportFormat("JSON Lines", "jsonl", "application/x-ndjson", _write_records, _write_rows)
