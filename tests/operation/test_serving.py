"""Health checks, logging, error responses and periodic maintenance."""

import errno
import io
import logging
import sqlite3
from datetime import timedelta

import pytest
from django import db
from django.contrib.sessions.models import Session
from django.test import Client
from django.utils import timezone

from corpus.models import Chunk, Import
from corpus.services.imports.uploads import upload_files
from rubricator.accounts.models import Link
from rubricator.accounts.services import create_link, create_token
from rubricator.logging_config import RedactingFormatter
from rubricator.maintenance import schedule_maintenance
from tests.operation.helpers import (
    FIRST_BACKUP,
    FIRST_TOKEN,
    PASSWORD,
    create_http_session,
    requires_postgresql,
    start_server,
    submit_form,
)
from tests.support.installation import wait_until


def simulate_database_error(error_name):
    """A context manager in which every query fails with the SQLite error `error_name`."""
    cause = sqlite3.OperationalError("raw database message")
    cause.sqlite_errorname = error_name

    def raise_error(*_):
        raise db.OperationalError(*cause.args) from cause

    return db.connection.execute_wrapper(raise_error)


@pytest.fixture
def log():
    """A function that returns the log output, formatted as the server formats it."""
    handler = logging.StreamHandler(io.StringIO())
    handler.setFormatter(RedactingFormatter())
    logging.getLogger().addHandler(handler)
    yield handler.stream.getvalue
    logging.getLogger().removeHandler(handler)


def test_server_and_remote_worker_report_health_and_log_no_secrets(site, tmp_path, capfd, snapshots):
    snapshots.prepare_site(site, ("restore", FIRST_BACKUP))
    add_result = site.run_command("user", "add", "grace")
    assert add_result.stderr == ""
    _, base_url = start_server(site)
    session = create_http_session()
    health_response = session.get(f"{base_url}/health/", headers={"Host": "10.1.2.3"})
    assert (health_response.status_code, health_response.json()) == (200, {"database": "ok", "workers": "none"})
    assert session.get(f"{base_url}/health/workers/").status_code == 503

    if site.environment.get("RUBRICATOR_DATABASE_URL"):  # a separate data directory has a different secret key
        site.environment["RUBRICATOR_DATA"] = str(tmp_path / "other-machine")
    site.start_command("worker", "--processes", "1")
    wait_until(lambda: session.get(f"{base_url}/health/workers/").ok)
    files = {"files": ("more.csv", "text\nOats.\n")}
    imported = session.post(f"{base_url}/api/v1/collections/1/imports", files=files, headers=FIRST_TOKEN).json()
    import_url = f"{base_url}/api/v1/collections/1/imports/{imported['id']}"
    wait_until(lambda: session.get(import_url, headers=FIRST_TOKEN).json()["job"]["state"] == "done")

    secret = add_result.stdout.split("/")[-2]
    assert session.post(f"{base_url}/welcome/{secret}/").status_code == 403
    submit_form(session, f"{base_url}/sign-in/", username="typed-my-password", password="x")
    submit_form(session, f"{base_url}/sign-in/", username="ada", password="a wrong phrase")
    submit_form(session, f"{base_url}/sign-in/", username="ada", password=PASSWORD)
    log_output = capfd.readouterr().err
    for line in (
        "is starting on 127.0.0.1",
        "is starting as a worker",
        "INFO rubricator.jobs",
        "/welcome/…/ (POST by an anonymous user from 127.0.0.1)",
        "Sign-in failed for an unknown name from 127.0.0.1",
        "Sign-in failed for ada from 127.0.0.1",
        "ada signed in from 127.0.0.1",
    ):
        assert line in log_output
    assert not [word for word in (secret, "phrase", "typed-my", "rub_", " ERROR ") if word in log_output]


@requires_postgresql
def test_servers_with_the_same_secret_key_share_sessions(site, tmp_path, snapshots):
    snapshots.prepare_site(site, ("restore", FIRST_BACKUP))
    site.environment["RUBRICATOR_SECRET_KEY"] = "the same on both"
    first_url, session = start_server(site)[1], create_http_session()
    site.environment["RUBRICATOR_DATA"] = str(tmp_path / "other-machine")
    second_url = start_server(site)[1]
    submit_form(session, f"{first_url}/sign-in/", username="ada", password=PASSWORD)
    assert "Copy the new token" in submit_form(session, f"{second_url}/tokens/", name="x").text


def test_health_reports_a_database_outage_without_details(db, client):
    with simulate_database_error("SQLITE_BUSY"):
        response = client.get("/health")
    assert (response.status_code, response.json()) == (503, {"database": "down", "workers": "unknown"})


@pytest.mark.parametrize(
    ("error", "status", "expected_text"),
    [
        ("SQLITE_BUSY", 503, "The database is not answering"),
        ("SQLITE_FULL", 507, "disk is full"),
        ("SQLITE_ERROR", 500, "Something went wrong"),
    ],
)
def test_database_errors_are_reported_to_pages_htmx_and_the_api(root, signed_in, log, error, status, expected_text):
    client, token = signed_in(root), {"Authorization": f"Bearer {create_token(root, 'tests')}"}
    client.raise_request_exception = False
    with simulate_database_error(error):
        page, fragment = client.get("/"), client.post("/", headers={"HX-Request": "true"})
        api = client.get("/api/v1/collections", headers=token)
    assert [response.status_code for response in (page, fragment, api)] == [status] * 3
    assert all(
        expected_text in text and "raw database message" not in text
        for text in (page.text, fragment.text, api.json()["detail"])
    )
    assert fragment["Content-Type"].startswith("text/plain")
    assert "raw database message" in log()
    assert ("Traceback" in log()) == (status == 500)


def test_a_server_error_is_logged_with_its_request_and_without_secrets(root, signed_in, monkeypatch, log):
    secrets = [create_token(root, "tests"), create_link(root), "postgres://ada:hunter2@host/name"]

    def raise_error(*arguments):
        raise OSError(errno.EIO, " ".join(secrets))

    monkeypatch.setattr("rubricator.accounts.views.create_token", raise_error)
    client = signed_in(root)
    client.raise_request_exception = False
    assert client.post("/tokens/", {"name": "x"}).status_code == 500
    assert "/tokens/ (POST by root from 127.0.0.1)\nTraceback" in log()
    assert "rub_… /welcome/…/ postgres://ada:…@host/name" in log()


def test_an_unknown_host_name_is_explained(db):
    response = Client().get("/", headers={"Host": "labels.example.org"})
    assert (response.status_code, "RUBRICATOR_URL" in response.text) == (400, True)


def test_maintenance_deletes_only_expired_rows(empty, root, assessor, signed_in):
    signed_in(root)
    create_link(root)
    upload_files(empty, root, [("a.csv", io.BytesIO(b"text\na\n"))])
    expired_at = timezone.now() - timedelta(days=2)
    Session.objects.update(expire_date=expired_at)
    Link.objects.update(expires_at=expired_at)
    Import.objects.update(created_at=expired_at)
    Link.objects.create(digest="fresh", expires_at=timezone.now() + timedelta(days=1))
    signed_in(assessor)
    with schedule_maintenance():
        assert [model.objects.count() for model in (Session, Link, Import, Chunk)] == [1, 1, 0, 0]
