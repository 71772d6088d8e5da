"""Runs with few or no labels, and the Unlabelled queue that learns from each answer."""

import numpy as np
import pytest
from django.urls import reverse

from classify.estimators.few_shot import blending
from classify.methods.combined import COMBINED
from classify.methods.svm import SVM
from classify.run_settings import get_few_shot_weight, has_learned_labels
from classify.selectors.classification import classify_records
from corpus.formats.record import Record
from corpus.label_updates import LabelUpdate
from corpus.services.automatic_labels import apply_automatic_labels
from corpus.services.decisions import record_decisions, undo_action
from corpus.services.label_modes import set_label_mode
from corpus.services.topics import create_topic, delete_topic, edit_topic
from formulas.services import save_formula
from review.models import ReviewSettings
from review.ranking import suggestions
from review.ranking_updater import filter_stale_runs, schedule_warm_up
from review.selectors.suggestions import iter_probability_batches, list_suggested_documents
from review.selectors.unlabelled import get_labelling_progress
from review.services.baseline import ensure_baseline
from review.services.ranking_updates import update_current_ranking
from review.services.retraining import start_due_runs
from review.services.training import start_run
from rubricator.core.exceptions import UserError
from tests.api.conftest import ApiClient
from tests.review.queue_client import QueueClient
from tests.review.test_ranking_updates import describe_suggestions, register_updater
from tests.support.cold_start import (
    TRUE_TOPICS,
    UNLABELLED_NEWS,
    get_probabilities,
    get_top_topic,
    import_unlabelled_news,
    list_queue_keys,
)
from tests.support.factories import get_document, get_topic, import_rows, run_queued_steps, train_collection


@pytest.fixture
def cold(empty, static_model):
    """A single-label collection after a run without labels."""
    import_unlabelled_news(empty)
    set_label_mode(empty, "single")
    train_collection(empty)
    return empty


def build_updates(collection, topics_by_key):
    return [
        LabelUpdate(get_document(collection, key).pk, {get_topic(collection, name).pk: True})
        for key, name in topics_by_key.items()
    ]


def label_documents(collection, user, topics_by_key):
    action = record_decisions(collection, user, build_updates(collection, topics_by_key))
    update_current_ranking(collection)
    return action


def classify_text(collection, text):
    [record] = classify_records(collection, [Record(text)], COMBINED)
    return [topic.name for topic in record.labels]


def test_topic_names_alone_give_suggestions_and_predictions(cold):
    assert not has_learned_labels(cold.current_run)
    assert {key: get_top_topic(cold, key) for key in TRUE_TOPICS} == TRUE_TOPICS
    assert classify_text(cold, "A ferry and a yacht") == ["Ships"]
    with pytest.raises(UserError, match="needs labelled documents"):
        list(classify_records(cold, [Record("A ferry")], SVM))
    assert sorted(list_queue_keys(cold)) == sorted(TRUE_TOPICS)
    assert {TRUE_TOPICS[key] for key in list_queue_keys(cold, get_topic(cold, "Money"))} == {"Money"}


def test_a_run_needs_documents_and_topics(empty):
    with pytest.raises(UserError, match="no documents"):
        start_run(empty, None)
    import_rows(empty, UNLABELLED_NEWS)
    with pytest.raises(UserError, match="no topics"):
        start_run(empty, None)


@pytest.mark.parametrize(
    "labels_by_key",
    [
        {},
        {"grain-19": ["Grain"], "ships-19": ["Ships"]},
        {"grain-0": ["Grain"]},
        {"grain-0": [], "ships-0": []},
        {"grain-0": ["Grain"], "grain-1": ["Grain"], "money-19": ["Money"]},
    ],
    ids=["none", "test split only", "one document", "no topic", "one topic in the train split"],
)
def test_pages_and_exports_work_after_a_run_with_few_labels(empty, admin, signed_in, labels_by_key):
    import_unlabelled_news(empty, ["Grain", "Ships", "Money", "Tanker"])
    if labelled_rows := [
        row | {"labels": labels_by_key[row["id"]]} for row in UNLABELLED_NEWS if row["id"] in labels_by_key
    ]:
        import_rows(empty, labelled_rows, update_labels=True)
    train_collection(empty)
    assert get_few_shot_weight(empty.current_run) == 1
    client, topic, document = signed_in(admin), get_topic(empty, "Grain"), get_document(empty, "money-0")
    names = ("overview-errors", "patterns", "overlaps", "review", "review-duplicates", "runs", "report", "export")
    urls = [reverse(name, args=[empty.pk]) for name in names]
    urls += [instance.get_absolute_url() for instance in (empty, topic, document)]
    assert {url: client.get(url).status_code for url in urls} == dict.fromkeys(urls, 200)
    [result] = client.post(reverse("classify", args=[empty.pk]), {"text": "The tanker"}).context["results"]
    assert result.combined.suggestions[0].topic.name == "Tanker"
    api = ApiClient(admin, empty)
    assert [api.get(path).status_code for path in ("suspects", "formulas", "unlabelled")] == [200] * 3


