import pytest
from bs4 import BeautifulSoup
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from corpus.services.withdrawal import set_document_withdrawn
from formulas.selectors.formulas import get_formula_version
from formulas.selectors.search import DocumentFilter, find_filter_ids
from formulas.services import save_formula
from rubricator.core.exceptions import UserError
from tests.api.conftest import ApiClient
from tests.support.factories import get_document, get_topic, import_rows
from tests.support.metadata import NEWS_WITH_METADATA, list_desk_keys

HOSTILE_TEXT = '<b>"x" & {{ y }}</b> or (z'


@pytest.fixture
def collection(empty):
    import_rows(empty, NEWS_WITH_METADATA)
    return empty


@pytest.fixture
def search(signed_in, assessor, collection):
    client = signed_in(assessor)
    return lambda q="", **query: client.get(reverse("documents", args=[collection.pk]), {"q": q, **query})


def list_result_keys(response):
    return [highlighted.document.key for highlighted in response.context["results"]]


def list_links(response, selector):
    return {link.text: link["href"] for link in BeautifulSoup(response.text, "html.parser").select(selector)}


def test_conditions_combine_with_words_and_label_filters(search):
    response = search('wheat desk:"new york" date:2020-02..2020-05', has="Grain", part="train")
    assert list_result_keys(response) == ["grain-1", "grain-4", "grain-13"]
    assert '<mark class="word">wheat</mark>' in response.text


def test_an_unknown_field_lists_the_fields_and_an_unknown_value_gets_a_correction(search):
    assert (
        "no metadata field “dsk” (column 1). The metadata fields are: date, desk, pages, tags." in search("dsk:a").text
    )
    assert list_links(search("wheat desk:Londn"), ".notice a") == {"desk:London": "?q=wheat+and+desk%3ALondon"}


def test_the_page_lists_the_fields_with_links_that_narrow_the_query(search, signed_in, assessor, collection):
    links = list_links(search("(wheat or port) desk:london"), "#metadata-fields a")
    assert list(links) == ["2020-01-15..2020-12-15", "London", "New York", "Москва", "0..68", "a", "t0", "t1"]
    response = signed_in(assessor).get(reverse("documents", args=[collection.pk]) + links["Москва"])
    assert response.context["filters"]["q"] == "(wheat or port) and desk:Москва"


def test_each_metadata_value_links_to_its_filter_and_stays_text(search, signed_in, assessor, collection):
    import_rows(
        collection,
        [
            {
                "id": "odd",
                "text": "Odd.",
                "labels": ["Grain"],
                HOSTILE_TEXT: [HOSTILE_TEXT, "1.50"],
                "by": {"name": "AP"},
            }
        ],
    )
    client = signed_in(assessor)
    response = client.get(get_document(collection, "odd").get_absolute_url())
    links = list_links(response, ".metadata a")
    assert list(links) == [HOSTILE_TEXT, "1.50", "AP"]
    for url in links.values():
        assert list_result_keys(client.get(url)) == ["odd"]
    assert HOSTILE_TEXT not in response.text + client.get(links["AP"]).text + search("nothing:x").text


@pytest.mark.parametrize("pasted_text", ["desk:London was closed", "Note:wheat is up", "pages:many", "desk:Oslo"])
def test_pasted_text_with_a_field_name_finds_its_document(search, collection, pasted_text):
    import_rows(
        collection, [{"id": "pasted", "text": "The desk:London was closed. Note:wheat is up, pages:many desk:Oslo"}]
    )
    assert list_result_keys(search(pasted_text)) == ["pasted"]
    assert search("desk:London").context["page"].paginator.count == len(list_desk_keys("London"))


def test_the_filter_follows_replaced_and_withdrawn_documents(search, collection):
    assert list_result_keys(search("pages:0..1")) == ["grain-0", "grain-1"]
    import_rows(collection, [NEWS_WITH_METADATA[0] | {"pages": 500}], replace_text=True)
    set_document_withdrawn(get_document(collection, "grain-1"), True)
    assert list_result_keys(search("pages:0..1")) == []
    assert list_result_keys(search("pages:500")) == ["grain-0"]


def test_a_new_filter_reads_no_metadata_once_it_is_loaded(collection):
    find_filter_ids(collection, DocumentFilter("pages:1"))
    with CaptureQueriesContext(connection) as queries:
        assert len(find_filter_ids(collection, DocumentFilter("desk:London"))) == len(list_desk_keys("London"))
    assert not any("metadata_json" in query["sql"] for query in queries)


def test_a_topic_formula_with_metadata_is_refused(collection, editor):
    grain = get_topic(collection, "Grain")
    with pytest.raises(UserError, match="cannot use the metadata field “desk”, since a new text has no metadata"):
        save_formula(grain, "wheat and desk:London", editor, get_formula_version(grain))


def test_the_api_filters_documents(collection, assessor):
    api = ApiClient(assessor, collection)
    assert [item["id"] for item in api.get("documents", q="desk:москва").json()["items"]] == list_desk_keys("Москва")
    assert api.get("documents", q="desk:москва", id="grain-0").json()["items"] == []
    response = api.get("documents", q="pages:>x")
    assert (response.status_code, "needs a number" in response.json()["detail"]) == (400, True)
