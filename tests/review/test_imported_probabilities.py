"""Imported probabilities: their storage, their export, and their use by runs."""

import json

import numpy as np
import pandas as pd
import pytest

from classify.methods.base import TextBatch
from classify.methods.combined import COMBINED
from corpus.formats.options import ReadOptions
from corpus.models import Collection, Topic
from corpus.selectors.exports import export_labels
from corpus.services.collections import create_collection
from corpus.services.imports import probabilities as probability_staging
from corpus.services.topic_completion import set_topic_completeness
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import edit_topic
from corpus.services.withdrawal import restore_import, withdraw_import
from review.blob_names import ERROR_MODEL_BLOB_PREFIX
from review.schemas import Support
from review.selectors.retraining import count_changed_documents
from tests.review.test_exports import export_rows
from tests.review.test_feed import get_score, import_feed
from tests.review.test_suspects import get_changes
from tests.support.automatic_labels import label_automatically
from tests.support.factories import NEWS, TOPIC_WORDS, get_topic, import_file, import_rows, train_collection
from tests.support.hierarchy import LEAF_NEWS, PATHS, get_parent_names

TRUE_LABELS = {"missing": ["Grain"], "spurious": ["Money"]}


def add_probabilities(row, true_labels=None):
    true_labels = true_labels or TRUE_LABELS.get(row["id"], row["labels"])
    return row | {f"prob_{topic}": 0.875 if topic in true_labels else 0.0625 for topic in TOPIC_WORDS}


SCORED_NEWS = list(map(add_probabilities, NEWS))


def export_probabilities(collection):
    collection.refresh_from_db()
    rows = map(json.loads, b"".join(export_labels(collection, "jsonl")).splitlines())
    return {row["id"]: row["pred_probs"] for row in rows if "pred_probs" in row}


def list_scores(collection):
    return [get_score(collection, row["id"]) for row in NEWS]


def test_last_import_in_use_gives_the_probabilities_of_the_present_text(collection, monkeypatch):
    monkeypatch.setattr(probability_staging, "MAX_BLOB_VALUES", 50)
    first = import_rows(collection, SCORED_NEWS)
    assert "62 with your model’s probabilities" in first.summary_text
    expected = export_probabilities(collection)
    assert len(expected) == len(NEWS)
    assert expected["spurious"] == {"Grain": 0.0625, "Ships": 0.0625, "Money": 0.875}

    second = import_rows(collection, [NEWS[0] | {"pred_probs": {"grain": 0, "Other": 0.1}}, NEWS[1]])
    assert export_probabilities(collection) == expected | {"grain-0": {"Grain": 0, "Other": 0.1}}
    assert Topic.objects.filter(collection=collection).count() == 3
    withdraw_import(second)
    assert export_probabilities(collection) == expected
    restore_import(second)
    withdraw_import(first)
    assert list(export_probabilities(collection)) == ["grain-0"]
    import_rows(collection, [NEWS[0] | {"text": "Another text."}], replace_text=True)
    assert export_probabilities(collection) == {}


def test_probabilities_follow_renames_and_merges(collection):
    import_rows(collection, SCORED_NEWS)
    edit_topic(get_topic(collection, "Money"), name="Finance", guideline="", parent=None)
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Grain"), None)
    assert export_probabilities(collection)["spurious"] == {"Grain": 0.125, "Finance": 0.875}


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "xlsx", "parquet", "huggingface", "doccano", "label-studio"])
def test_exports_restore_the_probabilities(collection, file_format):
    import_rows(collection, [NEWS[0], NEWS[1] | {"prob_Grain": 0.1234567}, *SCORED_NEWS[2:]])
    extension = {"huggingface": "parquet", "doccano": "jsonl", "label-studio": "json"}.get(file_format, file_format)
    copy = Collection.objects.create(name="copy")
    imported = import_file(copy, f"export.{extension}", b"".join(export_labels(collection, file_format)))
    assert export_probabilities(copy) == export_probabilities(collection)
    assert export_probabilities(copy)["grain-1"] == {"Grain": 0.1234567}
    assert "pred_probs" not in imported.metadata_columns


@pytest.mark.parametrize("file_format", ["parquet", "huggingface"])
def test_parquet_survives_a_run_with_a_hierarchy_automatic_labels_and_an_incomplete_topic(
    collection, editor, file_format
):
    paths = sorted(PATHS.values())
    rows = [row | {"pred_probs": [0.875 if [path] == row["labels"] else 0.0625 for path in paths]} for row in LEAF_NEWS]
    import_file(collection, "news.parquet", pd.DataFrame(rows).to_parquet())
    import_rows(collection, [{"id": "new", "text": "The vessel and the tanker and the crew."}])
    label_automatically(collection, editor, ["grain-0", "new"], Ships=True)
    set_topic_completeness(get_topic(collection, "Grain"), editor, is_complete=False)
    assert train_collection(collection).ranking_state.user_model_status != "absent"
    assert export_probabilities(collection)["grain-1"] == {"Grain": 0.875, "Ships": 0.0625, "Money": 0.0625}

    copy = Collection.objects.create(name="copy")
    import_file(copy, "export.parquet", b"".join(export_labels(collection, file_format)))
    assert export_rows(copy) == export_rows(collection)
    assert get_parent_names(copy) == {"Grain": "Goods", "Goods": "Trade", "Ships": "Trade"}


