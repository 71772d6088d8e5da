"""Staging: writing a pending import's rows in short transactions."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import batched
from typing import NamedTuple

from django.utils.translation import gettext as _

from corpus.fingerprints import KeyAllocator, choose_split_by_hash, compute_fingerprint, has_same_text
from corpus.formats.record import Record, make_name_key
from corpus.label_state import LabelState
from corpus.label_updates import LabelPlan, LabelUpdate
from corpus.models import Blob, Content, Document, Import, Label, Revision
from corpus.models.segments import INDEX_BLOB, SEGMENT_BLOB
from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_summary import ImportSummary
from corpus.selectors.documents import load_automatic_names
from corpus.selectors.probabilities import PROBABILITIES_BLOB
from corpus.services.blobs import delete_blobs
from corpus.services.imports.automatic_labels import stage_label_plan
from corpus.services.imports.comparison import RecordComparer, RecordComparison
from corpus.services.imports.conflicts import check_conflicts
from corpus.services.imports.probabilities import ProbabilityStager
from corpus.services.topics import get_or_create_import_topics
from rubricator.core.exceptions import UserError
from rubricator.db.bulk import bulk_insert, delete_in_batches
from rubricator.jobs.leases import StepLease

SEGMENT_CHARACTERS = 4_000_000  # per indexing step
# Per write transaction, which blocks assessors' decisions.
BATCH_DOCUMENTS = 1000
BATCH_CHARACTERS = 1_400_000
_TOPIC_BATCH_SIZE = 250

_CONTENT_FIELDS = ("fingerprint", "title", "text", "metadata_json")
_DOCUMENT_FIELDS = (
    "content",
    "key",
    "split",
    "source_labels",
    "source_topics",
    "source_main",
    "labelled",
    "main_topic",
)
_REVISION_FLAGS = ("has_main", "keeps_content", "keeps_labels", "repeats_decisions", "changed_document")
_REVISION_FIELDS = ("imported", "document", "content", "split", "labels", "topics", *_REVISION_FLAGS)
_encode_json = json.JSONEncoder(ensure_ascii=False).encode


class _SourceLabels(NamedTuple):
    """The label state and the column values derived from a record's labels."""

    state: LabelState
    fields: tuple  # values of `_DOCUMENT_FIELDS`, from "source_labels" on


