"""Random imports, withdrawals, merges, decisions, automatic labels and undos, compared with `reference_collection`."""

from unittest.mock import patch

import pytest
from django.contrib.auth.models import User
from django.db import transaction
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from corpus.models import Document, Topic
from corpus.selectors.change_feed import START_CURSOR, find_change_batch
from corpus.selectors.exports import iter_change_rows
from corpus.selectors.imports import count_withdrawal
from corpus.selectors.labels import get_current_labels
from corpus.services import recomputation
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.collections import create_collection
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import restore_import, set_document_withdrawn, withdraw_import
from rubricator.core.exceptions import UserError
from tests.corpus import reference_collection as reference
from tests.support.factories import import_rows, run_queued_steps

KEYS, TOPICS = st.sampled_from("123"), st.sampled_from("abcd")
LABELS = st.none() | st.frozensets(TOPICS, max_size=2) | st.frozensets(TOPICS, min_size=1, max_size=1)
ROWS = st.dictionaries(
    KEYS, st.tuples(st.sampled_from(["one", "two", "three"]), st.sampled_from("xy"), LABELS), min_size=1
)
INDEX = st.integers(0, 11)
DECISIONS = st.tuples(INDEX, st.none() | INDEX, st.booleans())


def select_item(items, index):
    return items[index % len(items)]


