"""The topic tree in suggestions, predictions, the overview and the queue of missing parents."""

import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from classify.methods.registry import METHODS
from classify.selectors.classification import classify_records
from corpus.formats.record import Record
from corpus.selectors.label_modes import is_single_label
from corpus.services.hierarchy import set_parent_mode
from corpus.services.label_modes import set_label_mode
from corpus.services.topics import create_topic
from review.models import DoubleCheck, ReviewSettings
from review.schemas import SuggestedChange, Suspect
from review.selectors.choices import list_keyed_topics
from review.selectors.exports import iter_suspect_rows
from review.selectors.implied_changes import reconcile_changes
from review.selectors.suspects import iter_suspects
from review.selectors.violations import count_violations
from review.views import overview
from tests.review.queue_client import QueueClient
from tests.support.client import read_form
from tests.support.factories import get_document, get_label_names, get_topic, import_rows, train_collection
from tests.support.hierarchy import LEAF_NEWS, NESTED_NEWS, get_parent_names, list_path_labels, move_topic

SWAPPED_ROW = {"id": "swapped", "text": "Farmers harvest wheat and barley.", "labels": ["Money"], "split": "train"}
VIOLATION_ROWS = [
    {"id": "no-parents", "text": "Wheat harvest.", "labels": list_path_labels("Grain")[-1:]},
    {"id": "no-root", "text": "A vessel in port.", "labels": list_path_labels("Ships")[-1:]},
]


@pytest.fixture
def collection(empty):
    import_rows(empty, [*NESTED_NEWS, SWAPPED_ROW, *VIOLATION_ROWS])
    return empty


def select_texts(response, selector):
    return [
        " ".join(element.get_text().split()) for element in BeautifulSoup(response.text, "html.parser").select(selector)
    ]


def assert_closed(collection, names):
    parent_names = get_parent_names(collection)
    assert {parent_names[name] for name in names if name in parent_names} <= set(names)


@pytest.mark.parametrize("mode", ["auto", "single", "multi"])
def test_suggestions_and_predictions_include_parents(collection, assessor, signed_in, mode):
    import_rows(
        collection, [{"id": "unlabelled", "text": "A tanker vessel and its crew are in port."}], label_mode=mode
    )
    train_collection(collection)
    assert is_single_label(collection) == (mode != "multi")
    rows = list(iter_suspect_rows(iter_suspects(collection)))
    assert "swapped" in [row["id"] for row in rows[:3]]
    for row in rows:
        changed_names = {change["topic"] for change in row["changes"] if mode != "multi" or change["probability"] > 0.5}
        assert_closed(collection, changed_names.symmetric_difference(row["labels"]))

    queue = QueueClient(signed_in(assessor), collection, topic="Grain")
    assert queue.submit_answer() == "swapped"
    assert set(get_label_names(collection, "swapped")) == {"Trade", "Goods", "Grain"}

    assert QueueClient(signed_in(assessor), collection, queue="unlabelled").submit_answer() == "unlabelled"
    assert set(get_label_names(collection, "unlabelled")) == {"Trade", "Ships"}

    create_topic(collection, "Everything")
    move_topic(collection, "Trade", "Everything")
    for method in ("formula", "svm", "combined", "compression"):
        [result] = classify_records(collection, [Record("Farmers harvest wheat and barley.")], METHODS[method])
        assert {topic.name for topic in result.labels} == {"Everything", "Trade", "Goods", "Grain"}, method
        scores = {topic.name: score for topic, score in result.scores.items()}
        assert scores["Everything"] >= scores["Trade"] >= scores["Goods"] >= scores["Grain"]
    response = signed_in(assessor).post(reverse("classify", args=[collection.pk]), {"text": "Farmers harvest wheat."})
    assert "Everything" in response.text


@pytest.mark.parametrize(
    ("key", "verified", "changes", "expected"),
    [
        ("money-0", {}, {"Grain": 0.9, "Trade": 0.2}, {"Grain": 0.9, "Goods": 0.9, "Trade": 0.9}),
        ("money-0", {"Trade": False}, {"Grain": 0.9}, {}),
        ("ships-0", {}, {"Trade": 0.9, "Ships": 0.25}, {"Trade": 0.25, "Ships": 0.25}),
        ("ships-0", {}, {"Trade": 0.9}, {}),
        ("ships-0", {}, {"Trade": 0.9, "Ships": 0.9, "Goods": 0.75}, {"Trade": 0.25, "Ships": 0.9, "Goods": 0.75}),
        ("no-root", {}, {"Ships": 0.25}, {"Ships": 0.25, "Trade": 0.75}),
    ],
)
def test_no_topic_is_more_probable_than_its_parent(collection, record_decision, key, verified, changes, expected):
    if verified:
        record_decision(key, **verified)
    labels = get_label_names(collection, key)
    suggestions = [
        SuggestedChange(get_topic(collection, name), name not in labels, probability, is_default=probability > 0.5)
        for name, probability in changes.items()
    ]
    suspect = Suspect(get_document(collection, key).pk, 1, suggestions)
    reconcile_changes(collection, [suspect])
    assert {change.topic.name: change.probability for change in suspect.changes} == pytest.approx(expected)
    assert all(change.is_default == (change.probability > 0.5) for change in suspect.changes)


