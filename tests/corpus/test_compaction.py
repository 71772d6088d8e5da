"""A deleted collection leaves no data in SQLite's files."""

import sqlite3
import subprocess
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection

from corpus.services import compaction
from corpus.services.collections import create_collection, delete_collection
from corpus.services.compaction import compact_if_requested
from corpus.services.decisions import LabelUpdate, record_decisions
from tests.support.factories import NEWS, get_document, get_label_names, get_topic, import_rows, run_queued_steps

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "sqlite", reason="PostgreSQL manages its own files"),
]


@pytest.fixture
def confidential(collection, assessor):
    """A collection whose rows are interleaved with those of another that has a recent decision."""
    confidential = create_collection("Zanzibar")
    rows = [
        {"id": f"zanzibar-{index}", "text": f"Zanzibar {index} " * index, "labels": ["Zanzibar"]}
        for index in range(1, 200)
    ]
    import_rows(confidential, rows)
    import_rows(collection, [row | {"id": f"later-{row['id']}"} for row in NEWS])
    record_decisions(
        collection,
        assessor,
        [LabelUpdate(get_document(collection, "missing").pk, {get_topic(collection, "Grain").pk: True})],
    )
    return confidential


def count_residual_matches():
    """Read the files in a subprocess, since closing a descriptor here would release this process's POSIX locks."""
    database = Path(connection.settings_dict["NAME"])
    contents = subprocess.check_output(["cat", *database.parent.glob(f"{database.name}*")])
    return contents.lower().count(b"zanzibar")


def test_no_text_of_a_deleted_collection_remains_in_the_files(collection, confidential):
    assert count_residual_matches() > 0
    job = delete_collection(confidential)
    run_queued_steps()
    job.refresh_from_db()
    assert (job.state, count_residual_matches(), get_label_names(collection, "missing")) == ("done", 0, ["Grain"])


def test_a_large_database_is_vacuumed_after_the_idle_period(confidential, monkeypatch):
    monkeypatch.setattr(compaction, "MAX_IMMEDIATE_BYTES", 0)
    delete_collection(confidential)
    run_queued_steps()
    assert count_residual_matches() > 0
    monkeypatch.setattr(compaction, "IDLE_PERIOD", timedelta(0))
    compact_if_requested()
    assert count_residual_matches() == 0


def test_wal_truncation_is_retried_after_a_reader_finishes(confidential, monkeypatch):
    monkeypatch.setattr(compaction, "_CHECKPOINT_ATTEMPTS", 1)
    with closing(sqlite3.connect(connection.settings_dict["NAME"])) as reader:
        reader.executescript("BEGIN; SELECT COUNT(*) FROM corpus_content")
        delete_collection(confidential)
        run_queued_steps()
        assert count_residual_matches() > 0
    compact_if_requested()
    assert count_residual_matches() == 0
