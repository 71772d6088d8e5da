import gzip
import io
import json
import zipfile
from datetime import timedelta

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse
from django.utils import timezone

from corpus.models import Blob, Chunk, Document, Import, Topic
from corpus.services.decisions import LabelUpdate, record_decisions
from corpus.services.imports.uploads import upload_files
from rubricator.core.exceptions import UserError
from rubricator.jobs.models import Job
from tests.support.client import read_form
from tests.support.factories import NEWS, get_document, get_label_names, get_topic, import_rows, run_queued_steps

CSV = "id;text;labels;desk\n1;Порт открыт;Флот|Зерно;<b>north\n2;Новый урожай;зерно;south\n3;Ничего;[];\n4;Что-то;;\n"


def encode_choice(name):
    return name.encode().hex()


@pytest.fixture
def client(admin, signed_in):
    return signed_in(admin)


@pytest.fixture
def upload_file(empty, client):
    """A function that uploads a file and returns the URL of its preview."""

    def upload_file(content=CSV, name="news.csv", encoding="utf-8"):
        file = SimpleUploadedFile(name, content.encode(encoding) if isinstance(content, str) else content)
        return client.post(reverse("imports", args=[empty.pk]), {"files": file}).url

    return upload_file


def test_a_preview_reports_file_statistics_and_stores_no_documents(client, upload_file):
    page = client.get(upload_file(encoding="cp1251"))
    preview = page.context["preview"]
    assert (preview.document_count, preview.unlabelled_count, preview.no_topic_count) == (4, 1, 1)
    assert preview.top_topics == [["Зерно", 2], ["Флот", 1]]
    assert all(text in page.text for text in ("Порт открыт", "Automatic: Windows-1251", "Automatic: semicolon"))
    assert not any(model.objects.exists() for model in (Document, Topic, Job))


def test_a_changed_option_applies_to_the_preview_and_the_import(empty, client, upload_file):
    url, choices = upload_file(), {"label_column": encode_choice("desk"), "id_column": "none"}
    page = client.post(url, choices, follow=True)
    assert "&lt;b&gt;north" in page.text
    assert "<b>north" not in page.text
    client.post(url, choices | {"confirm": ""})
    run_queued_steps()
    assert sorted(topic.name for topic in Topic.objects.in_use(empty)) == ["<b>north", "south"]
    assert not Document.objects.filter(key="1").exists()
    assert not Blob.objects.filter(name="upload").exists()


def test_labels_and_their_separator_can_be_none(client, upload_file):
    url = upload_file()
    assert client.post(url, {"label_column": "none"}, follow=True).context["preview"].unlabelled_count == 4
    assert (
        client.post(url, {"label_separator": "none"}, follow=True).context["preview"].top_topics[0][0] == "Флот|Зерно"
    )


def test_multiple_label_columns_with_any_names_can_be_selected(client, upload_file):
    url = upload_file('text,paid,"Oil, gas",none\na,1,1,0\nb,1,0,1\n')
    selected = {"label_column": "several", "label_columns": [encode_choice("Oil, gas"), encode_choice("none")]}
    assert client.post(url, selected, follow=True).context["preview"].top_topics == [["Oil, gas", 1], ["none", 1]]


def test_columns_are_selectable_when_inference_fails(client, upload_file):
    url = upload_file("story,labels\nRain,Weather\n")
    page = client.get(url)
    assert "no column of text" in page.text
    assert f'<option value="{encode_choice("story")}">story' in page.text
    assert not client.post(url, {"text_column": encode_choice("story")}, follow=True).context["preview"].error


def test_an_invalid_line_is_reported_in_the_preview(client, upload_file):
    assert "news.jsonl, line 2" in client.get(upload_file('{"text": "a"}\n{"text": \n{"text": "b"}', "news.jsonl")).text


def test_an_undecodable_choice_is_rejected(client, upload_file):
    assert client.post(upload_file(), {"encoding": "ff"}).status_code == 400


def test_a_large_compressed_file_gets_one_preview_job_per_set_of_read_options(client, upload_file):
    url = upload_file(gzip.compress(("text,labels\n" + f"{'word ' * 200},a\n" * 1200).encode()), "news.csv.gz")
    assert "<progress" in client.get(url).text
    client.post(url, {"label_column": "none"})
    client.post(url, {"label_column": "none", "update_labels": "on"})
    run_queued_steps()
    assert client.get(url).context["preview"].unlabelled_count == 1200
    assert list(Job.objects.order_by("pk").values_list("state", flat=True)) == ["cancelled", "done"]


def test_confirming_twice_imports_once(client, upload_file):
    url = upload_file()
    responses = [client.post(url, {"confirm": "", "request_key": key}) for key in ("one", "one", "two")]
    assert [response.status_code for response in responses] == [302, 302, 409]
    assert Job.objects.count() == 1


