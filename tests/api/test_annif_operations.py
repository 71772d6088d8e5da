"""Annif's operations and errors. `.ci/try-annif` checks them against its specification."""

import json
import unicodedata

import pytest
from django.db import OperationalError

from classify.api import annif
from corpus.label_updates import LabelUpdate
from corpus.models import Document, Import, LabelMode, Topic
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.exports import export_labels
from corpus.services.decisions import record_decisions
from corpus.services.imports.jobs import start_import
from corpus.services.label_modes import set_label_mode
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import create_topic
from tests.support.factories import NEWS, get_topic, import_rows, run_queued_steps

TEXT = "Barley was loaded at the pier."
GRAIN_URI = "http://example.org/grain"


@pytest.fixture
def send_learn(empty, admin, api):
    api_client = api(admin)
    url = api_client.build_url(f"/projects/{empty.pk}/learn")
    return lambda *documents: api_client.client.post(url, json.dumps(documents), content_type="application/json")


def build_document(*uris, text=TEXT):
    return {"text": text, "subjects": [{"uri": uri} for uri in uris]}


def list_learned_rows(collection):
    """Run the imports, and return the exported rows that are not from `NEWS`."""
    run_queued_steps()
    rows = map(json.loads, b"".join(export_labels(collection, "jsonl")).splitlines())
    return [row for row in rows if row["id"] not in {news_row["id"] for news_row in NEWS}]


def list_learned_labels(collection):
    return [row["labels"] and sorted(row["labels"]) for row in list_learned_rows(collection)]


def assert_problem(response, status, detail):
    assert (response.status_code, response["Content-Type"]) == (status, "application/problem+json")
    assert response.json().keys() == {"type", "title", "status", "detail"}
    assert response.json()["status"] == status
    assert detail in response.json()["detail"]


def test_a_project_has_the_vocabulary_of_its_topics_in_use(collection, assessor, outsider, api):
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Grain"), None)
    expected = {"vocab_id": str(collection.pk), "languages": ["en"], "size": 2, "loaded": True}
    assert api(assessor).get("/vocabs").json() == {"vocabs": [expected]}
    assert api(assessor).get(f"/projects/{collection.pk}").json()["vocab"] == expected
    assert api(outsider).get("/vocabs").json() == {"vocabs": []}


def test_errors_are_problem_details(collection, assessor, api):
    api_client, project = api(assessor), f"/projects/{collection.pk}"
    assert_problem(api_client.post_form(f"{project}/suggest", text="a"), 503, "has not been trained")
    assert_problem(api_client.post(f"{project}/suggest-batch", documents=[]), 503, "has not been trained")
    assert_problem(api_client.post_form(f"{project}/suggest", text="a", limit=-1), 400, "limit: Input should be")
    assert_problem(api_client.post_form(f"{project}/suggest", text="a", language="sv"), 400, "only in “en”")
    assert_problem(api_client.post(f"{project}/suggest-batch", documents=[{}]), 400, "documents.0.text: Field required")
    assert_problem(api_client.post(f"{project}/suggest-batch", documents=[{"text": ""}] * 33), 400, "at most 32")
    assert_problem(api_client.post("/detect-language", text="a", languages=["en", "qq"]), 400, "“qq”")
    assert_problem(api_client.get(f"{project}/unknown"), 404, "Not Found")
    assert_problem(api_client.get(f"{project}/suggest"), 405, "Method Not Allowed")
    assert_problem(api_client.client.get("/api/v1/", headers={"Authorization": ""}), 401, "token")


def test_a_database_outage_is_a_problem_detail(assessor, api, monkeypatch):
    def raise_outage(user):
        raise OperationalError("database is locked")

    monkeypatch.setattr(annif, "filter_accessible_collections", raise_outage)
    api_client = api(assessor)
    api_client.client.raise_request_exception = False
    assert_problem(api_client.get("/projects"), 503, "database")


def test_an_oversized_request_gets_413_as_text(assessor, api):
    response = api(assessor).post_form("/projects/1/suggest", text="a" * 3_000_000)
    assert (response.status_code, response["Content-Type"].partition(";")[0]) == (413, "text/plain")
    assert "2.5 MB" in response.text


def test_the_title_in_metadata_is_classified(trained, assessor, api):
    project, title = f"/projects/{trained.pk}", "Tanker crew left the port"
    single = api(assessor).post_form(f"{project}/suggest", text="", metadata_title=title, language="en").json()
    [batch] = (
        api(assessor).post(f"{project}/suggest-batch", documents=[{"text": "", "metadata": {"title": title}}]).json()
    )
    assert single["results"][0]["label"] == "Ships"
    assert batch == single | {"document_id": None}


@pytest.mark.parametrize(
    ("text", "languages", "expected"),
    [
        ("A quick brown fox jumped over the lazy dog.", ["fi", "sv", "en"], "en"),
        ("Nopea ruskea kettu hyppäsi laiskan koiran yli.", ["en", "fin", "fi"], "fin"),
        ("Den raske brune reven hoppet over den late hunden.", ["en", "nb"], "nb"),
        ("Ракета вывела спутник на орбиту.", ["en", "fi"], None),
        ("12 345", ["en"], None),
        ("", ["en"], None),
    ],
)
def test_the_language_is_detected_among_the_candidates(outsider, api, text, languages, expected):
    results = api(outsider).post("/detect-language", text=text, languages=languages).json()["results"]
    scores = [result["score"] for result in results]
    assert results[0]["language"] == expected
    assert (scores, sum(scores)) == (sorted(scores, reverse=True), pytest.approx(1))
    assert scores[0] > 0.8


