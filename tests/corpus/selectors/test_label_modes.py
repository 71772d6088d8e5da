import pytest

from corpus.selectors.label_modes import is_single_label, is_single_label_snapshot
from corpus.selectors.snapshots import Snapshot
from corpus.services.collections import create_collection
from tests.support.factories import import_rows


@pytest.mark.parametrize(
    ("label_mode", "other_labels", "expected"),
    [
        ("auto", [["A", "B"]], True),
        ("auto", [None] * 5, True),
        ("auto", [["A", "B"], []], False),
        ("single", [[]] * 5, True),
        ("multi", [], False),
    ],
)
def test_current_labels_and_snapshot_follow_one_rule(db, label_mode, other_labels, expected):
    collection = create_collection("Labels")
    label_lists = [["A"], ["B"]] * 10 + other_labels
    rows = [{"text": f"text {index}", "labels": labels, "split": "train"} for index, labels in enumerate(label_lists)]
    import_rows(collection, rows)
    collection.save_fields(label_mode=label_mode)

    assert is_single_label(collection) is expected
    assert is_single_label_snapshot(Snapshot.from_collection(collection), label_mode) is expected


def test_collection_with_fewer_than_two_used_topics_is_not_single_label(db):
    collection = create_collection("Labels")
    assert not is_single_label(collection)
    import_rows(collection, [{"text": f"text {index}", "labels": ["A"]} for index in range(3)])
    assert not is_single_label(collection)
