import io
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from corpus.models import Blob, Topic, TopicListUpload
from corpus.selectors.exports import iter_topic_rows
from corpus.services.imports.topic_lists import start_topic_list_import
from corpus.services.imports.uploads import discard_expired_uploads
from corpus.services.topic_merges import merge_topics
from corpus.services.topics import edit_topic
from review.selectors.exports import stream_export
from rubricator.jobs.models import Job
from tests.support.client import read_form
from tests.support.factories import get_label_names, get_topic, import_file, run_queued_steps

TABLE = "id,name,parent,guideline\n11,Wheat,1,Not barley.\n1,Crops,,\n2,Rye,crops,\n"
VOCABULARY = "<http://example.org/Grain>\tЗерно\t633\n<http://example.org/Ship>\tФлот\n"
CORPUS = "Порт отгрузил пшеницу.\t<http://example.org/Grain> <http://example.org/Ship>\n".encode()
SKOS = """@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <http://example.org/> .
:crops skos:prefLabel "Crops"@en, "Культуры"@ru ; skos:narrower :wheat .
:wheat skos:prefLabel "Wheat"@en, "Пшеница"@ru ; skos:broader :elsewhere ;
    skos:definition "A cereal."@en, "Злак."@ru ; skos:scopeNote "Not flour."@en, "Не мука."@ru .
"""


def load_topic_list(collection, content, name="topics.csv", language="en"):
    """Return the job's error message, which is empty on success."""
    data = content.encode() if isinstance(content, str) else content
    job = start_topic_list_import(collection, None, name, io.BytesIO(data), language)
    run_queued_steps()
    job.refresh_from_db()
    return job.error


def list_topics(collection):
    return [(row["name"], row["parent"], row["guideline"]) for row in iter_topic_rows(collection)]


def test_a_table_sets_parents_by_id_or_name(empty):
    load_topic_list(empty, TABLE)
    assert list_topics(empty) == [("Crops", None, ""), ("Rye", "Crops", ""), ("Wheat", "Crops", "Not barley.")]
    assert not Blob.objects.exists()


def test_a_russian_table_from_excel_is_read(empty):
    load_topic_list(empty, "Рубрика;Родитель;Описание\nЗерно;;\nПшеница;Зерно;Без муки\n".encode("cp1251"))
    assert list_topics(empty) == [("Зерно", None, ""), ("Пшеница", "Зерно", "Без муки")]


def test_skos_names_and_guidelines_use_the_selected_language(empty):
    load_topic_list(empty, SKOS, "topics.ttl", "ru")
    assert list_topics(empty) == [("Культуры", None, ""), ("Пшеница", "Культуры", "Злак.\nНе мука.")]
    assert get_topic(empty, "http://example.org/wheat").name == "Пшеница"


@pytest.mark.parametrize("list_first", [True, False])
def test_uri_labels_resolve_to_their_topics(empty, list_first):
    steps = [
        lambda: load_topic_list(empty, VOCABULARY, "vocabulary.tsv"),
        lambda: import_file(empty, "corpus.tsv", CORPUS),
    ]
    for step in steps if list_first else reversed(steps):
        step()
    assert get_label_names(empty, empty.imports.get().documents.get().key) == ["Зерно", "Флот"]
    assert Topic.objects.count() == 2


def test_reloading_preserves_manual_edits(empty):
    load_topic_list(empty, TABLE)
    edit_topic(get_topic(empty, "Rye"), name="Winter rye", guideline="Ours.", parent=None)
    merge_topics(get_topic(empty, "Crops"), get_topic(empty, "Wheat"), None)
    assert load_topic_list(empty, TABLE) == ""
    assert list_topics(empty) == [("Wheat", None, "Not barley."), ("Winter rye", "Wheat", "Ours.")]


def test_a_list_can_invert_a_hierarchy(empty):
    load_topic_list(empty, "name,parent\nA,\nB,A\nC,\n")
    assert load_topic_list(empty, "name,parent\nA,B\nB,C\n") == ""
    assert list_topics(empty) == [("A", "B", ""), ("B", "C", ""), ("C", None, "")]