class ImportStager:
    """Computes each batch before its transaction, which only writes. Calls `on_segment_full` with each segment."""

    def __init__(self, imported: Import, lease: StepLease, on_segment_full: Callable[[Blob], None]) -> None:
        self.imported = imported
        self.lease = lease
        self.options = ImportOptions.from_json(imported.options)
        self.summary = ImportSummary()
        self.extra_topic_keys: list[str] = []  # see `RecordComparison.gains_extra_topic`
        self._automatic_plan = LabelPlan({}, {})
        self._probability_stager = ProbabilityStager(imported, lease)
        self._on_segment_full = on_segment_full
        self._segment: Blob | None = None
        self._segment_characters = 0
        self._key_allocator = KeyAllocator()
        self._metadata_columns: dict[str, None] = {}
        self._topic_ids: dict[str, int] = {}  # by name, as the file spells it
        self._get_source_labels = lru_cache(10_000)(self._compute_source_labels)
        self._comparer = RecordComparer(imported.collection, self.options, self._get_topic_ids)

    def stage_records(self, records: Iterable[Record]) -> None:
        keyed_records = ((key, record) for record in records if (key := self._key_allocator.allocate_key(record)))
        for batch in batch_records(keyed_records):
            self._stage_batch(batch)
            if self._segment_characters >= SEGMENT_CHARACTERS:
                self._close_segment()
        if not self._key_allocator:
            raise UserError(_("%s holds no documents.") % self.imported.name)
        self._probability_stager.flush()
        self._close_segment()

    def save_summary(self) -> None:
        self.imported.summary, self.imported.metadata_columns = self.summary.to_json(), list(self._metadata_columns)
        self.imported.topic_ids = sorted(set(self._topic_ids.values()))
        self.imported.save(update_fields=["summary", "metadata_columns", "topic_ids"])
        stage_label_plan(self.imported, self._automatic_plan)

    def _stage_batch(self, records: dict[str, Record]) -> None:
        self.resolve_topic_names(name for record in records.values() for name in record.labels or ())
        for record in records.values():
            if record.metadata:
                self._metadata_columns |= dict.fromkeys(record.metadata)
        marked_records = {key: record for key, record in records.items() if record.automatic_labels}
        comparisons = list(self._comparer.compare_records(records))
        records |= {key: record.drop_automatic_labels() for key, record in marked_records.items()}
        for comparison in comparisons:
            check_conflicts(comparison, self.options)
            self._count_comparison(comparison)
            if comparison.gains_extra_topic:
                self.extra_topic_keys.append(comparison.document.key)
            del records[comparison.document.key]
        revised_contents = [
            self._make_content_row(comparison.record) for comparison in comparisons if comparison.needs_content
        ]
        contents = list(map(self._make_content_row, records.values()))
        main_topic_first = self.options.main_topic_first
        sources = [
            self._get_source_labels(record.labels, main_topic_first or record.has_main_topic)
            for record in records.values()
        ]
        documents = [
            (key, record.split or choose_split_by_hash(content[0]), *source.fields)
            for (key, record), content, source in zip(records.items(), contents, sources, strict=True)
        ]
        if comparisons or documents:
            with self.lease.write_transaction():
                self._write_revisions(comparisons, revised_contents)
                ids = self._write_documents(contents, documents, sources)
            self._stage_probabilities(comparisons, zip(ids, contents, records.values(), strict=True))
        if marked_records:
            self._plan_automatic_labels(marked_records, comparisons)
        self.summary.added += len(documents)
        self.summary.unlabelled += sum(not source.state.labelled for source in sources)
        self.summary.unlabelled -= sum(
            record.labels is None for key, record in records.items() if key in marked_records
        )

    def resolve_topic_names(self, names: Iterable[str]) -> None:
        """Find or create the topics, and count them among those that the import names."""
        for batch in batched(dict.fromkeys(name for name in names if name not in self._topic_ids), _TOPIC_BATCH_SIZE):
            with self.lease.write_transaction():
                ids = get_or_create_import_topics(self.imported, batch)
            self._topic_ids |= {name: ids[make_name_key(name)] for name in batch}

    def _stage_probabilities(
        self, comparisons: list[RecordComparison], new_documents: Iterable[tuple[int, tuple[str, ...], Record]]
    ) -> None:
        """`new_documents` are (id, content row, record). Probabilities never conflict, so they need no option."""
        rows = [(pk, content[0], record) for pk, content, record in new_documents if record.probabilities]
        for comparison in comparisons:
            if (record := comparison.record).probabilities:
                content = comparison.document.content
                fingerprint = content.fingerprint if has_same_text(record, content) else compute_fingerprint(record)
                rows.append((comparison.document.pk, fingerprint, record))
        for pk, fingerprint, record in rows:
            self._probability_stager.add_document(pk, fingerprint, record.probabilities)
        self.summary.with_probabilities += len(rows)

    def _plan_automatic_labels(self, records: dict[str, Record], comparisons: list[RecordComparison]) -> None:
        """Call it once the batch is written. A known document gets automatic labels only with `update_labels`."""
        new_documents = self.imported.documents.filter(collection=self.imported.collection_id, key__in=list(records))
        rows = list(new_documents.values_list("key", "pk", "content"))
        current_names = load_automatic_names([comparison.document.pk for comparison in comparisons])
        for comparison in comparisons:
            document, is_updated = comparison.document, self.options.update_labels or not comparison.is_known
            if is_updated and (record := records.get(document.key)):
                is_repeated = set(record.automatic_labels) <= set(current_names[document.pk])
                is_changed = not comparison.is_known or comparison.has_other_text or comparison.has_other_labels
                if is_changed or not is_repeated:
                    rows.append((document.key, document.pk, comparison.revision.content_id))
        for key, pk, content_id in rows:
            state = LabelState.from_file(self._get_topic_ids(records[key].automatic_labels), False)
            topics = dict.fromkeys(self._comparer.replayer.apply_merges(state).topic_ids, True)
            self._automatic_plan.updates[pk] = LabelUpdate(pk, topics, exclusive=len(records[key].labels or ()) == 1)
            self._automatic_plan.content_ids[pk] = content_id

    def _get_topic_ids(self, labels: tuple[str, ...] | None) -> list[int] | None:
        return None if labels is None else [self._topic_ids[name] for name in labels]

    def _compute_source_labels(self, labels: tuple[str, ...] | None, has_main: bool) -> _SourceLabels:
        topic_ids = self._get_topic_ids(labels)
        state = self._comparer.replayer.apply_merges(LabelState.from_file(topic_ids, has_main))
        return _SourceLabels(
            state, (_encode_list(labels), _encode_list(topic_ids), has_main, state.labelled, state.main_topic_id)
        )

    def _count_comparison(self, comparison: RecordComparison) -> None:
        summary, document, record = self.summary, comparison.document, comparison.record
        summary.overruled += comparison.is_overruled
        summary.withdrawn += document.withdrawn
        if not comparison.is_known:
            summary.added += 1
            summary.unlabelled += record.labels is None
            return
        is_relabelled = comparison.has_other_labels or comparison.has_other_main
        is_metadata_replaced = comparison.has_other_metadata and self.options.replace_text
        summary.relabelled += is_relabelled
        summary.replaced += comparison.has_other_text
        summary.metadata_replaced += is_metadata_replaced
        summary.metadata_ignored += comparison.revision.keeps_content and bool(record.metadata)
        summary.resplit += record.split not in (None, document.split)
        summary.unchanged += not (is_relabelled or comparison.has_other_text or is_metadata_replaced)

    def _make_content_row(self, record: Record) -> tuple[str, ...]:
        self._segment_characters += len(record.title) + len(record.text)
        return (
            compute_fingerprint(record),
            record.title,
            record.text,
            _encode_json(record.metadata) if record.metadata else "{}",
        )

    def _write_revisions(self, comparisons: list[RecordComparison], contents: list[tuple]) -> None:
        content_ids, revisions = iter(self._write_contents(contents)), list[Revision]()
        for comparison in comparisons:
            comparison.revision.imported_id = self.imported.pk
            if comparison.needs_content:
                comparison.revision.content_id = next(content_ids)
            revisions += filter(None, [comparison.source_revision, comparison.revision])
        bulk_insert(Revision(), _REVISION_FIELDS, list(map(_get_revision_row, revisions)))

    def _write_documents(
        self, contents: list[tuple], documents: list[tuple], sources: list[_SourceLabels]
    ) -> Sequence[int]:
        template = Document(collection_id=self.imported.collection_id, imported=self.imported)
        rows = [(pk, *document) for pk, document in zip(self._write_contents(contents), documents, strict=True)]
        ids = bulk_insert(template, _DOCUMENT_FIELDS, rows)
        labels = [
            (pk, topic_id) for pk, source in zip(ids, sources, strict=True) for topic_id in source.state.topic_ids
        ]
        bulk_insert(Label(), ("document", "topic"), labels)
        return ids

    def _write_contents(self, contents: list[tuple]) -> Sequence[int]:
        if contents and self._segment is None:
            self._segment = self.imported.blobs.create(collection_id=self.imported.collection_id, name=SEGMENT_BLOB)
        return bulk_insert(Content(imported=self.imported, segment=self._segment), _CONTENT_FIELDS, contents)

    def _close_segment(self) -> None:
        if self._segment:
            self._on_segment_full(self._segment)
        self._segment, self._segment_characters = None, 0