def test_the_first_run_starts_automatically_once_there_are_documents_and_topics(empty):
    import_rows(empty, UNLABELLED_NEWS)
    start_due_runs()
    create_topic(empty, "Wheat")
    settings = ReviewSettings.objects.create(collection=empty, retrain_automatically=False)
    start_due_runs()
    assert not empty.runs.exists()
    settings.delete()
    for _ in range(2):
        start_due_runs()
        run_queued_steps()
    assert empty.runs.get().published_at


def test_no_first_run_starts_automatically_if_a_file_has_labels(collection):
    import_rows(collection, [{"id": "new", "text": "Wheat"}])
    start_due_runs()
    assert not collection.runs.exists()


def test_a_changed_name_guideline_or_formula_takes_effect_without_a_run(empty, editor):
    def poll_worker():
        updater.detect_changed_descriptions()
        updater.update_stale_rankings()
        assert not filter_stale_runs().exists()

    import_unlabelled_news(empty, ["First", "Second", "Third"])
    train_collection(empty)
    updater = register_updater("worker")
    edit_topic(get_topic(empty, "First"), name="Wheat", guideline="", parent=None)
    poll_worker()
    assert get_top_topic(empty, "grain-0") == "Wheat"
    edit_topic(get_topic(empty, "Second"), name="Second", guideline="A vessel or a tanker", parent=None)
    poll_worker()
    assert get_top_topic(empty, "ships-0") == "Second"
    save_formula(get_topic(empty, "Third"), "bank", editor, 0)
    poll_worker()
    assert get_top_topic(empty, "money-0") == "Third"
    create_topic(empty, "Loan")
    delete_topic(get_topic(empty, "Third"), editor)
    poll_worker()
    assert set(get_probabilities(empty, "money-0")) == {"Wheat", "Second", "Loan"}
    assert empty.runs.count() == 1


def test_a_worker_fits_the_latest_few_shot_run_once_before_any_answer(cold):
    updater, expected = register_updater("worker"), get_probabilities(cold, "grain-0")
    for is_stale in (True, False):
        schedule_warm_up()
        assert filter_stale_runs().exists() == is_stale
        updater.update_stale_rankings()
    assert get_probabilities(cold, "grain-0") == expected


def test_a_heading_is_not_suggested(empty, static_model):
    import_unlabelled_news(empty)
    edit_topic(get_topic(empty, "Grain"), name="Grain", guideline="", parent=create_topic(empty, "Harvest"))
    train_collection(empty)
    assert set(get_probabilities(empty, "grain-0")) == {"Grain", "Ships", "Money"}
    assert classify_text(empty, "The harvest") == ["Grain"]


def test_an_answer_changes_the_suggestions_and_its_undo_restores_them(cold, assessor):
    initial_probabilities, initial_keys = get_probabilities(cold, "grain-1"), list_queue_keys(cold)
    action = label_documents(cold, assessor, {"grain-0": "Money", "grain-19": "Money"})
    assert get_probabilities(cold, "grain-1")["Money"] > initial_probabilities["Money"]
    assert "grain-0" not in list_queue_keys(cold)
    undo_action(action, assessor)
    update_current_ranking(cold)
    assert (get_probabilities(cold, "grain-1"), list_queue_keys(cold)) == (initial_probabilities, initial_keys)


def test_automatic_labels_leave_the_queue_and_teach_nothing(cold, editor):
    def get_matrix():
        [(_document_ids, _topic_ids, probabilities)] = iter_probability_batches(cold)
        return probabilities

    expected, keys = get_matrix(), [f"grain-{index}" for index in range(10)]
    apply_automatic_labels(cold, editor, build_updates(cold, dict.fromkeys(keys, "Money")))
    update_current_ranking(cold)
    np.testing.assert_allclose(get_matrix(), expected, atol=1e-5)
    assert not has_learned_labels(train_collection(cold))
    assert set(list_queue_keys(cold)) == TRUE_TOPICS.keys() - set(keys)


