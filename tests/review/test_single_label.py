"""On a single-label collection, every suggestion is one choice that leaves its document exactly one topic."""

import numpy as np
import pytest
from bs4 import BeautifulSoup
from django.urls import reverse

from corpus.services.decisions import undo_action
from corpus.services.label_modes import set_label_mode
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic
from review.models import ReviewSettings
from review.selectors.bulk import list_bulk_rows
from review.selectors.exports import format_suspect_cells, iter_suspect_rows
from review.selectors.outlook import get_error_probabilities, get_queue_outlook
from review.selectors.ranking import get_current_ranking
from review.selectors.suggestions import get_suggestions
from review.selectors.suspects import count_likely_changes, iter_suspects
from tests.api.conftest import ApiClient
from tests.review.queue_client import HTMX_HEADERS, SWAPPED_NEWS, QueueClient, revert_user
from tests.support.client import read_form
from tests.support.factories import NEWS, get_document, get_label_names, get_topic, import_rows, train_collection

UNLABELLED_ROW = {"id": "unlabelled", "text": "Wheat, barley and a harvest on a tanker vessel in port."}


@pytest.fixture
def collection(empty):
    """The documents have no titles."""
    import_rows(empty, [row | {"title": ""} for row in [*SWAPPED_NEWS, UNLABELLED_ROW]])
    return empty


def select_texts(response, selector):
    elements = BeautifulSoup(response.text, "html.parser").select(selector)
    return [" ".join(element.get_text().split()) for element in elements]


def assert_one_topic_results(rows):
    assert rows
    for row in rows:
        changed_names = {change["topic"] for change in row["changes"]}
        assert changed_names and len(changed_names.symmetric_difference(row["labels"])) == 1, row


def test_every_suggestion_leaves_exactly_one_topic(empty, assessor, signed_in):
    import_rows(empty, [*NEWS, UNLABELLED_ROW])
    train_collection(empty)
    for options in ({}, *({"topic": get_topic(empty, name)} for name in ("Grain", "Ships"))):
        assert_one_topic_results(list(iter_suspect_rows(iter_suspects(empty, **options))))
    [change] = QueueClient(signed_in(assessor), empty, queue="unlabelled").response.context["question"].choice.changes
    assert change.is_addition
    merge_topics(get_topic(empty, "Ships"), get_topic(empty, "Money"), assessor)
    empty.refresh_from_db()
    rows = list(iter_suspect_rows(iter_suspects(empty)))
    assert_one_topic_results(rows)
    assert "ships-0" in [row["id"] for row in rows]


def test_the_api_lists_a_swap_with_reasons_and_drops_a_confirmed_document(trained, assessor):
    api = ApiClient(assessor, trained)
    [item] = api.get("suspects", limit=1, reasons="true").json()["items"]
    assert (item["id"], item["swap"]["remove"], item["swap"]["add"]) == ("swapped", "Ships", "Grain")
    reasons = {change["action"]: change["reasons"][0] for change in item["changes"]}
    assert reasons == {"add": "Has the topic’s words: wheat", "remove": "Lacks the topic’s words: vessel"}
    assert format_suspect_cells(item)["changes"].startswith("Ships → Grain ")

    set_label_mode(trained, "single")
    decision = {"document": "swapped", "version": item["version"], "request_key": "key"}
    refusal = api.post("decisions", **decision, topics={"Ships": False})
    assert (refusal.status_code, "exactly one topic" in refusal.text) == (400, True)
    assert api.post("decisions", **decision, topics={"Ships": True}).status_code == 200
    assert "swapped" not in [item["id"] for item in api.get("suspects", limit=100).json()["items"]]


def test_no_figure_counts_a_document_that_was_given_an_unsuggested_topic(trained, record_decision, assessor):
    def read_figures():
        outlook = get_queue_outlook(trained)
        assert outlook.next_document_count == len(list(iter_suspects(trained)))
        [probability] = get_error_probabilities(trained, np.array([get_document(trained, "swapped").pk]))
        return outlook.likely_error_count, count_likely_changes(trained, get_topic(trained, "Grain")), probability > 0

    assert read_figures() == (1, 1, True)
    action = record_decision("swapped", Ships=False, Money=True)
    assert read_figures() == (0, 0, False)
    undo_action(action, assessor)
    assert read_figures() == (1, 1, True)