def discard_staged_rows(imported: Import, lease: StepLease) -> None:
    """Delete everything that a pending import has written, except its uploaded files."""
    for rows in (imported.revisions, imported.documents, imported.contents):
        delete_in_batches(rows.all(), lease.write_transaction)
    with lease.write_transaction():
        delete_blobs(imported.blobs.filter(name__in=[SEGMENT_BLOB, INDEX_BLOB, PROBABILITIES_BLOB]))
        imported.topics.filter(hidden=True).delete()


def batch_records(records: Iterable[tuple[str, Record]]) -> Iterator[dict[str, Record]]:
    """Group (key, record) pairs into batches bounded by `BATCH_DOCUMENTS` and `BATCH_CHARACTERS`."""
    batch, character_count = {}, 0
    for key, record in records:
        batch[key] = record
        character_count += len(record.text)
        if len(batch) == BATCH_DOCUMENTS or character_count >= BATCH_CHARACTERS:
            yield batch
            batch, character_count = {}, 0
    yield batch


def _get_revision_row(revision: Revision) -> tuple:
    """Return the values of `_REVISION_FIELDS`."""
    ids = revision.imported_id, revision.document_id, revision.content_id
    flags = (getattr(revision, name) for name in _REVISION_FLAGS)
    return *ids, revision.split, _encode_list(revision.labels), _encode_list(revision.topics), *flags


def _encode_list(values: Sequence | None) -> str | None:
    return None if values is None else _encode_json(values)