@pytest.mark.parametrize("file_format", ["jsonl", "csv", "parquet", "doccano"])
@pytest.mark.parametrize("value", ["model 7", {"Grain": 0.5, "Ships": 0.25, "Money": 0.25}])
def test_export_keeps_metadata_that_is_named_like_the_probabilities(db, file_format, value):
    collection = create_collection("Original")
    rows = [row | {"pred_probs": value} for row in SCORED_NEWS]
    import_rows(collection, rows, read_options=ReadOptions(probability_column="prob_*"))
    copy = Collection.objects.create(name="copy")
    import_file(copy, "export", b"".join(export_labels(collection, file_format)))
    assert [row["metadata.pred_probs"] for row in export_rows(copy)] == [value] * len(NEWS)
    assert export_probabilities(copy)["spurious"] == {"Grain": 0.0625, "Ships": 0.0625, "Money": 0.875}


def test_option_keeps_the_columns_as_metadata(collection):
    imported = import_rows(collection, SCORED_NEWS, read_options=ReadOptions(probability_column=""))
    assert imported.metadata_columns == ["prob_Grain", "prob_Ships", "prob_Money"]
    assert export_probabilities(collection) == {}


def test_runs_use_the_probabilities_only_for_the_ranking_and_only_while_imported(trained):
    def classify_text():
        return COMBINED.predict(trained, TextBatch([("", "A loan for the wheat harvest")], "en")).scores

    initial_scores, initial_predictions = list_scores(trained), classify_text()
    imported = import_rows(trained, SCORED_NEWS)
    assert count_changed_documents(trained, trained.current_run) == len(NEWS)
    run = train_collection(trained)
    assert run.ranking_state.user_model_status == "used"
    assert list_scores(trained) != initial_scores
    assert "Your model speaks for it: it gives the topic 88%" in get_changes(trained, "missing")["Grain"].reasons
    assert "Your model speaks against it: it gives the topic 6%" in get_changes(trained, "spurious")["Grain"].reasons
    assert not any("Your model" in reason for reason in get_changes(trained, "spurious")["Money"].reasons)
    np.testing.assert_array_equal(classify_text(), initial_predictions)

    scores, blob_name = list_scores(trained), run.blobs.get(name__startswith=ERROR_MODEL_BLOB_PREFIX).name
    assert train_collection(trained).blobs.filter(name=blob_name).exists()  # a warm start
    assert list_scores(trained) == scores
    withdraw_import(imported)
    trained.refresh_from_db()
    assert count_changed_documents(trained, trained.current_run) == len(NEWS)
    train_collection(trained)
    assert list_scores(trained) == initial_scores


def test_feed_is_scored_with_or_without_probabilities(collection):
    import_rows(collection, SCORED_NEWS)
    train_collection(collection)
    row = {"text": "The tanker vessel and the bank.", "labels": ["Money"]}
    import_feed(
        collection,
        add_probabilities(row | {"id": "disputed"}, ["Ships"]),
        add_probabilities(row | {"id": "supported"}, ["Money"]),
        row | {"id": "unscored"},
        NEWS[-1] | {"id": "duplicate"},
    )
    assert get_score(collection, "disputed") > get_score(collection, "unscored") > get_score(collection, "supported")
    assert get_changes(collection, "unscored")["Ships"].support.user_probability is None
    assert get_changes(collection, "duplicate")["Grain"].support.user_probability is None


def test_feed_probabilities_wait_for_a_run_that_has_learned_their_weight(trained):
    row = {"text": "The tanker vessel and the bank.", "labels": ["Money"]}
    import_feed(trained, add_probabilities(row | {"id": "scored"}, ["Ships"]), row | {"id": "unscored"})
    assert get_score(trained, "scored") == pytest.approx(get_score(trained, "unscored"))


def test_overview_says_why_probabilities_were_ignored(trained, admin_client):
    expected, rng = list_scores(trained), np.random.default_rng(0)
    import_rows(trained, [row | {"pred_probs": rng.dirichlet(np.ones(3)).tolist()} for row in NEWS])
    train_collection(trained)
    assert list_scores(trained) == expected
    assert "no better than chance" in admin_client.get(trained.get_absolute_url()).text


def test_stored_support_keeps_the_probability():
    support = Support(1, 5, True, False, (0.5, 0.5), 0.25)
    assert Support.from_json(json.loads(json.dumps(support.to_json()))) == support


def test_increase_that_includes_the_users_model_is_not_attributed_to_clusters():
    support = Support(0, 5, False, False, (0.1, 0.9), 0.4)
    assert support.format_stage_reasons(True, 0.9) == ["The models’ scores, weighed together, speak for it"]
