"""Writes fastText training files."""

from collections.abc import Iterable, Iterator

from corpus.formats.readers.fasttext import LABEL_PREFIX, NO_TOPIC_LABEL
from corpus.formats.record import Record
from corpus.formats.writers.base import ExportFormat, RecordSchema, encode_chunks


def _write_records(records: Iterable[Record], schema: RecordSchema) -> Iterator[bytes]:
    """The format cannot mark automatic labels, so they are omitted."""
    return encode_chunks(_format_line(record.drop_automatic_labels()) for record in records)


def _format_line(record: Record) -> str:
    """Return the labels, a space and the words. An unlabelled line starts with a space, which identifies the format."""
    names = [NO_TOPIC_LABEL] if record.labels == () else ["_".join(label.split()) for label in record.labels or ()]
    # fastText would parse any word with the prefix as a label.
    words = [word[1:] if word.startswith(LABEL_PREFIX) else word for word in f"{record.title} {record.text}".split()]
    return " ".join(LABEL_PREFIX + name for name in names) + " " + " ".join(words) + "\n"


FORMAT = ExportFormat("fastText", "txt", "text/plain; charset=utf-8", _write_records)
