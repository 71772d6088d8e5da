"""Automatic labels, predictions, comments and the cursor in exports."""

import json
from unittest.mock import patch

import pytest
from django.urls import reverse

from corpus.models import Action, Verification
from corpus.selectors.change_feed import find_change_batch
from corpus.services import recomputation
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.collections import create_collection
from corpus.services.decisions import record_decisions, undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import edit_topic
from corpus.services.withdrawal import restore_import, withdraw_import
from review.models import ReviewEvent
from review.selectors.exports import stream_export
from rubricator.accounts.services import create_token
from rubricator.core.exceptions import UserError
from tests.review.test_exports import export_rows
from tests.support.automatic_labels import build_update, get_automatic_names, label_automatically
from tests.support.factories import (
    NEWS,
    get_document,
    get_label_names,
    get_topic,
    import_file,
    import_rows,
    run_queued_steps,
    train_collection,
)


@pytest.fixture
def automatic_action(collection, editor):
    import_rows(collection, [{"id": "new", "text": "The vessel and the tanker and the crew."}])
    return label_automatically(collection, editor, ["grain-0", "new"], Ships=True)


def export_file(collection, file_format):
    return b"".join(stream_export(collection, "current", file_format))


class TestRoundTrip:
    @pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx", "doccano", "label-studio"])
    def test_automatic_labels_stay_automatic_in_another_collection(self, collection, automatic_action, file_format):
        copy = create_collection("Copy")
        assert import_file(copy, "export", export_file(collection, file_format)).job.error == ""
        rows = export_rows(copy)
        assert rows == export_rows(collection)
        assert {row["id"]: (row["labels"], row["automatic_labels"]) for row in rows if "automatic_labels" in row} == {
            "grain-0": (["Grain", "Ships"], ["Ships"]),
            "new": (["Ships"], ["Ships"]),
        }
        assert export_rows(copy, "source") == export_rows(collection, "source")
        assert not Verification.objects.exists()

    @pytest.mark.parametrize("update_labels", [False, True])
    def test_they_can_still_be_undone_in_the_same_collection(self, collection, automatic_action, update_labels):
        imported = import_file(collection, "export.csv", export_file(collection, "csv"), update_labels=update_labels)
        assert (imported.summary["unchanged"], imported.summary["overruled"]) == (63, 0)
        assert collection.actions.filter(kind=Action.Kind.AUTOMATIC).count() == 1
        undo_action(automatic_action, None)
        assert export_rows(collection) == export_rows(collection, "source")

    @pytest.mark.parametrize("update_labels", [False, True])
    def test_an_undo_restores_a_removed_label_after_the_import_of_an_export(self, collection, editor, update_labels):
        action = label_automatically(collection, editor, ["spurious"], Ships=True, Grain=False)
        imported = import_file(collection, "export.csv", export_file(collection, "csv"), update_labels=update_labels)
        assert (imported.summary["unchanged"], get_automatic_names(collection, "spurious")) == (62, ["Ships"])
        undo_action(action, editor)
        assert get_label_names(collection, "spurious") == ["Money", "Grain"]

    def test_a_file_that_adds_a_label_keeps_the_marked_one(self, collection, automatic_action):
        import_rows(collection, [export_rows(collection)[-1] | {"labels": ["Ships", "Money"]}], update_labels=True)
        assert get_label_names(collection, "new") == ["Money", "Ships"]
        assert get_automatic_names(collection, "new") == ["Ships"]

    def test_a_files_automatic_labels_follow_its_withdrawal(self, collection):
        row = export_rows(collection)[0] | {"labels": ["Grain", "Rain"], "automatic_labels": ["Rain"]}
        imported = import_rows(collection, [row], update_labels=True)
        for change_import, expected in ((withdraw_import, []), (restore_import, ["Rain"])):
            change_import(imported)
            assert get_automatic_names(collection, "grain-0") == expected

    def test_fasttext_omits_them(self, collection, automatic_action):
        assert export_file(collection, "fasttext").count(b"__label__Ships") == 20


def test_the_changes_mark_automatic_additions_and_removals(collection, editor, assessor):
    label_automatically(collection, editor, ["grain-0", "grain-1"], Ships=True, exclusive=True)
    record_decisions(collection, assessor, [build_update(collection, "grain-1", Ships=True, exclusive=True)])
    assert [(row["automatic"], row["how"], row["who"]) for row in export_rows(collection, "changes")] == [
        (["Ships", "Grain"], ["automatic"], ["editor"]),
        ([], ["review"], ["assessor"]),
    ]


