import pytest
from django.urls import reverse

from corpus.services.label_modes import set_label_mode
from review.selectors.suspects import iter_suspects
from tests.api.conftest import ApiClient
from tests.review.test_feedback import list_calibrating_keys
from tests.support.factories import get_label_names, get_topic, import_rows
from tests.support.metadata import NEWS_WITH_METADATA, list_desk_keys


@pytest.fixture
def collection(empty):
    import_rows(empty, NEWS_WITH_METADATA)
    return empty


def skip_all_documents(queue):
    return list(iter(lambda: queue.document_key and queue.submit_answer("skip"), None))


def test_each_queue_has_only_the_matching_documents_in_its_usual_order(trained, open_queue, assessor, editor):
    london_keys = list_desk_keys("London")
    all_keys = skip_all_documents(open_queue(editor))
    assert skip_all_documents(open_queue(assessor, q="desk:london")) == [key for key in all_keys if key in london_keys]
    queue = open_queue(assessor, q="desk:london", queue="unlabelled")
    assert sorted(skip_all_documents(queue)) == ["new-1", "new-4"]
    assert "None of the documents that match the filter" in queue.response.text
    assert open_queue(assessor, q="pages:7", queue="skipped").document_key == "grain-7"
    assert open_queue(assessor, q="pages:7", lacks="Grain", queue="skipped").document_key is None


def test_a_filter_survives_an_answer_an_undo_and_a_reload(trained, open_queue, assessor):
    assert open_queue(assessor).document_key not in ("grain-3", "grain-4")
    queue = open_queue(assessor, q="pages:3..4")
    first_key = queue.submit_answer("keep")
    assert {first_key, queue.document_key} == {"grain-3", "grain-4"}
    assert queue.response.text.count("?q=pages%3A3..4") >= 4  # the answer buttons, and undo
    queue.undo_answer()
    assert queue.document_key == open_queue(assessor, q="pages:3..4").document_key == first_key
    assert open_queue(assessor).document_key not in ("grain-3", "grain-4")


def test_an_invalid_filter_is_explained_and_loses_no_answer(trained, open_queue, assessor):
    queue = open_queue(assessor, q="title:wheat")
    queue.query = {"q": "gone:x"}
    assert get_label_names(trained, queue.submit_answer()) == ["Grain"]
    assert queue.document_key is None
    assert "The metadata fields are: date, desk" in queue.response.text


@pytest.mark.usefixtures("full_double_checking")
def test_double_checks_are_filtered_too(trained, open_queue, assessor, colleague):
    open_queue(assessor, q="pages:3").submit_answer("keep")
    assert open_queue(colleague, q="pages:4").document_key == "grain-4"
    assert open_queue(colleague, q="pages:0..9").response.context["question"].double_check


def test_filtered_answers_do_not_calibrate(trained, open_queue, assessor):
    open_queue(assessor, q="pages:3").submit_answer("keep")
    api = ApiClient(assessor, trained)
    [item] = api.get("suspects", q="pages:4").json()["items"]
    assert api.post(
        "decisions", document="grain-4", version=item["version"], request_key="a", topics={"Grain": True}
    ).json()["action"]
    unfiltered_key = open_queue(assessor, topic="Ships").submit_answer("keep")
    assert list_calibrating_keys(trained) == {unfiltered_key}


@pytest.mark.parametrize("label_mode", ["multi", "auto"])  # "auto" is single-label on these documents
def test_several_topics_list_the_union_of_their_suspects(trained, label_mode):
    set_label_mode(trained, label_mode)
    topics = [get_topic(trained, name) for name in ("Grain", "Ships")]
    ids_by_topic = [[suspect.document_id for suspect in iter_suspects(trained, topic)] for topic in topics]
    ids = [suspect.document_id for suspect in iter_suspects(trained, topics)]
    assert sorted(ids) == sorted({*ids_by_topic[0], *ids_by_topic[1]})
    assert ids[0] == ids_by_topic[0][0]


def test_an_empty_suspects_queue_links_the_unlabelled_matches_of_its_filter(trained, signed_in, assessor):
    import_rows(trained, [{"text": "Zinc output."}, {"text": "Zinc and tin."}, {"text": "Tin.", "labels": ["Money"]}])
    client, url = signed_in(assessor), reverse("review", args=[trained.pk])
    for query, has_link in [("zinc", True), ("tin", True), ("lead", False)]:
        assert (f'?queue=unlabelled&amp;q={query}">Label documents' in client.get(url, {"q": query}).text) == has_link


def test_a_collection_without_labels_offers_labelling_instead_of_training(empty, signed_in, admin):
    import_rows(empty, [{"text": "Zinc output."}])
    page = signed_in(admin).get(reverse("review", args=[empty.pk])).text
    assert "Label documents" in page and "Train now" not in page