def test_a_rejected_import_can_be_retried_with_other_options(collection, client, upload_file):
    document = Document.objects.select_related("content").get(key="spurious")
    url = upload_file(f"id,text,labels\nspurious,{document.content.text},Money\n")
    assert client.get(url).context["preview"].known_count == 1
    client.post(url, {"confirm": ""})
    run_queued_steps()
    page = client.get(url)
    assert "with other labels" in page.text and "--update" not in page.text
    client.post(url, read_form(page, "[name=confirm]")[1] | {"confirm": "", "update_labels": "on"})
    run_queued_steps()
    assert get_label_names(collection, "spurious") == ["Money"]


def test_a_preview_counts_each_kind_of_conflict_with_known_ids(collection, assessor, client, upload_file):
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(get_document(collection, "grain-3").pk, {get_topic(collection, "Grain").pk: False})],
    )
    changes = [{"text": "Rye"}, {"labels": ["Weather"]}, {"url": "https://example.org"}, {}, {}]
    url = upload_file(
        "\n".join(json.dumps(row | change) for row, change in zip(NEWS, changes, strict=False)), "news.jsonl"
    )
    page = client.get(url)
    conflicts = [conflict.example_ids for _option, _message, conflict in page.context["preview"].describe_conflicts()]
    assert conflicts == [["grain-0"], ["grain-1"], ["grain-2"], ["grain-3"]]
    assert page.context["unresolved_options"] == ["replace_text", "update_labels"]
    assert client.post(url, {"replace_text": "on"}, follow=True).context["unresolved_options"] == ["update_labels"]


def test_overriding_known_ids_needs_a_preview_of_the_imports_now_in_use(collection, client, upload_file):
    url = upload_file("id,text,labels\nnew,Rain,Weather\n")
    fields = read_form(client.get(url), "[name=confirm]")[1]
    import_rows(collection, [{"id": "new", "text": "Snow"}])
    assert client.post(url, fields | {"confirm": "", "replace_text": "on"}).status_code == 409
    assert "1 known id has another text" in client.get(url).text


def test_the_split_column_the_format_and_the_header_are_configurable(empty, client, upload_file):
    url = upload_file("text,labels,fold\nRain,Weather,test\n,Weather,test\n")
    assert client.post(url, {"header": "no"}, follow=True).context["preview"].files[0].columns[0] == "column 1"
    assert client.post(url, {"format": encode_choice("lines")}, follow=True).context["preview"].document_count == 3
    client.post(url, {"split_column": encode_choice("fold"), "confirm": ""})
    run_queued_steps()
    assert Document.objects.get().split == "test"
    assert Import.objects.get().summary_text == "1 added, 1 empty row skipped"


def test_a_repeated_upload_is_stored_once(empty, client):
    def post_file(content):
        file = SimpleUploadedFile("news.csv", content.encode())
        return client.post(reverse("imports", args=[empty.pk]), {"files": file, "request_key": "one"})

    assert post_file(CSV).url == post_file(CSV).url
    assert post_file(CSV + "5;Ещё;;\n").status_code == 409
    assert (Import.objects.count(), Blob.objects.count()) == (1, 1)


def test_a_discarded_upload_is_deleted(client, upload_file):
    client.post(upload_file() + "discard/")
    assert not any(model.objects.exists() for model in (Import, Blob, Chunk))


def test_an_unconfirmed_upload_expires_after_a_day(collection, client, upload_file):
    upload_file(name="old.csv")
    Import.objects.update(created_at=timezone.now() - timedelta(hours=25))
    upload_file(name="new.csv")
    assert sorted(Import.objects.values_list("name", flat=True)) == ["new.csv", "rows.jsonl"]
    assert Blob.objects.filter(name="upload").count() == 1


def test_only_an_admin_sees_confirms_or_discards_an_upload(upload_file, editor, signed_in):
    url, editor_client = upload_file(), signed_in(editor)
    responses = [editor_client.get(url), editor_client.post(url, {"confirm": ""}), editor_client.post(url + "discard/")]
    assert [response.status_code for response in responses] == [403] * 3


def make_zip_bomb():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.txt", bytes(70 << 20))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", bytes, "is empty"),
        ("a.docx", lambda: b"PK", "save it as text"),
        ("a.zip", make_zip_bomb, "expands to more than 64 MB"),
        ("a.zip", lambda: b"PK\x03\x04 cut", "damaged or cut short"),
    ],
)
def test_an_invalid_upload_is_rejected_before_it_is_stored(empty, monkeypatch, name, content, message):
    monkeypatch.delattr("corpus.services.imports.uploads.write_blob_file")
    with pytest.raises(UserError, match=message):
        upload_files(empty, None, [(name, io.BytesIO(content()))])
    assert not Import.objects.exists()


def test_an_oversized_file_rejects_the_entire_upload(empty, tmp_path):
    with (tmp_path / "big").open("w+b") as large_file:
        large_file.write(b"[{")
        large_file.truncate(257 << 20)
        with pytest.raises(UserError, match=r"big\.json is larger than 256 MB"):
            upload_files(empty, None, [("small.csv", io.BytesIO(CSV.encode())), ("big.json", large_file)])
    assert not Chunk.objects.exists()
