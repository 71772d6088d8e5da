"""Introducing a topic over a labelled archive: its form, candidates, answers, sample check and API."""

import pytest
from bs4 import BeautifulSoup
from django.test import Client
from django.urls import reverse

from corpus.models import Document, Topic
from corpus.services.topic_completion import set_topic_completeness
from formulas.selectors.formulas import get_active_formula
from formulas.selectors.search import search_documents
from review.models.sample_checks import Verdict
from review.models.tasks import ReviewTask
from review.selectors.candidates import get_topic_candidates
from review.selectors.suspects import iter_suspects
from review.services.audits import record_audit_answer, start_audit
from review.services.new_topics import add_topic_examples, introduce_topic
from review.services.sample_checks import answer_sample_item, apply_sample_check
from rubricator.accounts.services import create_token
from tests.support.automatic_labels import label_automatically
from tests.support.client import read_form
from tests.support.factories import get_document, get_label_names, get_topic, import_rows, train_collection
from tests.support.new_topics import COFFEE_ROWS

COFFEE_KEYS = {row["id"] for row in COFFEE_ROWS}
PARTIAL = {"HX-Request": "true"}


@pytest.fixture
def archive(collection):
    import_rows(collection, COFFEE_ROWS)
    return collection


@pytest.fixture
def coffee(archive, editor):
    return introduce_topic(archive, editor, "Coffee")


class CandidatePage:
    def __init__(self, client, topic):
        self.client = client
        self.response = client.get(reverse("topic-candidates", args=[topic.collection_id, topic.pk]))

    def select(self, selector):
        return BeautifulSoup(self.response.text, "html.parser").select_one(selector)

    @property
    def key(self):
        return self.select("#reading")["data-document"]

    def press(self, key):
        button = self.select(f'[data-key="Key{key.upper()}"]')
        fields = read_form(self.response, f'[data-key="Key{key.upper()}"]')[1] | {button["name"]: button["value"]}
        self.response = self.client.post(button.find_parent("form")["hx-post"], fields, headers=PARTIAL)
        return self.response


def list_likeliest_keys(topic, count):
    ids = list(get_topic_candidates(topic.collection, topic).iter_likeliest_ids())[:count]
    return set(Document.objects.filter(pk__in=ids).values_list("key", flat=True))


@pytest.mark.parametrize(
    ("fields", "example_keys"),
    [
        ({"name": "Coffee"}, set()),
        ({"name": "K7", "formula": "coffee"}, set()),
        ({"name": "K7", "examples": "coffee-0\r\n coffee-1 \r\n\r\ncoffee-0"}, {"coffee-0", "coffee-1"}),
    ],
)
def test_candidates_are_ranked_without_a_run(archive, editor, signed_in, fields, example_keys):
    response = signed_in(editor).post(reverse("topic-new", args=[archive.pk]), fields, follow=True)
    topic = get_topic(archive, fields["name"])
    assert not topic.is_complete and not archive.runs.exists()
    assert get_active_formula(archive, topic).text == fields.get("formula", "")
    assert list_likeliest_keys(topic, len(COFFEE_KEYS - example_keys)) == COFFEE_KEYS - example_keys
    assert "coffee" in BeautifulSoup(response.text, "html.parser").select_one("#candidates .card").text.lower()


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"name": "grain"}, "belongs to the topic"),
        ({"formula": "coffee and ("}, 'id="id_formula_error"'),
        ({"examples": "coffee-0\nabsent"}, "No document in use has these ids"),
        ({"examples": "\n".join(map(str, range(201)))}, "at most 200 examples"),
    ],
)
def test_an_invalid_form_saves_nothing(archive, editor, signed_in, fields, message):
    data = {"name": "Coffee", "guideline": "Beans only."} | fields
    response = signed_in(editor).post(reverse("topic-new", args=[archive.pk]), data)
    assert message in response.text and "Beans only." in response.text
    assert Topic.objects.filter(collection=archive).count() == 3


