"""Comparison of imported records with existing documents of the same keys, shared by the preview and staging."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import batched
from typing import Any

from corpus.fingerprints import choose_split_by_hash, compute_fingerprint, has_same_text, make_text_key
from corpus.formats.record import Record
from corpus.label_state import LabelState
from corpus.models import Action, Collection, Document, Import, Revision
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.history import DocumentHistory, LogReplayer, make_source_revision, override_labels
from corpus.selectors.topic_tree import get_topic_tree
from rubricator.db.bulk import BATCH_SIZE

type TopicLookup = Callable[[tuple[str, ...] | None], list[int] | None]


@dataclass
class RecordComparison:
    record: Record
    document: Document
    revision: Revision  # unsaved, with no import; it has the document's content unless `needs_content`
    source_revision: Revision | None  # unsaved; set if the document has no revisions yet
    is_known: bool  # False if only withdrawn imports contain the document, so no conflict is possible
    needs_content: bool
    has_other_text: bool = False
    has_other_metadata: bool = False  # and the same text
    has_other_labels: bool = False  # its labels would change the current ones
    has_other_main: bool = False
    is_overruled: bool = False  # a user's decision overrides its labels
    gains_extra_topic: bool = False  # the record has one topic, but users' decisions leave the document with several


class RecordComparer:
    def __init__(self, collection: Collection, options: ImportOptions, get_topic_ids: TopicLookup) -> None:
        self._options, self._get_topic_ids = options, get_topic_ids
        self._import_states = dict(collection.imports.exclude(state=Import.State.PENDING).values_list("pk", "state"))
        self._documents = Document.objects.filter(collection=collection).select_related("content")
        self._tree = get_topic_tree(collection)
        self.replayer = LogReplayer(collection)

    def compare_records(self, records: Mapping[str, Record]) -> Iterator[RecordComparison]:
        """Yield a comparison for each key of `records` that has a document in the collection."""
        for keys in batched(list(records) if self._import_states else (), BATCH_SIZE):
            documents = [
                document
                for document in self._documents.filter(key__in=keys)
                if document.imported_id in self._import_states
            ]
            histories = self.replayer.load_histories(documents) if documents else {}
            for document in documents:
                yield self._compare_record(records[document.key], document, histories[document.pk])

    def _compare_record(self, record: Record, document: Document, history: DocumentHistory) -> RecordComparison:
        has_automatic_labels, record = bool(record.automatic_labels), record.drop_automatic_labels()
        content, is_known = document.content, self._import_states[document.imported_id] == Import.State.PUBLISHED
        is_same_text = has_same_text(record, content)
        is_same_content = is_same_text and _normalize_metadata(record.metadata) == _normalize_metadata(content.metadata)
        fingerprint = content.fingerprint if is_same_text else compute_fingerprint(record)
        revision = Revision(
            document_id=document.pk,
            content_id=content.pk,
            split=record.split or choose_split_by_hash(fingerprint),
            labels=None if record.labels is None else list(record.labels),
            topics=self._get_topic_ids(record.labels),
            has_main=self._options.main_topic_first or record.has_main_topic,
        )
        source_revision = None if history.has_stored_revisions else make_source_revision(document)
        comparison = RecordComparison(record, document, revision, source_revision, is_known, not is_same_content)
        if is_known:
            comparison.has_other_text = not is_same_text
            comparison.has_other_metadata = is_same_text and not is_same_content
            revision.keeps_content = comparison.has_other_metadata and not self._options.replace_text
        revision.changed_document = not is_known or (comparison.needs_content and not revision.keeps_content)
        if revision.topics is None:
            return comparison
        if has_automatic_labels and is_known and is_same_text and self._repeats_automatic_change(revision, history):
            revision.keeps_labels = True
        else:
            self._compare_labels(comparison, history, fingerprint)
        return comparison

    def _repeats_automatic_change(self, revision: Revision, history: DocumentHistory) -> bool:
        """Return whether `revision` has exactly the current manual labels of a document with automatic changes.

        Such an export omits what was removed automatically. If it replaced the file labels, no undo could restore that.
        """
        state, file_state = self.replayer.replay_history(history), history.get_file_labels()
        new_file_state = override_labels(file_state, revision)
        merged_state = self.replayer.apply_merges(new_file_state)
        return (
            bool(state.automation)
            and new_file_state != file_state
            and set(merged_state.topic_ids) == set(state.topic_ids) - state.automatic_ids
            and merged_state.main_topic_id in (None, state.main_topic_id)
        )

    def _compare_labels(self, comparison: RecordComparison, history: DocumentHistory, fingerprint: str) -> None:
        revision, update_labels = comparison.revision, self._options.update_labels
        old_file_state = history.get_file_labels() if comparison.is_known else LabelState(labelled=False)
        new_file_state = override_labels(old_file_state, revision)
        if (
            old_file_state.main_topic_id not in (None, new_file_state.main_topic_id)
            and new_file_state.has_same_topics(old_file_state)
            and not update_labels
        ):
            # Changing only the main topic requires `update_labels`, but is not a conflict.
            revision.has_main, new_file_state = False, old_file_state
        if new_file_state == old_file_state:
            # It may repeat an earlier revision that has `repeats_decisions`.
            revision.repeats_decisions = new_file_state != history.get_file_labels(skip_repeated_decisions=True)
            if not history.decisions:
                return
        text_key = make_text_key(fingerprint, comparison.record.title)
        old_state, new_state = (
            self.replayer.replay_history(history, state, text_key) for state in (old_file_state, new_file_state)
        )
        decided_state = new_state
        if new_state.automation:
            decisions = [decision for decision in history.decisions if decision.action.kind != Action.Kind.AUTOMATIC]
            decided_state = self.replayer.replay_history(
                replace(history, decisions=decisions), new_file_state, text_key
            )
        comparison.is_overruled = not decided_state.has_same_topics(self.replayer.apply_merges(new_file_state))
        comparison.gains_extra_topic = (
            self._tree.count_most_specific(new_state.topic_ids)
            > 1
            >= self._tree.count_most_specific(revision.topics or ())
        )
        if new_file_state == old_file_state or not comparison.is_known:
            return
        comparison.has_other_labels = not new_state.has_same_topics(old_state)
        comparison.has_other_main = new_state.main_topic_id != old_state.main_topic_id
        if not (comparison.has_other_labels or comparison.has_other_main):
            revision.keeps_labels = not update_labels
            revision.repeats_decisions = bool(history.decisions) and not comparison.is_overruled
        revision.changed_document |= not revision.keeps_labels


def _normalize_metadata(metadata: Mapping[str, Any]) -> dict[str, str]:
    """Convert values to strings and drop empty ones, since tables have neither types nor missing cells."""
    return {name: str(value) for name, value in metadata.items() if value not in (None, "", [])}