def test_the_open_question_survives_updates_that_change_its_top_topics(
    cold, assessor, colleague, signed_in, monkeypatch
):
    monkeypatch.setattr(suggestions, "STORED_CELL_COUNT", 1)
    train_collection(cold)
    client = signed_in(assessor)
    queue = QueueClient(client, cold, queue="unlabelled")
    key, expected = queue.document_key, describe_suggestions(queue)
    other_name = next(name for name in ("Grain", "Ships") if name != TRUE_TOPICS[key])
    similar_keys = [other for other, name in TRUE_TOPICS.items() if name == TRUE_TOPICS[key] and other != key]
    label_documents(cold, colleague, dict.fromkeys(similar_keys, other_name))
    assert list(get_probabilities(cold, key)) == [other_name]

    queue = QueueClient(client, cold, queue="unlabelled")
    assert describe_suggestions(queue) == expected
    queue.submit_answer(chosen=[get_topic(cold, other_name).pk])
    update_current_ranking(cold)
    queue.undo_answer()
    assert describe_suggestions(queue) == expected


def test_the_queue_says_when_more_labels_have_stopped_helping(cold, editor, signed_in):
    assert [topic.name for topic in get_labelling_progress(cold).empty_topics] == ["Grain", "Money", "Ships"]
    for index in range(17):
        record_decisions(
            cold, editor, build_updates(cold, {f"{name.lower()}-{index}": name for name in {*TRUE_TOPICS.values()}})
        )
    update_current_ranking(cold)
    page = QueueClient(signed_in(editor), cold, queue="unlabelled").response.text
    assert "More labelling has stopped helping." in page and "Check a sample" in page


def test_the_api_lists_unlabelled_documents_with_their_scores(cold, assessor):
    api = ApiClient(assessor, cold)
    page = api.get("unlabelled", limit=5).json()
    assert ([item["id"] for item in page["items"]], page["next_offset"]) == (list_queue_keys(cold)[:5], 5)
    item = page["items"][0]
    assert item["scores"] == pytest.approx(get_probabilities(cold, item["id"]), abs=1e-6)
    body = {"document": item["id"], "version": item["version"], "request_key": "a", "topics": {"Grain": True}}
    assert api.post("decisions", **body).status_code == 200
    assert item["id"] not in [other["id"] for other in api.get("unlabelled").json()["items"]]


def test_suggested_documents_are_selected_by_probability(cold, assessor):
    label_documents(cold, assessor, {"ships-0": "Ships"})
    ids, probabilities = list_suggested_documents(cold, get_topic(cold, "Ships"), 0.5)
    assert ids.tolist() == [get_document(cold, f"ships-{index}").pk for index in range(1, 20)]
    assert probabilities[0] == pytest.approx(get_probabilities(cold, "ships-1")["Ships"])


@pytest.mark.parametrize("has_test_split", [True, False])
def test_with_more_labels_the_ensemble_is_blended_in(cold, assessor, monkeypatch, has_test_split):
    monkeypatch.setattr(blending, "_FULL_WEIGHT_COUNT", 10)
    monkeypatch.setattr(blending, "_WEIGHT_BY_COUNT", {30: 0})
    indices = range(10, 17) if has_test_split else range(6)
    keys = [f"{name}-{index}" for name in ("grain", "ships", "money") for index in indices]
    label_documents(cold, assessor, {key: TRUE_TOPICS[key] for key in keys})
    run = train_collection(cold)
    assert 0 < get_few_shot_weight(run) < 1
    assert [get_top_topic(cold, key) for key in ("grain-9", "ships-9")] == ["Grain", "Ships"]
    assert classify_text(cold, "The bank gave a loan") == ["Money"]
    qualities = run.qualities.filter(method=COMBINED.name, split="test")
    assert sum(quality.true_positives for quality in qualities) == (3 if has_test_split else 18)


def test_a_baseline_of_few_source_labels_uses_the_few_shot_classifier(cold, assessor):
    rows = [row | {"labels": [TRUE_TOPICS[row["id"]]]} for row in UNLABELLED_NEWS if row["id"].endswith(("-0", "-19"))]
    import_rows(cold, rows, update_labels=True)
    label_documents(cold, assessor, {"grain-1": "Grain"})
    train_collection(cold)
    baseline = ensure_baseline(cold, assessor)
    run_queued_steps()
    qualities = baseline.qualities.filter(method=COMBINED.name, split="test")
    assert sum(quality.true_positives for quality in qualities) == 3