def test_answers_are_saved_skipped_and_undone(coffee, assessor, signed_in):
    page = CandidatePage(signed_in(assessor), coffee)
    skipped_key = page.key
    page.press("s")
    key, old_labels = page.key, get_label_names(coffee.collection, page.key)
    assert key != skipped_key and CandidatePage(page.client, coffee).key == key
    page.press("y")
    assert get_label_names(coffee.collection, key) == ["Coffee"]
    assert page.select("#accepted-count").text == "1"
    page.press("u")
    assert (page.key, get_label_names(coffee.collection, key)) == (key, old_labels)
    page.press("n")
    assert (page.select("#rejected-count").text, get_label_names(coffee.collection, key)) == ("1", old_labels)
    assert page.key not in (key, skipped_key)


def test_two_assessors_get_different_candidates_and_a_stale_answer_is_refused(coffee, assessor, editor, signed_in):
    first, second = (CandidatePage(signed_in(user), coffee) for user in (assessor, editor))
    key = first.key
    assert second.key != key
    add_topic_examples(coffee, editor, [key])
    assert first.press("n").status_code == 409
    assert get_label_names(coffee.collection, key) == ["Coffee"] and first.key not in (key, second.key)
    set_topic_completeness(coffee, editor, is_complete=True)
    assert "marked this topic complete" in first.press("n").text


def test_the_likely_rest_is_applied_after_a_sample_check(coffee, editor, signed_in):
    collection, client = coffee.collection, signed_in(editor)
    page = CandidatePage(client, coffee)
    for _ in range(10):
        page.press("y" if page.key in COFFEE_KEYS else "n")
    candidates = get_topic_candidates(collection, coffee)
    assert candidates.accepted_count + candidates.expected_count == pytest.approx(len(COFFEE_KEYS), rel=0.3)
    response = client.post(reverse("topic-check", args=[collection.pk, coffee.pk]))
    check = collection.sample_checks.get()
    assert response.url == check.get_absolute_url()
    for index in range(10):
        answer_sample_item(check, editor, index, Verdict.RIGHT)
    apply_sample_check(check, editor)
    assert set(coffee.labels.values_list("document__key", flat=True)) == COFFEE_KEYS
    assert not get_topic_candidates(collection, coffee).likely_ids


def test_search_distinguishes_unknown_documents_from_rejected_ones(coffee, record_decision):
    collection = coffee.collection
    record_decision("coffee-0 coffee-1", Coffee=True)
    record_decision("grain-0", Coffee=False)
    assert search_documents(collection, None, without_topics=[coffee]) == [get_document(collection, "grain-0").pk]
    unknown_ids = search_documents(collection, None, without_topics=[coffee], unlabelled=True)
    assert len(unknown_ids) == 62 + len(COFFEE_KEYS) - 3
    # The unlabelled document that was accepted is still unknown for every other topic.
    lacking_ids = search_documents(collection, None, without_topics=[get_topic(collection, "Ships")])
    assert get_document(collection, "coffee-0").pk not in lacking_ids
    assert get_document(collection, "coffee-1").pk in lacking_ids


@pytest.mark.parametrize(
    ("answer", "is_wrong"), [(["Coffee"], False), (["Coffee", "Money"], False), (["Coffee", "Ships"], True)]
)
def test_an_audit_does_not_count_a_missing_incomplete_topic(coffee, editor, answer, is_wrong):
    collection = coffee.collection
    item = start_audit(collection, editor, 100).items.get(document__key="coffee-1")
    record_audit_answer(
        item, editor, [get_topic(collection, name).pk for name in answer], str(item.document.content_id)
    )
    item.refresh_from_db()
    assert (item.wrong, item.wrong_in_source) == (is_wrong, is_wrong)


