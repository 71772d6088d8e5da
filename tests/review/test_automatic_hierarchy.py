"""Automatic labels on topics that have parents, across imports, exports and undos."""

import pytest

from corpus.models import LabelMode
from corpus.models.collections import ParentMode
from corpus.services.collections import create_collection
from corpus.services.decisions import record_decisions, undo_action
from corpus.services.hierarchy import set_parent_mode
from corpus.services.topics import create_topic
from review.services.violations import add_missing_parents, plan_missing_parents
from tests.review.test_automatic_exports import export_file
from tests.review.test_exports import export_rows
from tests.support.automatic_labels import build_update, get_automatic_names, label_automatically
from tests.support.factories import get_label_names, import_file, import_rows
from tests.support.hierarchy import LEAF_NEWS, NESTED_NEWS, move_topic


@pytest.fixture(params=[LabelMode.SINGLE, LabelMode.MULTI])
def parents_action(request, empty, editor):
    """The action that adds the parents to a collection whose file has only the leaves."""
    import_rows(empty, LEAF_NEWS, label_mode=request.param)
    set_parent_mode(empty, ParentMode.INCLUDED)
    empty.refresh_from_db()
    return add_missing_parents(empty, editor, plan_missing_parents(empty))


def test_automatic_parents_survive_an_export_and_its_import(empty, parents_action):
    copy = create_collection("Copy")
    import_file(copy, "export.jsonl", export_file(empty, "jsonl"), label_mode=empty.label_mode)
    assert get_label_names(copy, "ships-0") == ["Ships", "Trade"]
    assert export_rows(copy) == export_rows(empty)


def test_a_file_that_removes_a_subtopic_removes_its_automatic_parents(empty, parents_action):
    assert import_rows(empty, [LEAF_NEWS[0] | {"labels": ["Money"]}], update_labels=True).job.error == ""
    assert get_label_names(empty, "grain-0") == ["Money"]


@pytest.mark.parametrize("parents_action", [LabelMode.MULTI], indirect=True)
def test_undoing_automatic_parents_keeps_a_later_automatic_subtopic(empty, editor, parents_action):
    create_topic(empty, "Tankers")
    move_topic(empty, "Tankers", "Ships")
    label_automatically(empty, editor, ["ships-0"], Tankers=True)
    undo_action(parents_action, editor)
    assert sorted(get_automatic_names(empty, "ships-0")) == ["Tankers", "Trade"]


def test_an_import_adds_no_parent_to_an_automatic_label(empty):
    import_rows(empty, NESTED_NEWS)
    import_rows(empty, [{"id": "new", "text": "A vessel.", "labels": ["Ships"], "automatic_labels": ["Ships"]}])
    assert get_label_names(empty, "new") == ["Ships"]


def test_an_imported_automatic_path_replaces_the_label_of_a_single_label_document(empty):
    import_rows(empty, NESTED_NEWS, label_mode=LabelMode.SINGLE)
    row = export_rows(empty)[-1] | dict.fromkeys(["labels", "automatic_labels"], ("Trade", "Ships"))
    import_rows(empty, [row | {"topic_parents": {"Ships": "Trade"}}], update_labels=True)
    assert sorted(get_label_names(empty, row["id"])) == ["Ships", "Trade"]


def test_a_confirmed_subtopic_blocks_the_automatic_removal_of_its_parent(empty, editor):
    import_rows(empty, NESTED_NEWS)
    set_parent_mode(empty, ParentMode.OMITTED)
    record_decisions(empty, editor, [build_update(empty, "ships-0", Ships=True)])
    set_parent_mode(empty, ParentMode.INCLUDED)
    label_automatically(empty, editor, ["ships-0", "ships-1"], Trade=False)
    assert [get_label_names(empty, key) for key in ("ships-0", "ships-1")] == [["Trade", "Ships"], []]
