import io

import pytest
from django.apps import apps
from django.urls import reverse

from corpus.models import Document, Topic
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.collections import find_collection_by_name
from corpus.selectors.log_follower import get_last_action_id
from corpus.selectors.snapshots import get_document_set
from corpus.services.collections import create_collection, delete_collection
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import restore_import, set_document_withdrawn, withdraw_import
from review.reports.comparison import compare_with_baseline
from review.reports.source_labels import replay_source_labels
from review.selectors.exports import stream_export
from tests.support.client import read_form
from tests.support.factories import (
    NEWS,
    get_document,
    get_label_names,
    get_topic,
    get_verified,
    import_file,
    import_rows,
    run_queued_steps,
    train_collection,
)

EXTRA_ROWS = [{"id": "new", "text": "Rain", "labels": ["Weather"]}]


def test_a_withdrawn_document_is_excluded_and_is_restored_with_its_decisions(collection, assessor):
    missing = get_document(collection, "missing")
    record_decisions(collection, assessor, [LabelUpdate(missing.pk, {get_topic(collection, "Grain").pk: True})])
    set_document_withdrawn(missing, True)
    collection.refresh_from_db()
    assert get_document_set(collection).find_row(missing.pk) is None
    assert len(get_document_set(collection).index) == len(NEWS) - 1
    set_document_withdrawn(missing, False)
    assert Document.objects.in_use(collection).count() == len(NEWS)
    assert get_label_names(collection, "missing") == ["Grain"]


def test_withdrawing_an_import_reverts_its_documents_topics_labels_and_texts(collection):
    changed = NEWS[0] | {"text": "Rye", "labels": ["Ships"]}
    imported = import_rows(collection, [*EXTRA_ROWS, changed], update_labels=True, replace_text=True)

    def get_state():
        counts = Document.objects.in_use(collection).count(), Topic.objects.in_use(collection).count()
        return *counts, get_label_names(collection, "grain-0"), get_document(collection, "grain-0").content.text

    withdraw_import(imported)
    assert get_state() == (len(NEWS), 3, ["Grain"], NEWS[0]["text"])
    restore_import(imported)
    assert get_state() == (len(NEWS) + 1, 4, ["Ships"], "Rye")


def test_a_corrected_file_may_reuse_a_withdrawn_imports_ids(collection):
    first_import = import_rows(collection, EXTRA_ROWS)
    withdraw_import(first_import)
    import_rows(collection, [EXTRA_ROWS[0] | {"text": "Snow"}])
    assert (get_document(collection, "new").content.text, get_label_names(collection, "new")) == ("Snow", ["Weather"])
    restore_import(first_import)
    assert get_document(collection, "new").content.text == "Snow"


def test_deleting_a_collection_frees_its_name_and_removes_every_row(trained, assessor):
    undo_action(
        record_decisions(
            trained, assessor, [LabelUpdate(get_document(trained, "missing").pk, no_topic=True)], run_id=1
        ),
        assessor,
    )
    import_rows(trained, [NEWS[0] | {"text": "Rye", "labels": ["Ships"]}], update_labels=True, replace_text=True)
    merge_topics(get_topic(trained, "Ships"), get_topic(trained, "Money"), assessor)
    train_collection(trained)
    delete_collection(trained)
    assert find_collection_by_name("News") is None
    run_queued_steps()
    project_models = [
        model for model in apps.get_models() if model._meta.app_label in ("corpus", "formulas", "classify", "review")
    ]
    assert [model for model in project_models if model.objects.exists()] == []
    assert create_collection("news")


def make_row(text="Rain", label="a", key="new", **fields):
    return {"id": key, "text": text, "labels": [label], **fields}


def record_decision(collection, user, key, **topics):
    update = LabelUpdate(
        get_document(collection, key).pk, {get_topic(collection, name).pk: present for name, present in topics.items()}
    )
    return record_decisions(collection, user, [update])


def test_corrections_and_withdrawals_persist_after_a_reimport(collection, assessor):
    rows = [make_row(), make_row("Snow", key="gone")]
    first = import_rows(collection, rows)
    record_decision(collection, assessor, "new", a=False, Grain=True)
    set_document_withdrawn(get_document(collection, "gone"), True)
    withdraw_import(first)
    assert import_rows(collection, rows).summary.items() >= {"added": 2, "overruled": 1, "withdrawn": 1}.items()
    assert (get_label_names(collection, "new"), get_document(collection, "gone").withdrawn) == (["Grain"], True)


def test_a_document_remains_while_any_import_in_use_contains_it(empty, admin, signed_in):
    january = import_rows(empty, [make_row(), make_row(key="only")])
    import_rows(empty, [make_row(), make_row(key="february")])
    client = signed_in(admin)
    page = client.get(reverse("import-withdraw", args=[empty.pk, january.pk]))
    assert page.context["counts"] == (1, 1)
    client.post(*read_form(page, "button.danger"))
    assert sorted(Document.objects.in_use(empty).values_list("key", flat=True)) == ["february", "new"]
    assert [topic.name for topic in Topic.objects.in_use(empty)] == ["a"]


