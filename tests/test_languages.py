"""Language selection. tests/test_translations.py checks the translations themselves."""

import re

import pytest
from django import db
from django.conf import settings
from django.test import Client
from django.urls import reverse
from django.utils import translation

from corpus.schemas.import_options import ImportOptions
from corpus.schemas.import_summary import ImportSummary
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from formulas.language.parser import FormulaError, parse_formula
from rubricator.accounts.services import create_token
from rubricator.jobs.leases import MAX_STEP_FAILURES, claim_step
from rubricator.jobs.models import Step
from rubricator.jobs.recovery import fail_orphaned_step
from tests.support.factories import run_queued_steps
from tests.support.translations import find_english_text

pytestmark = pytest.mark.django_db


def is_russian(text):
    return bool(re.search("[а-я]{3}", text)) and not find_english_text(text)


@pytest.fixture
def russian():
    return Client(headers={"Accept-Language": "ru-RU,ru;q=0.9,en;q=0.8"}, raise_request_exception=False)


@pytest.mark.parametrize(
    ("accept_language", "expected_language"),
    [("ru-RU,en;q=0.5", "ru"), ("de,ru;q=0.5", "ru"), ("en-US,ru;q=0.5", "en-gb"), ("de", "en-gb")],
)
def test_a_page_follows_the_browser(client, accept_language, expected_language):
    assert (
        f'<html lang="{expected_language}"'
        in client.get(reverse("sign-in"), headers={"Accept-Language": accept_language}).text
    )


def test_an_anonymous_users_language_outlasts_the_session(russian):
    page = russian.post(reverse("language"), {"language": "en-gb", "next": reverse("sign-in")}, follow=True)
    assert "Sign in" in page.text
    assert russian.cookies["rubricator-language"]["max-age"] >= 30 * 24 * 3600


def test_the_api_stays_english(russian, assessor):
    response = russian.get(reverse("api:list_collections"))
    assert response.json()["detail"].startswith("Send a valid token")
    token = {"Authorization": f"Bearer {create_token(assessor, 'Mine')}"}
    response = russian.post(reverse("api:add_collection"), {"name": "New"}, "application/json", headers=token)
    assert response.json()["detail"] == "Your role does not allow this."


def test_the_pages_of_a_bad_request_follow_the_language(russian):
    csrf_client = Client(enforce_csrf_checks=True, headers={"Accept-Language": "ru"})
    responses = [
        russian.get("/", headers={"Host": "elsewhere.test"}),
        csrf_client.post(reverse("sign-in")),
        russian.get("/nowhere/"),
    ]
    assert [(response.status_code, is_russian(response.text)) for response in responses] == [
        (400, True),
        (403, True),
        (404, True),
    ]


def test_the_forbidden_page_follows_the_language(signed_in, assessor, empty):
    response = signed_in(assessor).get(reverse("imports", args=[empty.pk]), headers={"Accept-Language": "ru"})
    assert response.status_code == 403
    assert is_russian(response.text.replace("assessor", "").replace("News", ""))


@pytest.mark.parametrize(("error", "status"), [(ValueError(), 500), (db.InterfaceError(), 503)])
def test_the_page_of_a_failure_follows_the_language(russian, monkeypatch, error, status):
    def fail(*_):
        raise error

    monkeypatch.setattr("django.contrib.sessions.middleware.SessionMiddleware.process_request", fail)
    response = russian.get(reverse("sign-in"))
    assert (response.status_code, is_russian(response.text)) == (status, True)


def test_the_lock_out_follows_the_language(russian):
    for _ in range(settings.AXES_FAILURE_LIMIT):
        response = russian.post(reverse("sign-in"), {"username": "анна", "password": "wrong"})
    assert (response.status_code, is_russian(response.text)) == (429, True)


def start_invalid_import(collection, tmp_path, language):
    path = tmp_path / "a.csv"
    path.write_text('text,labels\n"open')
    with translation.override(language), path.open("rb") as file:
        return start_import(upload_files(collection, None, [(path.name, file)]), ImportOptions())


def test_a_job_fails_in_the_language_of_whoever_started_it(empty, tmp_path):
    jobs = [start_invalid_import(empty, tmp_path, language) for language in ("ru", "en-gb")]
    run_queued_steps()
    for job in jobs:
        job.refresh_from_db()
    assert jobs[0].error.startswith("a.csv, строка 2: ")
    assert is_russian(jobs[0].error)
    assert jobs[1].error.startswith("a.csv, line 2: a quotation mark")


def test_a_job_whose_workers_crash_fails_in_its_language(empty, tmp_path):
    job = start_invalid_import(empty, tmp_path, "ru")
    for _ in range(MAX_STEP_FAILURES):
        fail_orphaned_step(claim_step(Step.objects.claimable()).step)
    job.refresh_from_db()
    assert is_russian(job.error)


def test_a_formula_error_follows_the_active_language():
    def get_error_message(language):
        with translation.override(language), pytest.raises(FormulaError) as raised:
            parse_formula("(пшеница")
        return str(raised.value)

    assert is_russian(get_error_message("ru"))
    assert get_error_message("en-gb") == "This bracket is never closed (column 1)."


def test_a_large_number_is_grouped_as_the_language_does_it():
    assert str(ImportSummary(added=21000)) == "21,000 added"
    with translation.override("ru"):
        assert re.search(r"21[\u00a0\u202f]000", str(ImportSummary(added=21000)))
