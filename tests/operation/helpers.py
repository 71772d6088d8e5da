"""Helpers for tests of a whole installation."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path
from uuid import uuid4

import pytest
import requests

# Written at each app's first migration: NEWS trained, and one decision by "ada". Never regenerate it.
FIRST_BACKUP = Path(__file__).parent / "first.backup"
FIRST_TOKEN = {"Authorization": "Bearer rub_of-the-first-backup"}
SECOND_BACKUP = Path(__file__).parent / "second.backup"  # described in test_second_backup.py
SECOND_TOKEN = {"Authorization": "Bearer rub_of-the-second-backup"}
PASSWORD = "a long enough phrase"

requires_postgresql = pytest.mark.skipif(not os.environ.get("TEST_DATABASE_URL"), reason="needs TEST_DATABASE_URL")
sqlite_only = pytest.mark.skipif(bool(os.environ.get("TEST_DATABASE_URL")), reason="covered by the SQLite run")


def run_python(site, code):
    """Run `code` in a subprocess with the environment of `site`, and return its standard output."""
    preamble = (
        "from rubricator import startup; startup.initialize_process(upgrade=False); from django.db import connection\n"
    )
    command, root = [sys.executable, "-c", preamble + code], Path(__file__).parents[2]
    result = subprocess.run(command, env=site.environment, cwd=root, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def run_expecting_error(site, *arguments):
    result = site.run_command(*arguments, check=False)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def start_server(site, *arguments):
    """Returns the server's process and its local URL, regardless of RUBRICATOR_URL."""
    port = find_free_port()
    server = site.start_command("serve", "--port", port, "--workers", "0", *arguments)
    assert any(line.startswith("Rubricator is at") for line in server.stdout)
    return server, f"http://127.0.0.1:{port}"


def create_http_session():
    session = requests.Session()
    session.trust_env = False
    return session


def submit_form(session, url, headers=None, files=None, **fields):
    """GET `url` for a CSRF token, then POST `fields` with the headers that a browser sends."""
    csrf_token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', session.get(url).text)[1]
    headers = {"Origin": "/".join(url.split("/")[:3]), "Referer": url, **(headers or {})}
    return session.post(
        url, {"request_key": uuid4().hex, **fields, "csrfmiddlewaretoken": csrf_token}, headers=headers, files=files
    )