def test_a_withdrawal_is_rejected_if_its_count_may_have_changed(empty, admin, signed_in):
    january, cumulative = (import_rows(empty, [make_row()]) for _ in range(2))
    client = signed_in(admin)
    page = client.get(reverse("import-withdraw", args=[empty.pk, january.pk]))
    assert "No document will go" in page.text
    withdraw_import(cumulative)
    assert client.post(*read_form(page, "button.danger")).status_code == 409
    assert Document.objects.in_use(empty).exists()


def test_texts_and_labels_come_from_the_last_import_in_use(empty):
    rows = [make_row(f"v{number}", label) for number, label in enumerate("abc", 1)]
    _, second, third = (import_rows(empty, [row], replace_text=True, update_labels=True) for row in rows)
    for change, imported, expected in [
        (withdraw_import, second, ("v3", ["c"])),
        (restore_import, second, ("v3", ["c"])),
        (withdraw_import, second, ("v3", ["c"])),
        (withdraw_import, third, ("v1", ["a"])),
        (restore_import, second, ("v2", ["b"])),
    ]:
        change(imported)
        assert (get_document(empty, "new").content.text, get_label_names(empty, "new")) == expected


def test_imports_are_ordered_by_publication_not_by_upload(empty):
    pending_import = upload_files(empty, None, [("late.csv", io.BytesIO(b"id,text\nnew,v2\n"))])
    import_rows(empty, [make_row("v1")])
    start_import(pending_import, ImportOptions(replace_text=True))
    run_queued_steps()
    assert get_document(empty, "new").content.text == "v2"


@pytest.mark.parametrize("update_labels", [False, True])
def test_an_unchanged_file_does_not_restore_a_removed_label_after_a_merge(collection, assessor, update_labels):
    record_decision(collection, assessor, "spurious", Grain=False)
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Grain"), None)
    assert import_rows(collection, NEWS, update_labels=update_labels).summary["unchanged"] == len(NEWS)
    assert (get_label_names(collection, "spurious"), get_verified(collection, "spurious")) == (
        ["Money"],
        {"Grain": False},
    )


def test_metadata_is_replaced_only_on_request_and_keeps_verifications(empty, assessor):
    import_rows(empty, [make_row(region="north")])
    record_decision(empty, assessor, "new", a=True)
    assert import_rows(empty, [make_row(region="south")]).summary["metadata_kept"] == 1
    assert get_document(empty, "new").content.metadata == {"region": "north"}
    assert import_rows(empty, [make_row(region="south")], replace_text=True).summary["metadata_replaced"] == 1
    assert (get_document(empty, "new").content.metadata, get_verified(empty, "new")) == (
        {"region": "south"},
        {"a": True},
    )


def test_a_replaced_text_keeps_corrections_but_no_verification(collection, assessor):
    import_rows(collection, [make_row()])
    record_decision(collection, assessor, "new", a=True, Grain=True)
    replacement = import_rows(collection, [make_row("Snow", "b")], replace_text=True, update_labels=True)
    assert (get_label_names(collection, "new"), get_verified(collection, "new")) == (["b", "Grain"], {})
    withdraw_import(replacement)
    assert get_verified(collection, "new") == {"a": True, "Grain": True}


def test_a_file_does_not_override_a_no_topic_decision(empty, assessor):
    import_rows(empty, [{"id": "new", "text": "Rain"}])
    action = record_decisions(empty, assessor, [LabelUpdate(get_document(empty, "new").pk, no_topic=True)])
    assert import_rows(empty, [make_row()], update_labels=True).summary["overruled"] == 1
    assert get_label_names(empty, "new") == []
    undo_action(action, assessor)
    assert get_label_names(empty, "new") == ["a"]


@pytest.mark.parametrize("update_labels", [False, True])
def test_exported_and_reimported_corrections_remain_attributed_to_users(collection, assessor, update_labels):
    action = record_decision(collection, assessor, "spurious", Grain=False)
    import_file(
        collection, "export.csv", b"".join(stream_export(collection, "current", "csv")), update_labels=update_labels
    )
    assert compare_with_baseline(collection).counts.corrected_document_count == 1
    undo_action(action, assessor)
    assert get_label_names(collection, "spurious") == (["Money"] if update_labels else ["Money", "Grain"])


def test_source_labels_can_be_replayed_as_of_any_action(empty):
    import_rows(empty, [make_row()])
    checkpoints = [get_last_action_id(empty)]
    update = import_rows(empty, [make_row(label="b")], update_labels=True)
    for change in (withdraw_import, restore_import):
        checkpoints.append(get_last_action_id(empty))
        change(update)
    pk = get_document(empty, "new").pk
    expected = [[get_topic(empty, name).pk] for name in "abab"]
    assert [replay_source_labels(empty, [pk], until)[pk].topic_ids for until in [*checkpoints, None]] == expected
