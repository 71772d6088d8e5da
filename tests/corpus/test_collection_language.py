"""The language and the label mode in the import preview, the settings, the API and the commands."""

import json

import pytest
from bs4 import BeautifulSoup
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from tests.api.conftest import ApiClient
from tests.operation.helpers import FIRST_BACKUP, SECOND_BACKUP, run_expecting_error, run_python
from tests.support.client import read_form
from tests.support.factories import GERMAN_ROWS, NEWS, run_queued_steps

GERMAN_LINES = "\n".join(map(json.dumps, GERMAN_ROWS))
PRINT_COLLECTIONS = """
from corpus.models import Collection
from corpus.selectors.runs import get_run_snapshot
from corpus.text.version import ANALYZER_VERSION
for collection in Collection.objects.filter(deleted=False).exclude(current_run=None):
    index = get_run_snapshot(collection.current_run).document_set.index
    print(collection.name, collection.language, index.language, index.analyzer_version == ANALYZER_VERSION)
"""


def make_upload(lines=GERMAN_LINES):
    return SimpleUploadedFile("rows.jsonl", lines.encode())


def select_element(response, selector):
    return BeautifulSoup(response.text, "html.parser").select_one(selector)


def post_settings(client, collection, **fields):
    page = client.get(url := reverse("settings", args=[collection.pk]))
    forms = [page.context[f"{name}_form"] for name in ("general", "language", "formula", "retraining", "encoder")]
    data = {field.html_name: field.value() for form in forms for field in form if field.value()}
    return client.post(url, data | {"version": page.context["version"]} | fields, follow=True)


def test_preview_shows_the_detected_language_and_accepts_another(empty, admin, signed_in):
    client = signed_in(admin)
    page = client.post(reverse("imports", args=[empty.pk]), {"files": make_upload()}, follow=True)
    assert select_element(page, "[name=language] [selected]").text == "Automatic: German"
    assert select_element(page, "article .text")["lang"] == "de"

    url, fields = read_form(page, "[name=confirm]")
    choices = {"language": "nl", "label_mode": "single"}
    assert "seems to be German, but they will be analysed as Dutch" in client.post(url, choices, follow=True).text
    client.post(url, fields | choices | {"confirm": ""})
    run_queued_steps()
    empty.refresh_from_db()
    assert (empty.language, empty.label_mode) == ("nl", "single")


def test_preview_names_the_documents_that_the_single_mode_rejects(empty, admin, signed_in):
    client, upload = signed_in(admin), make_upload("\n".join(map(json.dumps, NEWS)))
    url = client.post(reverse("imports", args=[empty.pk]), {"files": upload}).url
    page = client.post(url, {"label_mode": "single"}, follow=True)
    assert "1 document has several: spurious" in page.text
    assert select_element(page, "[name=confirm]").has_attr("disabled")


def test_settings_start_one_job_and_show_its_language(collection, admin, signed_in):
    client = signed_in(admin)
    assert select_element(post_settings(client, collection), "progress") is None
    post_settings(client, collection, language="de")
    page = post_settings(client, collection)
    assert select_element(page, "#id_language [selected]").text == "German"
    assert select_element(page, "progress") is not None
    assert collection.language == "en"
    run_queued_steps()
    collection.refresh_from_db()
    assert collection.language == "de"


def test_rejected_settings_save_nothing(collection, admin, signed_in):
    client = signed_in(admin)
    assert "is not a known language code" in post_settings(client, collection, language="xx").text
    assert "has several: spurious" in post_settings(client, collection, language="de", label_mode="single").text
    run_queued_steps()
    collection.refresh_from_db()
    assert (collection.language, collection.label_mode) == ("en", "auto")


def test_api_sets_and_reports_the_language_and_the_label_mode(empty, admin, editor):
    api, path = ApiClient(admin, empty), f"/collections/{empty.pk}"

    def patch_collection(api, **body):
        return api.client.patch(api.build_url(path), body, content_type="application/json")

    assert api.post_form("imports", files=make_upload(), language="xx").status_code == 400
    api.post_form("imports", files=make_upload(), language="nld", label_mode="single")
    run_queued_steps()
    assert api.get(path).json().items() >= {"language": "nl", "label_mode": "single"}.items()

    assert patch_collection(ApiClient(editor, empty), language="de").status_code == 403
    assert patch_collection(api, language="xx", label_mode="auto").status_code == 400
    changed = patch_collection(api, language="de").json()
    assert (changed["language"], changed["label_mode"], changed["job"]["state"]) == ("nl", "single", "running")
    run_queued_steps()
    assert api.get(f"/projects/{empty.pk}").json()["language"] == "de"


def test_import_command_changes_the_language_and_retrains(trained_site):
    (trained_site.directory / "german.jsonl").write_text(GERMAN_LINES)
    arguments = ("import", "News", "german.jsonl", "--language")
    assert "“xx” is not a known language code" in run_expecting_error(trained_site, *arguments, "xx")
    assert "Language: German (de)." in trained_site.run_command(*arguments, "de").stdout
    assert run_python(trained_site, PRINT_COLLECTIONS).splitlines() == ["News de de True"]


@pytest.mark.parametrize("backup", [FIRST_BACKUP, SECOND_BACKUP], ids=["first", "second"])
def test_first_command_after_an_upgrade_reindexes_and_retrains(site, backup):
    site.run_command("restore", backup)
    assert "Analysing the texts of News again" in site.run_command("search", "News", "wheat").stderr
    assert "News en en True" in run_python(site, PRINT_COLLECTIONS).splitlines()
    assert site.run_command("search", "News", "wheat").stderr == ""


def test_train_command_after_an_upgrade_trains_once(site):
    site.run_command("restore", FIRST_BACKUP)
    count_runs = "from corpus.models import Run; print(Run.objects.count())"
    run_count = int(run_python(site, count_runs))
    result = site.run_command("train", "News")
    assert "Analysing the texts of News again" in result.stderr
    assert int(run_python(site, count_runs)) == run_count + 1
    assert "News en en True" in run_python(site, PRINT_COLLECTIONS).splitlines()


def test_maintenance_upgrades_every_collection_and_prunes_the_old_indexes(site):
    site.run_command("restore", SECOND_BACKUP)
    script = """
from datetime import timedelta
from corpus.models import Chunk, Collection, SegmentIndex
from corpus.selectors.snapshots import get_document_set
from corpus.services import index_pruning
from rubricator.maintenance import run_maintenance
from tests.support.factories import run_queued_steps, train_collection

run_maintenance()
run_queued_steps()
for collection in Collection.objects.exclude(current_run=None):
    train_collection(collection)
index_pruning.GRACE_PERIOD = timedelta(0)
run_maintenance()
print(sorted((row.name, get_document_set(row).index.language) for row in Collection.objects.all()))
print(SegmentIndex.objects.filter(analyzer_version=1).count(), Chunk.objects.filter(blob__name="segment").count())
"""
    assert run_python(site, script).splitlines() == ["[('News', 'en'), ('Новости', 'ru')]", "0 0"]