def test_the_queue_offers_one_swap_and_numbers_every_topic(trained, open_queue, assessor):
    queue = open_queue(assessor)
    assert select_texts(queue.response, "#choice .swap") == ["Ships → Grain"]
    assert select_texts(queue.response, "#changes b") == ["Grain", "Money", "Ships"]
    assert select_texts(queue.response, "#changes label:has([checked]) b") == ["Grain"]
    assert all(text.startswith("The ") for text in select_texts(queue.response, "#around .entry > a:first-child"))

    queue.submit_answer(chosen=[get_topic(trained, "Money").pk])
    assert get_label_names(trained, "swapped") == ["Money"]
    assert select_texts(queue.response, "#last .what") == ["Ships → Money"]
    queue.undo_answer()
    assert (queue.submit_answer("keep"), get_label_names(trained, "swapped")) == ("swapped", ["Ships"])


def test_with_over_nine_topics_the_options_are_the_label_and_the_suggestions(trained, open_queue, assessor):
    for index in range(7):
        create_topic(trained, f"Topic {index}")
    response = open_queue(assessor).response
    assert select_texts(response, "#changes b") == ["Ships", "Grain"]
    assert select_texts(response, "[data-open-picker]:not([hidden])") == ["Another topic t"]


@pytest.mark.parametrize("names", [[], ["Grain", "Ships"]])
def test_the_queue_accepts_none_or_several_unless_the_mode_is_single(trained, open_queue, assessor, names):
    chosen = [get_topic(trained, name).pk for name in names]
    set_label_mode(trained, "single")
    queue = open_queue(assessor)
    assert not select_texts(queue.response, "[data-allow-several]")
    queue.submit_answer(chosen=chosen, allow_empty=True)
    assert (queue.response.status_code, get_label_names(trained, "swapped")) == (400, ["Ships"])
    set_label_mode(trained, "auto")
    open_queue(assessor).submit_answer(chosen=chosen, allow_empty=True)
    assert sorted(get_label_names(trained, "swapped")) == names


def set_probabilities(collection, key, **probabilities):
    """Overwrite the cached probabilities of one document's changes, by topic name."""
    current = get_current_ranking(collection)
    cells = current.ranking.list_cells(current.find_rows([get_document(collection, key).pk]))
    for name, probability in probabilities.items():
        is_topic = current.ranking.topic_indices[cells] == current.find_column(get_topic(collection, name))
        current.probabilities[cells[is_topic]] = current.ranking.probabilities[cells[is_topic]] = probability


@pytest.mark.parametrize(
    ("removal", "addition", "expected"),
    [(0.91, 0.6, ["Grain"]), (0.91, 0.46, []), (0.5, 0.3, []), (0.4, 0.3, ["Ships"])],
)
def test_only_a_likely_topic_is_preselected(trained, open_queue, assessor, removal, addition, expected):
    set_probabilities(trained, "swapped", Ships=removal, Grain=addition, Money=removal - addition)
    assert select_texts(open_queue(assessor).response, "#changes label:has([checked]) b") == expected


def test_an_answer_with_no_chosen_topic_saves_nothing(trained, open_queue, assessor, signed_in):
    set_probabilities(trained, "swapped", Ships=0.91, Grain=0.46, Money=0.45)
    page = signed_in(assessor).get(get_document(trained, "swapped").get_absolute_url())
    assert select_texts(page, "#choice .swap") == ["Ships → Grain"]
    assert not any(row.is_default for row in list_bulk_rows(trained, get_topic(trained, "Ships"), assessor))
    queue, action_count = open_queue(assessor), trained.actions.count()
    queue.submit_answer()
    assert (queue.response.status_code, queue.response.text) == (400, "Choose a topic first. Nothing was saved.")
    assert trained.actions.count() == action_count
    assert (open_queue(assessor).submit_answer("keep"), trained.actions.count()) == ("swapped", action_count + 1)
    assert get_label_names(trained, "swapped") == ["Ships"]


