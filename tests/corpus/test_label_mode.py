"""Enforcement of `LabelMode.SINGLE` when the mode, the imports in use or the documents in use change."""

import pytest

from corpus.models import Document
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.label_modes import set_label_mode
from corpus.services.withdrawal import restore_import, set_document_withdrawn, withdraw_import
from rubricator.core.exceptions import UserError
from tests.support.factories import get_document, get_label_names, get_topic, import_rows

CORRECTION = {"id": "spurious", "text": "The bank gave a loan.", "labels": ["Money"]}
MESSAGE = "1 document has several: spurious"


def test_import_with_several_topics_is_rejected_and_names_the_documents(empty):
    rows = [{"id": "a", "text": "One", "labels": ["A", "B"]}, {"text": "Two", "labels": ["A", "C"]}]
    imported = import_rows(empty, rows, label_mode="single")
    assert "2 documents have several: a, rows.jsonl, line 2" in imported.job.error
    assert (empty.label_mode, Document.objects.count()) == ("auto", 0)


def test_mode_persists_until_an_import_changes_it(empty):
    import_rows(empty, [{"text": "One", "labels": ["A"]}, {"text": "Two", "labels": []}], label_mode="single")
    rows = [{"id": "a", "text": "Three", "labels": ["A", "B"]}]
    assert import_rows(empty, rows).job.state == "failed"
    assert import_rows(empty, rows, label_mode="multi").job.state == "done"
    assert empty.label_mode == "multi"


def test_switch_is_rejected_unless_the_import_corrects_the_documents(collection):
    with pytest.raises(UserError, match=MESSAGE):
        set_label_mode(collection, "single")
    assert MESSAGE in import_rows(collection, [{"text": "New", "labels": ["Money"]}], label_mode="single").job.error
    correction = import_rows(collection, [CORRECTION], label_mode="single", update_labels=True)
    assert (collection.label_mode, get_label_names(collection, "spurious")) == ("single", ["Money"])
    with pytest.raises(UserError, match=MESSAGE):
        withdraw_import(correction)


def test_withdrawn_documents_cannot_return_with_several_topics(collection):
    document, imported = get_document(collection, "spurious"), collection.imports.get()
    set_document_withdrawn(document, True)
    set_label_mode(collection, "single")
    with pytest.raises(UserError, match=MESSAGE):
        set_document_withdrawn(document, False)

    withdraw_import(imported)
    restore_import(imported)  # the document is still withdrawn
    withdraw_import(imported)
    Document.objects.filter(pk=document.pk).update(withdrawn=False)
    with pytest.raises(UserError, match=MESSAGE):
        restore_import(imported)


def test_file_cannot_add_a_topic_to_the_one_that_a_user_chose(empty, assessor):
    import_rows(empty, [{"id": "a", "text": "One"}, {"id": "b", "text": "Two", "labels": ["A"]}])
    record_decisions(empty, assessor, [LabelUpdate(get_document(empty, "a").pk, {get_topic(empty, "A").pk: True})])
    set_label_mode(empty, "single")
    imported = import_rows(empty, [{"id": "a", "text": "One", "labels": ["B"]}], update_labels=True)
    assert "1 document has several: a" in imported.job.error