def test_suspects_never_remove_a_replaced_label_or_add_an_incomplete_topic(coffee, editor):
    collection = coffee.collection
    add_topic_examples(coffee, editor, ["spurious"])
    train_collection(collection)
    grain, document = get_topic(collection, "Grain"), get_document(collection, "spurious")
    assert document.pk not in [suspect.document_id for suspect in iter_suspects(collection, grain)]
    assert next(iter_suspects(collection, grain), None)
    set_topic_completeness(grain, editor, is_complete=False)
    assert next(iter_suspects(collection, grain), None) is None
    changes = [change for suspect in iter_suspects(collection) for change in suspect.changes]
    assert grain not in [change.topic for change in changes if change.is_addition]


def test_the_api_introduces_and_completes_a_topic(archive, editor):
    client = Client(headers={"Authorization": f"Bearer {create_token(editor, 'test')}"})

    def post(route, **body):
        return client.post(reverse(f"api:{route}", args=[archive.pk]), body, content_type="application/json")

    def list_candidates():
        return client.get(reverse("api:list_candidates", args=[archive.pk]), {"topic": "coffee", "order": "likely"})

    response = post("add_topic", name="Coffee", formula="coffee", examples=["coffee-0", "coffee-1"])
    assert (response.status_code, response.json()) == (201, {"topic": "Coffee", "complete": False})
    page = list_candidates().json()
    item = page["items"][0]
    assert (page["accepted"], page["rejected"]) == (2, 0) and item["id"] in COFFEE_KEYS
    post("add_decision", document=item["id"], version=item["version"], request_key="one", topics={"Coffee": True})
    page = list_candidates().json()
    assert page["accepted"] == 3 and item["id"] not in [other["id"] for other in page["items"]]
    assert post("check_candidates", topic="Coffee").status_code == 201
    assert archive.sample_checks.get().document_count == page["likely"]
    assert post("set_completeness", topic="Coffee", complete=True).json()["complete"]
    assert list_candidates().status_code == 409


def test_an_open_check_is_resumed_from_the_topic_and_its_candidates(archive, editor, signed_in):
    topic, client = introduce_topic(archive, editor, "Coffee", formula="coffee"), signed_in(editor)
    start_url = reverse("topic-check", args=[archive.pk, topic.pk])
    assert start_url in client.get(topic.get_absolute_url()).text
    check_url = client.post(start_url).url
    for response in (client.get(topic.get_absolute_url()), CandidatePage(client, topic).response):
        assert f'href="{check_url}">Go on checking' in response.text
        assert start_url not in response.text


def test_completion_asks_for_confirmation_only_while_likely_documents_remain(archive, editor, signed_in):
    topic, client = introduce_topic(archive, editor, "Coffee", formula="coffee"), signed_in(editor)
    assert "without the label: 28." in CandidatePage(client, topic).select("[name=complete]")["data-confirm"]
    add_topic_examples(topic, editor, sorted(COFFEE_KEYS))
    assert not CandidatePage(client, topic).select("[name=complete]").has_attr("data-confirm")


def test_a_completed_topic_lists_no_false_negatives_before_it_has_a_formula(archive, coffee, editor, signed_in):
    train_collection(archive)
    label_automatically(archive, editor, sorted(COFFEE_KEYS), Coffee=True)
    set_topic_completeness(coffee, editor, is_complete=True)
    page = signed_in(editor).get(coffee.get_absolute_url()).text
    assert "Once the topic has a formula" in page and "False negatives" not in page


def test_an_incomplete_topic_is_refused_in_a_task_and_its_queue_links_the_candidates(coffee, editor, signed_in):
    client, collection_id = signed_in(editor), coffee.collection_id
    fields = {"queue_kind": "suspects", "assignees": [editor.pk], "target_count": 2, "topics": [coffee.pk]}
    response = client.post(reverse("review-task-new", args=[collection_id]), fields | {"version": 0})
    assert "“Coffee” is incomplete" in response.text and not ReviewTask.objects.exists()
    page = client.get(reverse("review", args=[collection_id]), {"topic": "Coffee"}).text
    assert reverse("topic-candidates", args=[collection_id, coffee.pk]) in page
    page = client.get(reverse("sample-check-new", args=[collection_id]), {"topic": coffee.pk}).text
    assert "“Coffee” is incomplete" in page