def test_predictions_and_suspects_mark_automatic_labels(collection, automatic_action):
    train_collection(collection)
    [row] = export_rows(collection, "predictions")
    best = row["predictions"][0]
    assert (row["id"], best["topic"], best["automatic"]) == ("new", "Ships", True)
    assert 0.5 < best["probability"] <= 1
    assert b'"new","","Ships",0.' in b"".join(stream_export(collection, "predictions", "csv"))
    suspects = {row["id"]: row["automatic_labels"] for row in export_rows(collection, "suspects")}
    assert (suspects["grain-0"], suspects["missing"]) == (["Ships"], [])


def test_comments_are_exported(collection, assessor):
    record_decisions(
        collection, assessor, [build_update(collection, "grain-0", Grain=False, Ships=True)], comment="Port"
    )
    undo_action(
        record_decisions(collection, assessor, [build_update(collection, "grain-1", Grain=True)], comment="=1"), None
    )
    ReviewEvent.objects.create(
        collection=collection, document=get_document(collection, "missing"), user=assessor, comment="Hm"
    )
    assert {
        (row["id"], row["comment"], row["who"], row["how"], row["undone"])
        for row in export_rows(collection, "comments")
    } == {
        ("grain-0", "Port", "assessor", "review", False),
        ("grain-1", "=1", "assessor", "review", True),
        ("missing", "Hm", "assessor", "skip", False),
    }
    assert [row["comments"] for row in export_rows(collection, "changes")] == [["Port"]]


class TestCursor:
    @pytest.fixture
    def fetch_changes(self, collection):
        cursor = "0"

        def fetch_changes():
            nonlocal cursor
            changes = find_change_batch(collection, cursor)
            cursor, lines = changes.next_cursor, b"".join(stream_export(collection, "changes", "jsonl", changes))
            return {row["id"]: row["new"] for row in map(json.loads, lines.splitlines())}

        return fetch_changes

    def test_each_change_and_its_undo_is_listed_once(self, collection, assessor, fetch_changes):
        assert fetch_changes() == {}
        action = record_decisions(collection, assessor, [build_update(collection, "missing", Grain=True)])
        record_decisions(collection, assessor, [build_update(collection, "grain-0", Grain=True)])
        assert (fetch_changes(), fetch_changes()) == ({"missing": ["Grain"]}, {})
        undo_action(action, assessor)
        assert fetch_changes() == {"missing": []}

    def test_merges_and_renames_list_the_topics_documents(self, collection, editor, fetch_changes):
        merge = merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), editor)
        assert fetch_changes() == {f"ships-{index}": ["Money"] for index in range(20)}
        undo_action(merge, editor)
        assert fetch_changes() == {f"ships-{index}": ["Ships"] for index in range(20)}
        edit_topic(get_topic(collection, "Ships"), name="Boats", guideline="", parent=None)
        assert fetch_changes() == {f"ships-{index}": ["Boats"] for index in range(20)}

    def test_an_import_lists_the_documents_whose_labels_differ_from_its_file(self, collection, editor, fetch_changes):
        merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), editor)
        record_decisions(collection, editor, [build_update(collection, "grain-0", Grain=False)])
        fetch_changes()
        rows = [{"id": name, "text": f"About {name}.", "labels": [name]} for name in ("Ships", "Grain")]
        import_rows(collection, [*rows, *NEWS[:2]], update_labels=True)
        assert (fetch_changes(), fetch_changes()) == ({"grain-0": [], "Ships": ["Money"]}, {})

    def test_a_fetch_between_batches_misses_nothing(self, collection, editor, fetch_changes):
        keys, fetched = [f"grain-{index}" for index in range(20)], []
        with patch.object(recomputation, "BATCH_DOCUMENTS", 8):
            apply_automatic_labels(collection, editor, [build_update(collection, key, Ships=True) for key in keys])
            recomputation.complete_changes(collection.pk, report_progress=lambda _: fetched.append(fetch_changes()))
            run_queued_steps()
        assert [list(rows) for rows in (*fetched, fetch_changes())] == [[], keys[:8], keys[8:16], keys[16:]]

    @pytest.mark.parametrize("cursor", ["", "1", "1-abc", "1-1-abc", "9" * 30, "²", "-1"])
    def test_an_unknown_cursor_is_rejected(self, collection, automatic_action, cursor):
        with pytest.raises(UserError, match="Start again"):
            find_change_batch(collection, cursor)

    def test_the_api_returns_the_next_cursor_in_a_header(self, collection, editor, automatic_action, client):
        headers, url = (
            {"Authorization": f"Bearer {create_token(editor, 'cms')}"},
            reverse("api:export", args=[collection.pk]),
        )
        response = client.get(url, {"what": "changes", "cursor": "0"}, headers=headers)
        assert len(response.getvalue().splitlines()) == 2
        assert (
            client.get(url, {"what": "changes", "cursor": response["Next-Cursor"]}, headers=headers).getvalue() == b""
        )
        assert client.get(url, {"cursor": "0"}, headers=headers).status_code == 400
