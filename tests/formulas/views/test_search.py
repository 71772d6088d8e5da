import html
import re

import pytest
from django.urls import reverse

from classify.methods.registry import METHODS
from classify.selectors.classification import classify_records
from corpus.formats.record import Record
from corpus.services.withdrawal import set_document_withdrawn
from formulas.services import save_formula
from tests.support.factories import NEWS, get_document, import_rows


@pytest.fixture
def search_request(signed_in, assessor, collection):
    client = signed_in(assessor)
    return lambda **query: client.get(reverse("documents", args=[collection.pk]), query)


def get_result_keys(response):
    return [highlighted.document.key for highlighted in response.context["results"]]


def test_empty_query_paginates_all_documents(search_request):
    assert "62 documents" in search_request().text
    assert [key for page in range(1, 5) for key in get_result_keys(search_request(page=page))] == [
        row["id"] for row in NEWS
    ]


def test_query_matches_and_highlights_inflected_forms(search_request):
    response = search_request(q="title:wheat farmer")
    assert get_result_keys(response) == ["missing"]
    assert "1 of 62 documents" in response.text
    assert '<mark class="word">Farmers</mark>' in response.text


PASTED_TITLE = "Как не надо писать — R & D / QA (часть 1): «баги» * 3"
PASTED_TEXT = "Exports were not oil or gas, but wheat. Title:wheat is not a field. 今天的足球比赛非常精彩"


@pytest.mark.parametrize(
    "query",
    [
        PASTED_TITLE,
        "Как не надо писать",
        "R & D",
        "(часть 1",
        "ports were  not oil or gas, but wh",
        "«баги» * 3 Exports were",
        "球比赛非常精",
        "Not a drill",
    ],
)
def test_pasted_text_finds_its_document(search_request, collection, query):
    rows = [
        {"id": "pasted", "title": PASTED_TITLE, "text": PASTED_TEXT},
        {"id": "short", "title": "Not a drill", "text": "x"},
    ]
    import_rows(collection, rows)
    assert get_result_keys(search_request(q=query)) == ["short" if query == "Not a drill" else "pasted"]


@pytest.mark.parametrize(
    "query", ["ИИ не спасёт.", "STOCKS OFF 4.07", "OFF 4.07 IN CANADA AND PERU Zinc fell. ИИ не спа"]
)
def test_pasted_sentence_or_uppercase_headline_finds_its_document(search_request, collection, query):
    row = {"id": "pasted", "title": "ZINC STOCKS OFF 4.07 IN CANADA AND PERU", "text": "Zinc fell. ИИ не спасёт."}
    import_rows(collection, [row, {"id": "other", "text": "The logical AND of two bits"}])
    assert get_result_keys(search_request(q=query)) == ["pasted"]


def test_formula_keeps_its_meaning_although_a_document_contains_it(search_request, collection):
    import_rows(collection, [{"id": "pasted", "title": "Notes", "text": PASTED_TEXT}])
    assert get_result_keys(search_request(q="notes and not oil")) == []
    assert get_result_keys(search_request(q="title:wheat")) == ["missing"]
    assert "pasted" not in get_result_keys(search_request(q="not oil or barley", page=4))
    assert search_request(q="were not oil").context["page"].paginator.count == 0
    assert "Write “not” in place of “-”" in html.unescape(search_request(q="oil -gas").text)


def test_search_agrees_with_formula_classifier(search_request, trained, grain):
    formula = '(harvest and not barley) or "a loan" or lead:tanker*2'
    save_formula(grain, formula, None, 0)
    records = [Record(row["text"], row.get("title", ""), row["id"]) for row in NEWS]
    predicted_keys = [
        prediction.key
        for prediction in classify_records(trained, records, METHODS["formula"])
        if grain in prediction.labels
    ]
    assert get_result_keys(search_request(q=formula)) == predicted_keys != []


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ({"q": "bank", "has": "grain"}, ["spurious"]),
        ({"has": ["Grain", "Money"]}, ["spurious"]),
        ({"q": "wheat", "lacks": "Grain"}, ["missing"]),
        ({"unlabelled": "on"}, ["new"]),
        ({"q": "vessel", "part": "test"}, [f"ships-{number}" for number in range(16, 20)]),
        ({"has": "Ships", "part": "train"}, [f"ships-{number}" for number in range(16)]),
    ],
)
def test_filters_restrict_results(search_request, collection, query, expected):
    import_rows(collection, [{"id": "new", "text": "Wheat is dear."}])
    assert get_result_keys(search_request(**query)) == expected


def test_withdrawn_document_matches_only_by_key(search_request, collection):
    set_document_withdrawn(get_document(collection, "missing"), True)
    assert get_result_keys(search_request(q="title:wheat")) == []
    assert search_request(q="missing").context["key_match"].document.key == "missing"


def test_document_key_need_not_be_valid_formula(search_request, collection):
    import_rows(collection, [{"id": "doi:10.1/(a", "text": "A cited paper."}])
    response = search_request(q="doi:10.1/(a")
    assert "A cited paper." in response.text
    assert "column" not in response.text


def test_syntax_error_highlights_position(search_request):
    text = search_request(q="wheat and (barley").text
    assert "This bracket is never closed (column 11)." in text
    assert 'wheat and <mark class="excluded">(</mark>barley' in text


def test_spelling_correction_link_preserves_filters(search_request, collection):
    response = search_request(q="wheet and not barly", lacks="Grain")
    link = html.unescape(re.search(r'href="([^"]*)">wheat</a>', response.text)[1])
    corrected_response = response.client.get(reverse("documents", args=[collection.pk]) + link)
    assert corrected_response.context["filters"]["q"] == "wheat and not barly"
    assert get_result_keys(corrected_response) == ["missing"]


def test_unknown_topic_error_preserves_query(search_request):
    text = search_request(q="wheat", has="Gain").text
    assert "There is no topic named “Gain”." in text
    assert 'value="wheat"' in text


def test_html_in_documents_and_queries_is_escaped(search_request, collection):
    import_rows(collection, [{"id": "<i>", "title": "<script>x</script>", "text": "<script>spelt</script>"}])
    for query in ("spelt", "<i>", "(<script>", 'concept:"<script>"'):
        assert not re.search("<script>|<i>", search_request(q=query).text)


def test_full_text_highlights_query_terms(search_request, collection):
    import_rows(collection, [{"id": "long", "text": "Spelt. " + "Filler words. " * 100 + "More spelt."}])
    url = reverse("document-text", args=[collection.pk, get_document(collection, "long").pk])
    assert search_request().client.get(url, {"q": "spelt"}).text.count("<mark") == 2


def test_search_query_count_is_constant(search_request, query_counter):
    assert query_counter(lambda: search_request(q="vessel")) == query_counter(lambda: search_request(q='"a loan"'))


def test_empty_collection_shows_empty_state(empty, signed_in, assessor):
    assert "no documents yet" in signed_in(assessor).get(reverse("documents", args=[empty.pk]), {"q": "wheat"}).text


def test_search_requires_membership(collection, signed_in, outsider):
    assert signed_in(outsider).get(reverse("documents", args=[collection.pk])).status_code == 404
