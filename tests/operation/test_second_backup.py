"""Data written by commit eeb7517 is restored without loss.

second.backup holds accounts, roles, a token, a trained run, saved formulas, a banned word, a thesaurus, every kind of
action, double checks, audits, imports that replaced texts and updated labels, a withdrawn import whose ids were
imported again, and six unfinished jobs. second.json is that commit's output of `state.print_state`, and what changed
in it when that commit ran the jobs. Never regenerate either file.
"""

import json
import re
from pathlib import Path

import pytest

from tests.operation.helpers import (
    PASSWORD,
    SECOND_BACKUP,
    SECOND_TOKEN,
    create_http_session,
    run_python,
    sqlite_only,
    start_server,
    submit_form,
)

EXPECTED = json.loads((Path(__file__).parent / "second.json").read_text())
RUN_JOBS = "from tests.support.factories import run_queued_steps; run_queued_steps()"
# In the default mode, a collection with one topic on each document lists only the changes of each suspect's best swap.
USE_MULTI_LABEL_MODE = "from corpus.models import Collection; Collection.objects.update(label_mode='multi')"


def read_state(site, setup_code=""):
    return json.loads(run_python(site, f"{setup_code}\nfrom tests.operation import state; state.print_state()"))


def flatten_suspects(suspects):
    values = {}
    for suspect in suspects:
        values[suspect["id"], *suspect["labels"]] = suspect["score"]
        values |= {
            (suspect["id"], change["action"], change["topic"]): change["probability"] for change in suspect["changes"]
        }
    return values


def assert_original_state(state):
    expected = EXPECTED["state"]
    assert state | {"collections": None} == expected | {"collections": None}
    assert state["collections"].keys() == expected["collections"].keys()
    for name, collection in expected["collections"].items():
        for field, value in collection.items():
            actual = state["collections"][name][field]
            if field == "suspects":
                assert flatten_suspects(actual) == pytest.approx(flatten_suspects(value), abs=1e-4)
            else:
                assert actual == value, (name, field)


def assert_jobs_finished(state):
    assert (state["open_jobs"], state["failed_jobs"]) == ([], [])
    for name, collection in EXPECTED["state"]["collections"].items():
        for field, value in (collection | EXPECTED["changed_by_jobs"][name]).items():
            if field != "suspects":  # the new run's scores depend on this release's models
                assert state["collections"][name][field] == value, (name, field)
    assert state["collections"]["News"]["suspects"][0]["id"] == "wrong-2"


def test_second_backup_restores_completely_and_its_jobs_finish(site):
    assert "Accounts: 6, documents: 85" in site.run_command("restore", SECOND_BACKUP).stdout
    assert_original_state(read_state(site, USE_MULTI_LABEL_MODE))
    assert_jobs_finished(read_state(site, RUN_JOBS))

    _, base_url = start_server(site)
    session = create_http_session()
    assert "Новости" in submit_form(session, f"{base_url}/sign-in/", username="ada", password=PASSWORD).text
    decision = {"document": "blank-2", "version": 0, "request_key": "new", "topics": {"Cereals": True}}
    response = (
        create_http_session()
        .post(f"{base_url}/api/v1/collections/1/decisions", json=decision, headers=SECOND_TOKEN)
        .json()
    )
    assert response["document"]["labels"] == ["Grain"]  # Cereals was merged into Grain


@sqlite_only
def test_old_data_directory_upgrades_in_place_and_deletion_erases_text(site):
    site.run_command("restore", SECOND_BACKUP, "--no-upgrade")
    assert len(site.read_jsonl("user", "list")) == 6
    assert_original_state(read_state(site, USE_MULTI_LABEL_MODE))
    assert_jobs_finished(read_state(site, RUN_JOBS))

    deletion_code = "from corpus.services.collections import *; delete_collection(Collection.objects.get(name='News'))"
    assert list(read_state(site, f"{deletion_code}; {RUN_JOBS}")["collections"]) == ["Новости"]
    contents = b"".join(path.read_bytes() for path in (site.directory / "data").glob("rubricator.sqlite3*"))
    assert not re.findall(rb"(?i)wheat|vessel|deleted text", contents)