@pytest.mark.parametrize("mode", ["auto", "single"])
def test_the_queue_adds_the_parents_or_removes_the_subtopic(collection, assessor, signed_in, mode):
    set_label_mode(collection, mode)
    client = signed_in(assessor)
    assert select_texts(client.get(reverse("review-counts", args=[collection.pk])), "#violations-count") == ["2"]
    queue = QueueClient(client, collection, queue="violations")
    assert select_texts(queue.response, "#changes .change") == ["Add Trade › Goods?", "Add Trade?"]
    form = queue.build_form(run="")
    queue.submit_answer("keep", run="")
    assert (queue.response.status_code, count_violations(collection)) == (400, 2)
    queue.post_answer("no-parents", form)
    assert set(get_label_names(collection, "no-parents")) == {"Trade", "Goods", "Grain"}
    queue.submit_answer(changed=[get_topic(collection, name).pk for name in ("Ships", "Money")], run="")
    assert (get_label_names(collection, "no-root"), queue.document_key) == (["Money"], None)
    queue.undo_answer()
    assert (queue.document_key, count_violations(collection)) == ("no-root", 1)


@pytest.mark.parametrize("mode", ["auto", "single"])
def test_an_editor_adds_all_missing_parents_once_and_undoes_it(empty, editor, signed_in, mode):
    import_rows(empty, LEAF_NEWS, label_mode=mode)
    client, url = signed_in(editor), reverse("topic-parents", args=[empty.pk])
    assert (count_violations(empty), select_texts(client.get(url), "#missing-parents")) == (0, [])
    set_parent_mode(empty, "included")
    page = client.get(url)
    assert select_texts(page, "#missing-parents tbody th") == ["Trade", "Trade › Goods"]
    action_url, fields = read_form(page, "#missing-parents")
    first, repeated = (client.post(action_url, fields, follow=True) for _ in range(2))
    assert "added to 40 documents" in first.text and "added to 40 documents" in repeated.text
    assert (set(get_label_names(empty, "grain-0")), count_violations(empty)) == ({"Trade", "Goods", "Grain"}, 0)
    client.post(reverse("topic-parents-undo", args=[empty.pk]), {"action": first.context["action"].pk})
    assert count_violations(empty) == 40
    client.post(action_url, {"topic": get_topic(empty, "Goods").pk})
    assert count_violations(empty) == 20


def test_the_overview_is_a_tree_that_sorts_searches_and_pages(empty, assessor, signed_in, monkeypatch):
    import_rows(empty, LEAF_NEWS)
    client = signed_in(assessor)

    def list_rows(**query):
        rows = client.get(empty.get_absolute_url(), query).context["rows"]
        return [" " * row.depth + row.short_name + "?" * row.is_context for row in rows]

    assert list_rows() == ["Trade", " Goods", "  Grain", " Ships", "Money"]
    assert list_rows(sort="-name") == ["Trade", " Ships", " Goods", "  Grain", "Money"]
    assert list_rows(q="grai") == ["Trade?", " Goods?", "  Grain"]
    assert list_rows(layout="top") == ["Trade", "Money"]
    assert list_rows(layout="top", under=get_topic(empty, "Trade").pk) == ["Trade", " Goods", " Ships"]
    assert list_rows(layout="list", sort="name") == ["Goods", "Grain", "Money", "Ships", "Trade"]
    monkeypatch.setattr(overview, "PAGE_SIZE", 2)
    assert list_rows(page=2) == ["Trade?", " Goods?", "  Grain", " Ships"]
    assert "Labels do not include parents" in client.get(empty.get_absolute_url()).text
    options = client.get(reverse("topic-options", args=[empty.pk]), {"q": "grain"})
    assert select_texts(options, "button") == ["Trade › Goods › Grain"]


def test_a_second_opinion_records_what_it_implies_for_the_displayed_labels(collection, assessor, colleague, signed_in):
    set_label_mode(collection, "multi")
    train_collection(collection)
    ReviewSettings.objects.create(collection=collection, double_check=100)
    first = QueueClient(signed_in(assessor), collection, topic="Grain")
    changed_ids = [get_topic(collection, name).pk for name in ("Grain", "Money")]
    assert first.submit_answer(changed=changed_ids) == "swapped"
    assert QueueClient(signed_in(colleague), collection, topic="Grain").submit_answer(changed=changed_ids) == "swapped"
    assert not DoubleCheck.objects.disputed().exists()
    first.undo_answer()  # promotes the second opinion
    assert set(get_label_names(collection, "swapped")) == {"Trade", "Goods", "Grain"}


def test_digit_keys_and_topic_lists_follow_the_tree(collection, assessor, signed_in):
    assert [topic.name for topic in list_keyed_topics(collection)] == ["Grain", "Money", "Ships"]
    page = signed_in(assessor).get(get_document(collection, "grain-0").get_absolute_url())
    assert '<option value="Grain" label="Trade › Goods › Grain">' in page.text