def test_learn_stores_titles_metadata_and_missing_subjects(collection, send_learn):
    metadata = {"title": "Pier", "labels": "x", "year": "2020"}
    documents = [build_document("Grain") | {"metadata": metadata}, build_document(text="b"), {"text": "c"}]
    assert send_learn(*documents, build_document(" ", text="d"), build_document("Grain", text=" ")).status_code == 204
    first, *others = list_learned_rows(collection)
    expected = {"title": "Pier", "text": TEXT, "labels": ["Grain"], "metadata.labels": "x", "year": "2020"}
    assert expected.items() <= first.items()
    assert [(row["text"], row["labels"]) for row in others] == [("b", []), ("c", None), ("d", None)]


@pytest.mark.parametrize("documents", [[], [{}]])
def test_learn_without_texts_starts_no_import(empty, send_learn, documents):
    assert send_learn(*documents).status_code == 204
    assert not Import.objects.exists()


def test_subjects_are_resolved_by_uri_then_by_label(collection, send_learn):
    grain, ships, money = (get_topic(collection, name) for name in ("Grain", "Ships", "Money"))
    Topic.objects.filter(pk=money.pk).update(code="http://example.org/money")
    merge_topics(ships, grain, None)
    subjects = [
        {"uri": f"https://other-host.example{ships.get_absolute_url()}"},
        {"uri": GRAIN_URI, "label": "grain"},
        {"uri": "http://example.org/homonym", "label": "Money"},
        {"uri": f"https://other-host.example/c/{collection.pk + 1}/topics/{grain.pk}/"},
    ]
    send_learn(*({"text": f"text {index}", "subjects": [subject]} for index, subject in enumerate(subjects)))
    assert list_learned_labels(collection) == [["Grain"], ["Grain"], [subjects[2]["uri"]], [subjects[3]["uri"]]]


def test_queued_calls_for_one_text_apply_in_order(collection, send_learn):
    for uri in ("Grain", "Grain", "Ships", "Grain"):
        assert send_learn(build_document(uri)).status_code == 204
    assert list_learned_labels(collection) == [["Grain"]]
    send_learn(build_document("Ships"), build_document("Money", text=f" {TEXT}\n"))
    send_learn({"text": TEXT})
    assert list_learned_labels(collection) == [["Money", "Ships"]]


def test_learn_relabels_the_documents_that_a_file_imported_with_their_own_ids(empty, send_learn):
    row = {"title": "Pier", "text": f"{TEXT} Café.", "labels": ["Grain"], "source": "wire"}
    rows = [row | {"id": "a", "split": "train"}, row | {"id": "b", "split": "test"}]
    import_rows(empty, [*rows, row | {"id": "c", "split": "train", "title": "Quay"}])
    expected = [row | {"labels": ["Ships"]} for row in list_learned_rows(empty)[:2]] + list_learned_rows(empty)[2:]
    texts = [row["text"], unicodedata.normalize("NFD", row["text"])]
    response = send_learn(*(build_document("Ships", text=text) | {"metadata": {"title": "Pier"}} for text in texts))
    assert response.status_code == 204
    assert list_learned_rows(empty) == expected


def test_learn_does_not_overrule_a_decision(collection, assessor, send_learn):
    send_learn(build_document("Grain"))
    [row] = list_learned_rows(collection)
    update = LabelUpdate(Document.objects.get(key=row["id"]).pk, {get_topic(collection, "Grain").pk: True})
    record_decisions(collection, assessor, [update])
    send_learn(build_document("Ships"))
    assert list_learned_labels(collection) == [["Grain", "Ships"]]


@pytest.mark.parametrize(("uris", "detail"), [(["Grain", "Ships"], "Exactly one topic"), (["u" * 201], "longer than")])
def test_learn_rejects_what_would_fail_its_job(empty, send_learn, uris, detail):
    set_label_mode(empty, LabelMode.SINGLE)
    assert_problem(send_learn(build_document("Grain", text="a"), build_document(*uris)), 400, detail)
    assert not Import.objects.exists()


def test_learn_rejects_a_document_whose_text_was_replaced(collection, send_learn):
    send_learn(build_document("Grain"))
    [row] = list_learned_rows(collection)
    import_rows(collection, [row | {"text": "Another text"}], replace_text=True)
    assert_problem(send_learn(build_document("Ships")), 400, row["id"])


def test_a_failed_learn_job_can_be_started_again(empty, send_learn):
    create_topic(empty, "Grain")
    send_learn(build_document("Grain", "Ships"))
    set_label_mode(empty, LabelMode.SINGLE)
    assert list_learned_rows(empty) == []
    set_label_mode(empty, LabelMode.MULTI)
    imported = Import.objects.get()
    start_import(imported, ImportOptions.from_json(imported.options))
    assert list_learned_labels(empty) == [["Grain", "Ships"]]
