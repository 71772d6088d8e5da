"""The second pass over a file: converts rows to records, and merges the rows of one document."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from corpus.formats.cells import convert_to_text, parse_cell
from corpus.formats.columns import AUTOMATIC_COLUMN, MAIN_TOPIC_COLUMN, METADATA_PREFIX, NO_SPLIT_VALUES, SPLIT_BY_VALUE
from corpus.formats.labels import normalize_labels, read_indicator
from corpus.formats.limits import MAX_KEY, MAX_TOPICS
from corpus.formats.record import Record, Split, make_name_key
from corpus.formats.schema_inference.column_mapping import ColumnMapping
from corpus.formats.validation import RowError, sanitize_json, sanitize_text, truncate_text
from rubricator.core.translation import format_thousands, ngettext
from rubricator.core.translation import gettext as _

# Holds the `main_topic` column until the labels are final. No metadata key has a NUL, so none collides with it.
_MAIN_TOPIC_KEY = "\0main_topic"
_AUTOMATIC_KEY = "\0automatic_labels"


def build_records(mapping: ColumnMapping) -> Iterator[Record]:
    """Yield the records. A document with several rows is yielded at its last row, so that texts are not buffered."""
    metadata_keys = {
        column: sanitize_text(column.removeprefix(METADATA_PREFIX)) for column in mapping.list_unassigned_columns()
    }
    if MAIN_TOPIC_COLUMN in metadata_keys:
        metadata_keys[MAIN_TOPIC_COLUMN] = _MAIN_TOPIC_KEY
    if AUTOMATIC_COLUMN in metadata_keys:
        metadata_keys[AUTOMATIC_COLUMN] = _AUTOMATIC_KEY
    remaining_repeats = mapping.repeat_counts.copy()
    partial_records: dict[int, tuple[int, Record]] = {}
    topics: set[str] = set()
    for location, row in mapping.row_source.iter_rows():
        identity = mapping.compute_identity(row) if remaining_repeats else None
        is_blank = mapping.is_skipped(row)
        if is_blank and identity not in partial_records:
            continue
        try:
            record = _build_record(mapping, metadata_keys, location, row)
            if _AUTOMATIC_KEY in record.metadata:
                record = _extract_automatic_labels(record)
            topics.update(record.labels or ())
            if len(topics) > MAX_TOPICS:
                raise RowError(
                    ngettext(
                        "there is more than %(limit)s topic, so the column of labels may be the wrong one",
                        "there are more than %(limit)s topics, so the column of labels may be the wrong one",
                        MAX_TOPICS,
                    )
                    % {"limit": format_thousands(MAX_TOPICS)}
                )
            if identity is not None and identity in remaining_repeats:
                if identity in partial_records:
                    text_hash, first = partial_records.pop(identity)
                    record = _merge_records(text_hash, first, replace(record, text=first.text) if is_blank else record)
                if remaining_repeats[identity]:
                    remaining_repeats[identity] -= 1
                    buffered_text = record.text if identity in mapping.continued_identities else ""
                    partial_records[identity] = _hash_text(record), replace(record, text=buffered_text)
                    continue
        except RowError as error:
            raise error.to_user_error(location) from error
        yield _extract_main_topic(record, mapping) if MAIN_TOPIC_COLUMN in metadata_keys else record


def _extract_main_topic(record: Record, mapping: ColumnMapping) -> Record:
    """A `main_topic` that is not among the labels, as after an edit in another tool, stays metadata."""
    main_topic = record.metadata.get(_MAIN_TOPIC_KEY)
    metadata = {name: value for name, value in record.metadata.items() if name != _MAIN_TOPIC_KEY}
    main_key = make_name_key(mapping.dialect.format_label(convert_to_text(main_topic)))
    if main_key in map(make_name_key, record.labels or ()):
        labels = sorted(record.labels or (), key=lambda label: make_name_key(label) != main_key)
        return replace(record, labels=tuple(labels), metadata=metadata, has_main_topic=True)
    return replace(record, metadata={MAIN_TOPIC_COLUMN: main_topic} | metadata if main_key else metadata)


def _extract_automatic_labels(record: Record) -> Record:
    """Marked names that are no longer among the labels are dropped. A value that is not a list stays metadata."""
    names = record.metadata[_AUTOMATIC_KEY]
    metadata = {name: value for name, value in record.metadata.items() if name != _AUTOMATIC_KEY}
    if not isinstance(names, list):
        return replace(record, metadata=metadata if names in (None, "") else metadata | {AUTOMATIC_COLUMN: names})
    keys = {make_name_key(convert_to_text(name)) for name in names}
    automatic_labels = tuple(label for label in record.labels or () if make_name_key(label) in keys)
    return replace(record, metadata=metadata, automatic_labels=automatic_labels)


def _build_record(mapping: ColumnMapping, metadata_keys: dict[str, str], location: str, row: dict[str, Any]) -> Record:
    text, title, key = _read_text(row, mapping.text_column), _read_text(row, mapping.title_column), mapping.get_key(row)
    if mapping.lacks_text_column(row):
        raise RowError(_("the document has no text in “%(column)s”") % {"column": mapping.text_column})
    if len(key) > MAX_KEY:
        raise RowError(
            ngettext(
                "the id “%(id)s” is longer than %(limit)s character",
                "the id “%(id)s” is longer than %(limit)s characters",
                MAX_KEY,
            )
            % {"id": truncate_text(key), "limit": format_thousands(MAX_KEY)}
        )
    is_tabular = mapping.row_source.is_tabular
    if mapping.row_source.is_null_missing:
        row = {column: value for column, value in row.items() if value is not None}
    return Record(
        text=text,
        title=title,
        key=sanitize_text(key) or None,
        labels=_read_labels(mapping, row) if mapping.options.labels else None,
        split=_parse_split(row.get(mapping.split_column)) if mapping.split_column and mapping.options.labels else None,
        metadata={
            metadata_keys[column]: sanitize_json(parse_cell(value) if is_tabular and isinstance(value, str) else value)
            for column, value in row.items()
            if column in metadata_keys and not (is_tabular and value == "")
        },
        location=location,
        probabilities=mapping.probability_columns.read_row(row) if mapping.probability_columns else {},
    )


def _read_text(row: dict[str, Any], column: str | None) -> str:
    value = row.get(column) if column else None
    if isinstance(value, list) and all(isinstance(paragraph, str) for paragraph in value):
        value = "\n".join(value)
    if isinstance(value, list | dict):
        raise RowError(_("“%(column)s” holds nested values where text is expected") % {"column": column})
    return sanitize_text(convert_to_text(value))


def _read_labels(mapping: ColumnMapping, row: dict[str, Any]) -> tuple[str, ...] | None:
    names: list[str] = []
    is_labelled = False
    for column in mapping.label_columns:
        if (cell_names := mapping.dialect.read_labels(row.get(column))) is not None:
            names += cell_names
            is_labelled = True
    for column, topic in mapping.indicator_topics.items():
        if (is_positive := read_indicator(row.get(column), column)) is not None:
            names += [mapping.dialect.format_label(topic)] if is_positive else []
            is_labelled = True
    return normalize_labels(names) if is_labelled else None


def _parse_split(value: Any) -> Split | None:
    name = convert_to_text(value).strip().casefold()
    if name and name not in SPLIT_BY_VALUE and name not in NO_SPLIT_VALUES:
        raise RowError(_("the split “%(name)s” is not train, validation or test") % {"name": truncate_text(name)})
    return SPLIT_BY_VALUE.get(name)


def _hash_text(record: Record) -> int:
    return hash(record.text.strip())


def _merge_records(text_hash: int, first: Record, later: Record) -> Record:
    if text_hash != _hash_text(later):
        raise RowError(
            _("the id “%(id)s” already belongs to another text (%(where)s)")
            % {"id": later.key, "where": first.location}
        )
    is_unlabelled = first.labels is None and later.labels is None
    return replace(
        first,
        text=later.text,
        title=first.title or later.title,
        labels=None if is_unlabelled else normalize_labels((first.labels or ()) + (later.labels or ())),
        split=first.split or later.split,
        metadata=later.metadata | first.metadata,
        probabilities=later.probabilities | first.probabilities,
    )
