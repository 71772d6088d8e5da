"""Importing paths into a collection, and exporting its tree."""

import io

import pytest

from corpus.formats.options import ReadOptions
from corpus.models import Topic
from corpus.selectors.exports import export_labels
from corpus.services.collections import create_collection
from corpus.services.imports.topic_lists import start_topic_list_import
from corpus.services.topics import edit_topic
from corpus.services.withdrawal import withdraw_import
from tests.support.factories import get_label_names, get_topic, import_file, import_rows, run_queued_steps
from tests.support.hierarchy import LEAF_NEWS, NESTED_NEWS, get_parent_names, move_topic

NO_HIERARCHY = ReadOptions(path_separator="")


def import_labels(collection, *labels, **options):
    """Each label is also its document's id."""
    imported = import_rows(collection, [{"id": name, "text": name, "labels": [name]} for name in labels], **options)
    assert imported.job.state == "done", imported.job.error
    return imported


def load_list(collection, content, name="topics.csv", path_separator=None):
    job = start_topic_list_import(collection, None, name, io.BytesIO(content.encode()), "en", path_separator)
    run_queued_steps()
    job.refresh_from_db()
    return job.error


def list_topic_names(collection):
    return sorted(Topic.objects.in_use(collection).values_list("name", flat=True))


@pytest.mark.parametrize(("rows", "implies_parents"), [(NESTED_NEWS, True), (LEAF_NEWS, False)])
def test_an_import_builds_the_tree_and_detects_whether_labels_include_parents(empty, rows, implies_parents):
    imported = import_rows(empty, rows, label_mode="single")
    assert get_parent_names(empty) == {"Grain": "Goods", "Goods": "Trade", "Ships": "Trade"}
    assert (empty.implies_parents, get_label_names(empty, "grain-0")[-1]) == (implies_parents, "Grain")
    withdraw_import(imported)
    empty.refresh_from_db()
    assert (list_topic_names(empty), empty.implies_parents) == ([], False)


def test_literal_names_of_a_released_import_keep_resolving(empty):
    import_labels(empty, "A > B", "A > C", read_options=NO_HIERARCHY)
    import_labels(empty, "A > B", "A > D")
    assert (list_topic_names(empty), get_parent_names(empty)) == (["A > B", "A > C", "A > D"], {})
    import_labels(empty, "A > B", "A > E", read_options=ReadOptions(path_separator=">"))
    assert (get_label_names(empty, "A > B"), get_parent_names(empty)) == (["A > B"], {"A > B": "A", "E": "A"})


def test_a_later_import_keeps_an_editors_renames_and_moves(empty):
    import_labels(empty, "Sport > Golf", "Sport > Chess", "Games > Cards")
    move_topic(empty, "Chess", "Games")
    edit_topic(get_topic(empty, "Golf"), name="Putting", guideline="", parent=None)
    import_labels(empty, "Sport > Golf", "Sport > Chess", "Sport > Cards")
    assert get_parent_names(empty) == {"Chess": "Games", "Cards": "Games", "Sport/Cards": "Sport"}
    assert get_label_names(empty, "Sport > Golf") == ["Putting"]


def test_paths_adopt_existing_topics_and_close_no_cycle(collection):
    move_topic(collection, "Ships", "Money")
    import_labels(collection, "Trade > Grain", "Ships > Money")
    assert get_parent_names(collection) == {"Grain": "Trade", "Ships": "Money", "Ships/Money": "Ships"}


def test_a_small_later_file_uses_the_known_separator(empty):
    import_labels(empty, "Sport/Golf", "Sport/Chess", "Sport/Polo")
    import_labels(empty, "Arts/Film")
    assert get_parent_names(empty)["Film"] == "Arts"


def test_a_list_of_paths_creates_the_ancestors_and_names_the_documents_topics(empty):
    table = "name,guideline\nSport > Ball games > Golf,Clubs\nSport > Other,\nArts > Other,\nOther,\nAge > 65,\n"
    assert load_list(empty, table) == ""
    expected = {"Golf": "Ball games", "Ball games": "Sport", "Sport/Other": "Sport", "Arts/Other": "Arts"}
    assert (get_parent_names(empty), get_topic(empty, "Golf").guideline) == (expected, "Clubs")
    names = list_topic_names(empty)
    assert {"Other", "Age > 65"} < set(names)
    assert load_list(empty, table) == ""
    import_labels(empty, "Arts > Other", "Sport > Golf")
    assert (list_topic_names(empty), get_parent_names(empty)) == (names, expected)
    assert get_label_names(empty, "Arts > Other") == ["Arts/Other"]


def test_a_text_file_lists_a_path_on_each_line(empty):
    assert (
        load_list(empty, "# Version: 1\n1 - Food, Drink\n2 - Food, Drink > Tea\n3 - Food, Drink > Bread\n", "a.txt")
        == ""
    )
    assert (get_parent_names(empty), get_topic(empty, "2").name) == (
        {"Tea": "Food, Drink", "Bread": "Food, Drink"},
        "Tea",
    )


@pytest.mark.parametrize(
    ("table", "separator"), [("name,parent\nA > B,\nA > C,\n", None), ("name\nA > B\nA > C\n", "")]
)
def test_a_parent_column_or_the_option_keeps_names_whole(empty, table, separator):
    assert load_list(empty, table, path_separator=separator) == ""
    assert list_topic_names(empty) == ["A > B", "A > C"]


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx", "doccano", "label-studio"])
def test_an_export_round_trips_the_tree_and_literal_names(empty, file_format):
    import_labels(empty, "Sport > Ball games > Golf", "Sport > Other", "Arts > Other", "Weather")
    import_labels(empty, "X > Y", "X > Z", read_options=NO_HIERARCHY)
    copy, extension = (
        create_collection("Copy"),
        {"doccano": "jsonl", "label-studio": "json"}.get(file_format, file_format),
    )
    import_file(copy, f"a.{extension}", b"".join(export_labels(empty, file_format)))
    assert (list_topic_names(copy), get_parent_names(copy)) == (list_topic_names(empty), get_parent_names(empty))
    assert b"".join(export_labels(copy, "jsonl")).count(b"topic_parents") == 6


def test_a_flat_collection_exports_no_parent_column(empty):
    import_labels(empty, "science/technology", "Age > 65")
    assert b"topic_parents" not in b"".join(export_labels(empty, "csv"))