class CollectionMachine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.savepoint = transaction.savepoint_create()
        self.collection, self.user = create_collection("Machine"), User.objects.create(username="ada")
        self.model = reference.ReferenceCollection()
        self.rows = {}  # the Import or Action row of each import or event in the model
        self.cursor, self.mirror = START_CURSOR, {}  # the CMS that sends the files: (labels, automatic ones) by key

    def teardown(self):
        transaction.savepoint_rollback(self.savepoint)

    def list_topics(self):
        return list(Topic.objects.in_use(self.collection).order_by("name"))

    def list_undoable(self, kind):
        return [event for event in self.model.log if isinstance(event, kind) and not event.undone]

    def finish_jobs(self, decision):
        """`decision` is made after the change has committed, but before its documents are recomputed."""
        if decision:
            self.record_decision(decision)
        self.fetch_changes()
        run_queued_steps()

    @initialize(rows=ROWS)
    def import_first_file(self, rows):
        self.import_file(rows, False, False)

    @rule(rows=ROWS, replace_text=st.booleans(), update_labels=st.booleans())
    def import_file(self, rows, replace_text, update_labels):
        options = {"replace_text": replace_text, "update_labels": update_labels}
        records = [
            {"id": key, "text": text, "url": note, "labels": None if labels is None else sorted(labels)}
            for key, (text, note, labels) in rows.items()
        ]
        imported = import_rows(self.collection, records, **options)
        expected = self.model.add_import({key: reference.Row(*row) for key, row in rows.items()}, **options)
        assert imported.job.state == ("done" if expected else "failed"), imported.job.error
        self.rows[expected] = imported
        for key, (_text, _note, labels) in rows.items() if expected else ():
            old_labels, automatic_labels = self.mirror.get(key, (None, set()))
            labels = old_labels if labels is None else set(labels)
            self.mirror[key] = labels, automatic_labels & (labels or set())

    @rule(rows=ROWS)
    def replace_and_update(self, rows):
        self.import_file(rows, True, True)

    @precondition(lambda self: self.model.list_keys_in_use())
    @rule(note=st.sampled_from("xy"), with_corrections=st.booleans(), update_labels=st.booleans())
    def import_cumulative_file(self, note, with_corrections, update_labels):
        """Import the same texts, with the file labels or the current ones. This is never rejected."""
        rows = {}
        for key in sorted(self.model.list_keys_in_use()):
            labels = self.model.get_labels(key)[0] if with_corrections else self.model.get_file_labels(key)
            rows[key] = self.model.get_content(key)[0], note, None if labels is None else frozenset(labels)
        import_count = len(self.model.imports)
        self.import_file(rows, False, update_labels)
        assert len(self.model.imports) == import_count + 1

    @rule(index=INDEX, decision=st.none() | DECISIONS)
    def withdraw_or_restore_import(self, index, decision):
        expected, key_count = select_item(self.model.imports, index), len(self.model.list_keys_in_use())
        imported, expected.in_use = self.rows[expected], not expected.in_use
        if expected.in_use:
            restore_import(imported)
        else:
            assert count_withdrawal(imported).removed == key_count - len(self.model.list_keys_in_use())
            withdraw_import(imported)
        self.finish_jobs(decision)

    @rule(key=KEYS)
    def withdraw_or_restore_document(self, key):
        for document in Document.objects.published(self.collection).filter(key=key):
            self.model.withdrawn_keys ^= {key}
            set_document_withdrawn(document, key in self.model.withdrawn_keys)

    @rule(indices=st.tuples(INDEX, INDEX), decision=st.none() | DECISIONS)
    def merge_two_topics(self, indices, decision):
        if len(topics := self.list_topics()) > 1:
            merged = select_item(topics, indices[0])
            into = select_item([topic for topic in topics if topic != merged], indices[1])
            self.model.log.append(event := reference.Merge(merged.name, into.name))
            self.rows[event] = merge_topics(merged, into, self.user)
            self.finish_jobs(decision)

    @rule(decision=DECISIONS)
    def record_decision(self, decision):
        document_index, topic_index, present = decision
        documents, topics = list(Document.objects.in_use(self.collection).order_by("key")), self.list_topics()
        if not documents or not topics:
            return
        document = select_item(documents, document_index)
        if topic_index is None:
            update = LabelUpdate(document.pk, version=document.version, no_topic=True)
            name, is_change = None, not document.labelled
        else:
            topic = select_item(topics, topic_index)
            update = LabelUpdate(document.pk, {topic.pk: present}, document.version)
            name, is_change = topic.name, present != (topic in document.topics)
        members = self.model.list_members(name)
        self.model.log.append(
            event := reference.Decision(document.key, name, present, document.content.text, is_change, members)
        )
        self.rows[event] = record_decisions(self.collection, self.user, [update])

    @rule(
        keys=st.sets(KEYS, min_size=1),
        cells=st.dictionaries(INDEX, st.sampled_from([True, True, False]), min_size=1, max_size=2),
        exclusive=st.booleans(),
        decision=st.none() | DECISIONS,
    )
    def label_automatically(self, keys, cells, exclusive, decision):
        if not (topics := self.list_topics()):
            return
        cells = {select_item(topics, index): present for index, present in cells.items()}
        names, ids = ({getattr(topic, name): present for topic, present in cells.items()} for name in ("name", "pk"))
        documents = Document.objects.filter(collection=self.collection, key__in=keys)
        updates = [LabelUpdate(document.pk, ids, exclusive=exclusive) for document in documents]

        def plan_updates(keys):
            planned = {key: self.model.plan_automatic_update(key, names, exclusive) for key in keys}
            return {key: update for key, update in planned.items() if update}

        if not (planned := plan_updates(keys & self.model.list_keys_in_use())):
            with pytest.raises(UserError, match="None of these documents would change"):
                apply_automatic_labels(self.collection, self.user, updates)
            return
        event = reference.AutomaticAction({topic.name: self.model.list_members(topic.name) for topic in topics})
        self.model.log.append(event)
        self.rows[event] = apply_automatic_labels(self.collection, self.user, updates)
        if len(planned) == 1:
            event.updates = planned
        self.finish_jobs(decision)
        event.updates = event.updates or plan_updates(planned)  # the job has seen `decision`

    @precondition(lambda self: self.list_undoable(reference.AutomaticAction))
    @rule(index=INDEX, decision=st.none() | DECISIONS)
    def undo_automatic_labels(self, index, decision):
        self.undo_event(select_item(self.list_undoable(reference.AutomaticAction), index), decision)

    @precondition(lambda self: self.list_undoable(reference.Decision))
    @rule(index=INDEX)
    def undo_decision(self, index):
        self.undo_event(select_item(self.list_undoable(reference.Decision), index), None)

    @precondition(lambda self: self.list_undoable(reference.Merge))
    @rule(index=INDEX, decision=st.none() | DECISIONS)
    def undo_merge(self, index, decision):
        self.undo_event(select_item(self.list_undoable(reference.Merge), index), decision)

    def undo_event(self, event, decision):
        event.undone = True
        undo_action(self.rows[event], self.user)
        self.finish_jobs(decision)

    def fetch_changes(self):
        changes = find_change_batch(self.collection, self.cursor)
        for row in iter_change_rows(self.collection, changes.document_ids):
            labels = None if row["new"] is None else set(row["new"])
            self.mirror[row["id"]] = labels, set(row["automatic"]) & (labels or set())
        self.cursor = changes.next_cursor

    @invariant()
    def check_change_feed(self):
        self.fetch_changes()
        for key in self.model.list_keys_in_use():
            state = self.model.get_state(key)
            expected = self.model.get_labels(key)[0], state.labels - state.manual_labels
            assert self.mirror[key] == expected

    @invariant()
    def check_documents(self):
        self.collection.refresh_from_db()
        documents = list(
            Document.objects.in_use(self.collection).with_text_and_labels().prefetch_related("verifications")
        )
        assert sorted(document.key for document in documents) == sorted(self.model.list_keys_in_use())
        names = {topic.pk: topic.name for topic in self.list_topics()}
        label_pairs, automatic_cells, cached = set(), set(), get_current_labels(self.collection)
        for document in documents:
            key, content = document.key, document.content
            assert (content.text, content.metadata["url"]) == self.model.get_content(key)
            labels = {names[topic.pk] for topic in document.topics} if document.labelled else None
            verified = {row.topic.name: row.present for row in document.verifications.all()}
            assert (labels, verified) == self.model.get_labels(key)
            assert all(present == (name in (labels or ())) for name, present in verified.items())
            state = self.model.get_state(key)
            assert {names[pk] for pk in document.automatic_topic_ids} == state.labels - state.manual_labels
            assert cached.has_manual_labels[cached.document_set.find_row(document.pk)] == state.is_manually_labelled
            automatic_cells |= {(document.pk, name) for name in state.labels ^ state.manual_labels}
            source_labels = None if document.source_labels is None else set(document.source_labels)
            assert source_labels == self.model.list_rows(key)[0].labels
            label_pairs |= {(document.pk, topic.pk) for topic in document.topics}

        cells = zip(
            cached.automatic_cells.document_ids.tolist(), cached.automatic_cells.topic_ids.tolist(), strict=True
        )
        all_names = dict(Topic.objects.filter(collection=self.collection).values_list("pk", "name"))
        assert {(pk, all_names[topic_id]) for pk, topic_id in cells} == automatic_cells
        assert (
            set(zip(cached.labels.document_ids.tolist(), cached.labels.topic_ids.tolist(), strict=True)) == label_pairs
        )
        assert sorted(cached.document_set.content_ids.tolist()) == sorted(document.content_id for document in documents)


def test_any_sequence_of_operations_matches_the_reference_model(db):
    options = settings(
        max_examples=20,
        stateful_step_count=20,
        derandomize=True,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    # A change of one document is applied synchronously, and a larger one by a job.
    with patch.object(recomputation, "BATCH_DOCUMENTS", 1):
        run_state_machine_as_test(CollectionMachine, settings=options)