@pytest.mark.parametrize(("probability", "expected"), [(0.6, ["Grain"]), (0.4, None)])
def test_an_unlabelled_document_gets_only_a_likely_topic(trained, open_queue, assessor, probability, expected):
    suggestions = get_suggestions(trained).suggestions
    topic_ids = [get_topic(trained, name).pk for name in ("Grain", "Ships", "Money")]
    suggestions.columns[0] = np.searchsorted(suggestions.topic_ids, topic_ids)
    suggestions.probabilities[0] = probability, 0.3, 0.1
    open_queue(assessor, queue="unlabelled").submit_answer()
    assert get_label_names(trained, "unlabelled") == expected


def test_a_dispute_is_one_choice_with_both_reviewers_answers(trained, open_queue, assessor, colleague, editor):
    ReviewSettings.objects.create(collection=trained, double_check=100)
    set_label_mode(trained, "single")
    open_queue(assessor).submit_answer()
    open_queue(colleague).submit_answer("keep")
    queue = open_queue(editor, queue="disputed")
    assert select_texts(queue.response, "#choice .swap") == ["Grain → Ships"]
    assert "colleague says it has this topic" in queue.response.text
    queue.submit_answer(chosen=[get_topic(trained, "Ships").pk])
    assert get_label_names(trained, "swapped") == ["Ships"]


def test_a_new_run_does_not_change_the_open_question(trained, open_queue, assessor):
    expected = select_texts(open_queue(assessor).response, "#choice, #changes, #around")
    import_rows(
        trained, [{"text": f"Farmers harvest wheat and barley {index}.", "labels": ["Money"]} for index in range(30)]
    )
    train_collection(trained)
    queue = open_queue(assessor)
    assert select_texts(queue.response, "#choice, #changes, #around") == expected
    queue.submit_answer()
    assert queue.response.context["question"].run == trained.current_run


@pytest.mark.parametrize(("key", "expected"), [("KeyA", ["Grain"]), ("KeyK", ["Ships"]), ("Digit2", ["Money"])])
def test_the_document_page_decides_with_one_key(trained, assessor, signed_in, key, expected):
    client, document = signed_in(assessor), get_document(trained, "swapped")
    page = client.get(document.get_absolute_url())
    button = BeautifulSoup(page.text, "html.parser").select_one(f"[data-key={key}]")
    form = read_form(page, f"[data-key={key}]")[1] | {button["name"]: button["value"]}
    response = client.post(reverse("document-decide", args=[trained.pk, document.pk]), form, headers=HTMX_HEADERS)
    assert (get_label_names(trained, "swapped"), select_texts(response, "#choice")) == (expected, [])


@pytest.mark.parametrize(("name", "present"), [("Grain", "yes"), ("Ships", "no")])
def test_a_topics_page_corrects_with_a_swap(trained, assessor, signed_in, name, present):
    client, topic, document = signed_in(assessor), get_topic(trained, name), get_document(trained, "swapped")
    page, selector = client.get(topic.get_absolute_url()), f"#document-{document.pk} [data-key=Enter]"
    assert select_texts(page, selector) == ["Ships → Grain"]
    url = reverse("topic-decide", args=[trained.pk, topic.pk, document.pk])
    client.post(url, read_form(page, selector)[1] | {"present": present}, headers=HTMX_HEADERS)
    assert get_label_names(trained, "swapped") == ["Grain"]


def test_a_revert_skips_and_reports_what_the_mode_forbids(
    collection, record_decision, assessor, colleague, admin, signed_in
):
    record_decision("grain-1", Grain=False, Money=True)
    record_decision("swapped", Ships=False, Grain=True)
    record_decision("swapped", colleague, Grain=False, Money=True)
    set_label_mode(collection, "single")
    revert_user(signed_in(admin), collection, assessor)
    assert [get_label_names(collection, key) for key in ("grain-1", "swapped")] == [["Grain"], ["Money"]]
    assert "1 action was left as it is" in signed_in(admin).get(reverse("log", args=[collection.pk])).text
