"""The interface of an export format, and the serialization that formats share."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from corpus.formats.columns import (
    AUTOMATIC_COLUMN,
    EXPORT_COLUMNS,
    MAIN_TOPIC_COLUMN,
    METADATA_PREFIX,
    PROBABILITIES_COLUMN,
    PROBABILITIES_KEY,
    get_column_base_name,
)
from corpus.formats.record import Record

CHUNK_CHARACTERS = 64 * 1024

encode_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


@dataclass(frozen=True)
class RecordSchema:
    """The optional fields that occur in the records. A streamed table needs them for its header."""

    metadata_columns: Sequence[str]
    has_main_topics: bool
    has_automatic_labels: bool = False


@dataclass(frozen=True)
class ExportFormat:
    title: str
    extension: str  # without the dot
    media_type: str
    write_records: Callable[[Iterable[Record], RecordSchema], Iterator[bytes]]
    # Takes the column names, and rows of values in that order. None if the format is only for documents.
    write_rows: Callable[[Sequence[str], Iterable[Sequence[Any]]], Iterator[bytes]] | None = None


@lru_cache(maxsize=1024)
def get_metadata_column(name: str) -> str:
    """Return the export column of a metadata key, prefixed if it would be read back as a standard column."""
    if name == PROBABILITIES_KEY:
        return PROBABILITIES_COLUMN
    is_reserved = (
        get_column_base_name(name) in (*EXPORT_COLUMNS, "")
        or name.startswith(METADATA_PREFIX)
        or name in (MAIN_TOPIC_COLUMN, AUTOMATIC_COLUMN, PROBABILITIES_COLUMN)
    )
    return METADATA_PREFIX + name if is_reserved else name


def list_record_columns(schema: RecordSchema) -> list[str]:
    return [
        *EXPORT_COLUMNS,
        *([MAIN_TOPIC_COLUMN] if schema.has_main_topics else []),
        *([AUTOMATIC_COLUMN] if schema.has_automatic_labels else []),
        *map(get_metadata_column, schema.metadata_columns),
    ]


def format_fields(record: Record) -> dict[str, Any]:
    values = (record.key, record.title, record.text, record.labels, record.split)
    metadata = {get_metadata_column(name): value for name, value in record.metadata.items()}
    return dict(zip(EXPORT_COLUMNS, values, strict=True)) | format_optional_fields(record) | metadata


def format_optional_fields(record: Record) -> dict[str, Any]:
    main_topic = {MAIN_TOPIC_COLUMN: record.labels[0]} if record.has_main_topic and record.labels else {}
    return main_topic | ({AUTOMATIC_COLUMN: list(record.automatic_labels)} if record.automatic_labels else {})


def iter_json_lines(values: Iterable[Any]) -> Iterator[str]:
    return (encode_json(value) + "\n" for value in values)


def iter_json_array(values: Iterable[Any]) -> Iterator[str]:
    yield "["
    yield from ((",\n" if index else "\n") + encode_json(value) for index, value in enumerate(values))
    yield "\n]\n"


def encode_chunks(strings: Iterable[str]) -> Iterator[bytes]:
    """Join short strings into UTF-8 chunks of about `CHUNK_CHARACTERS`, since a server sends each chunk separately."""
    buffer: list[str] = []
    size = 0
    for string in strings:
        buffer.append(string)
        size += len(string)
        if size >= CHUNK_CHARACTERS:
            yield "".join(buffer).encode()
            buffer, size = [], 0
    yield "".join(buffer).encode()
