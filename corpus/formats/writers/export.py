"""Streams records or rows as a file. To add a format, define its `ExportFormat` in a new module and list it here."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from corpus.formats.record import Record
from corpus.formats.writers import csv, doccano, fasttext, jsonl, label_studio, parquet, xlsx
from corpus.formats.writers.base import RecordSchema
from rubricator.core.exceptions import UserError
from rubricator.core.translation import gettext as _

EXPORT_FORMATS = {
    "jsonl": jsonl.FORMAT,
    "csv": csv.FORMAT,
    "xlsx": xlsx.FORMAT,
    "parquet": parquet.FORMAT,
    "huggingface": parquet.HUGGING_FACE_FORMAT,
    "doccano": doccano.FORMAT,
    "label-studio": label_studio.FORMAT,
    "fasttext": fasttext.FORMAT,
}
_ROW_WRITERS = {name: format.write_rows for name, format in EXPORT_FORMATS.items() if format.write_rows}
ROW_FORMATS = tuple(_ROW_WRITERS)


def write_records(
    format: str,
    records: Iterable[Record],
    metadata_columns: Sequence[str],
    has_main_topics: bool = False,
    has_automatic_labels: bool = False,
) -> Iterator[bytes]:
    """The arguments after `records` define a table's header, which is written before `records` is read."""
    _check_format(format, EXPORT_FORMATS)
    return EXPORT_FORMATS[format].write_records(
        records, RecordSchema(metadata_columns, has_main_topics, has_automatic_labels)
    )


def write_rows(format: str, columns: Sequence[str], rows: Iterable[dict[str, Any] | Sequence[Any]]) -> Iterator[bytes]:
    """Each row is a dict by column, or a sequence in column order. Tables join a list of strings like labels."""
    _check_format(format, ROW_FORMATS)
    ordered_rows = ([row.get(column) for column in columns] if isinstance(row, dict) else row for row in rows)
    return _ROW_WRITERS[format](columns, ordered_rows)


def _check_format(format: str, valid_formats: Iterable[str]) -> None:
    if format not in valid_formats:
        raise UserError(
            _("“%(format)s” is not a format for this export; choose one of %(known)s.")
            % {"format": format, "known": ", ".join(valid_formats)}
        )