def test_duplicate_names_are_disambiguated_by_id(empty):
    load_topic_list(empty, "id,name\n19,Other\n29,Other\n")
    assert [name for name, *_ in list_topics(empty)] == ["Other", "Other (29)"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("name,parent\nA,\nB,Typo\n", "line 3: the parent “Typo” is not a topic"),
        ("name,parent\nA,B\nB,A\n", "line 3: under “A”, “B” would lie under itself"),
        ("name\nA\n a \n", "line 3: the topic “a” is listed twice"),
        ("id,name\n1,A\n1,B\n", "line 3: “B” shares an id or a name with “A”"),
        ("id,name\n1,A\n2,\n", "line 3: the topic has no name"),
        (f"name\n{'x' * 201}\n", "line 2: the topic’s name is longer than 200"),
        ("id,name\nGrain,Ships\n", "line 2: “Ships” and “Grain” are two different topics"),
        ("one,two\na,b\n", "has no column of topics"),
        ("name\n", "must list from 1"),
    ],
)
def test_an_invalid_list_reports_its_row_and_changes_nothing(collection, content, message):
    before = list_topics(collection)
    assert message in load_topic_list(collection, content)
    assert list_topics(collection) == before


@pytest.mark.parametrize("file_format", ["csv", "xlsx"])
def test_exported_topics_load_as_the_same_list(empty, file_format):
    from corpus.services.collections import create_collection

    load_topic_list(empty, TABLE)
    copy = create_collection("Copy")
    load_topic_list(copy, b"".join(stream_export(empty, "topics", file_format)), f"topics.{file_format}")
    assert list(iter_topic_rows(copy)) == list(iter_topic_rows(empty))


@pytest.fixture
def upload_list(empty, editor, signed_in):
    """Upload a list as an editor, and return the client and the preview page."""

    def upload_list(content, **fields):
        client, file = signed_in(editor), SimpleUploadedFile("topics.csv", content.encode())
        url = client.post(reverse("import-topics", args=[empty.pk]), {"file": file, "language": "en", **fields}).url
        run_queued_steps()
        return client, client.get(url)

    return upload_list


def confirm_upload(client, page):
    url, fields = read_form(page, "[name=confirm]")
    response = client.post(url, fields | {"confirm": ""})
    run_queued_steps()
    return client.get(response.url)


def test_a_list_is_previewed_and_then_loaded_once(empty, upload_list):
    load_topic_list(empty, "name,guideline\nWheat,Any cereal.\nCrops,\n")
    client, page = upload_list(TABLE)
    preview = page.context["preview"]
    assert [row["name"] for row in preview.added] == ["Rye"]
    assert preview.changed[0]["old"] == {"code": "", "parent": "", "guideline": "Any cereal."}
    assert Topic.objects.count() == 2
    for _ in range(2):
        assert "Topics in the collection now: 3" in confirm_upload(client, page).text
    assert (Job.objects.filter(kind="topics").count(), Blob.objects.count()) == (2, 0)


def test_a_list_does_not_replace_a_guideline_that_its_preview_did_not_show(empty, upload_list):
    load_topic_list(empty, "name\nWheat\n")
    client, page = upload_list(TABLE)
    edit_topic(get_topic(empty, "Wheat"), name="Wheat", guideline="An hour of work", parent=None)
    assert "changed after the preview" in confirm_upload(client, page).text
    assert list_topics(empty) == [("Wheat", None, "An hour of work")]


def test_a_rejected_repeated_or_expired_upload_leaves_no_rows(upload_list):
    for _ in range(2):
        client, page = upload_list("name,parent\nWheat,Crops\n", request_key="one")
    assert "is not a topic" in page.text
    assert Blob.objects.count() == 1
    client.post(page.request["PATH_INFO"])
    assert not Blob.objects.exists()

    upload_list(TABLE)
    TopicListUpload.objects.update(created_at=timezone.now() - timedelta(hours=25))
    discard_expired_uploads()
    assert not any(model.objects.exists() for model in (Blob, TopicListUpload, Topic))
