"""Adds the topics' parents to exported documents, so that an import of the export restores the tree."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from corpus.formats.columns import TOPIC_PARENTS_COLUMN
from corpus.formats.parent_column import may_be_read_as_paths, select_parent_links
from corpus.formats.record import Record
from corpus.models import Collection
from corpus.selectors.topics import get_canonical_topics


def add_parent_column(
    collection: Collection, records: Iterable[Record], metadata_columns: Sequence[str]
) -> tuple[Iterable[Record], Sequence[str]]:
    """Return both arguments with the column, if any topic has a parent or a name that would be read as a path."""
    topics = get_canonical_topics(collection)
    parent_names = {
        topic.name: parent.name for topic in topics.values() if (parent := topics.get(topic.parent_id or 0))
    }
    if not (parent_names or may_be_read_as_paths({topic.name for topic in topics.values()})):
        return records, metadata_columns

    def add_links(record: Record) -> Record:
        links = select_parent_links(record.labels or (), parent_names)
        return replace(record, metadata=record.metadata | {TOPIC_PARENTS_COLUMN: links})

    return map(add_links, records), list(dict.fromkeys([*metadata_columns, TOPIC_PARENTS_COLUMN]))
