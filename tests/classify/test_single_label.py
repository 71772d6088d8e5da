"""On a single-label collection, every scoring method predicts exactly one topic, and is evaluated that way."""

from dataclasses import replace

import numpy as np
import pytest

from classify.methods.registry import METHODS
from classify.methods.svm import SVM
from classify.selectors.classification import classify_records
from classify.top_topics import TopTopics
from corpus.formats.record import Record
from corpus.models import Document
from corpus.services.label_modes import set_label_mode
from review.selectors.predictions import get_predicted_pairs
from tests.support.factories import NEWS, import_rows, train_collection

SCORING_METHODS = ["combined", "svm", "compression"]
MIXED_TEXT = "Wheat barley harvest farmers vessel port tanker crew"
AMBIGUOUS_ROWS = [
    {"id": "mixed", "text": MIXED_TEXT, "labels": ["Grain"], "split": "test"},
    {"id": "unknown", "text": "Zzz qqq", "labels": ["Money"], "split": "test"},
]


def list_label_counts(collection, method_name):
    records = [Record(MIXED_TEXT), Record("Zzz qqq"), Record("Wheat")]
    return [len(result.labels) for result in classify_records(collection, records, METHODS[method_name])]


def test_scoring_methods_give_one_topic_and_formulas_stay_boolean(collection):
    set_label_mode(collection, "auto")
    train_collection(collection)
    assert [list_label_counts(collection, name) for name in SCORING_METHODS] == [[1, 1, 1]] * 3
    assert list_label_counts(collection, "formula") == [2, 0, 1]

    set_label_mode(collection, "multi")
    assert [list_label_counts(collection, name)[1] for name in SCORING_METHODS] == [0, 0, 0]


@pytest.mark.parametrize("has_test_split", [True, False])
def test_reported_quality_is_that_of_one_topic_for_each_document(empty, monkeypatch, has_test_split):
    monkeypatch.setattr(SVM, "schedule", replace(SVM.schedule, topics_per_step=2))
    set_label_mode(empty, "auto")
    rows = [row if has_test_split else row | {"split": "train"} for row in NEWS + AMBIGUOUS_ROWS]
    import_rows(empty, rows)
    run = train_collection(empty)

    held_out_rows = [row for row in rows if row["split"] == "test"] or rows
    ids_by_key = dict(Document.objects.values_list("key", "pk"))
    for name in SCORING_METHODS:
        pairs = get_predicted_pairs(run)[name].tolist()
        assert sorted(pair[0] for pair in pairs) == sorted(ids_by_key[row["id"]] for row in held_out_rows)
        counts = run.qualities.filter(method=name, split="test").values_list("true_positives", "false_positives")
        assert np.sum(list(counts)) == len(held_out_rows)
        if has_test_split:
            records = [Record(row["text"], row.get("title", ""), row["id"]) for row in held_out_rows]
            results = classify_records(empty, records, METHODS[name])
            assert sorted(pairs) == sorted([ids_by_key[result.key], result.labels[0].pk] for result in results)
    assert not run.blobs.filter(name__startswith="top topics").exists()


def test_merged_topic_batches_equal_one_batch():
    scores = np.random.default_rng(0).integers(0, 4, (50, 6)).astype(float)
    left, right = TopTopics.from_scores(scores[:, :2]), TopTopics.from_scores(scores[:, 2:])
    merged = left.merge_topics(right._replace(columns=right.columns + 2))
    assert merged.columns.tolist() == scores.argmax(axis=1).tolist()
