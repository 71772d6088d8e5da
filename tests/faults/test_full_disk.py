"""The SQLite database's disk fills up, and space is freed later."""

import resource
from uuid import uuid4

import pytest

from tests.faults.breakpoints import BEFORE_FINAL_TRANSACTION
from tests.faults.disks import mount_small_disk
from tests.faults.sites import COLLECTION_NAME
from tests.support.installation import wait_until

DISK_FULL_TEXT = "The disk is full"


@pytest.fixture
def disk(sqlite_site, stack):
    return stack.enter_context(mount_small_disk(sqlite_site.directory / "data"))


def post_decision(site):
    [(key, version)] = site.query("SELECT key, version FROM corpus_document ORDER BY id LIMIT 1")
    [topic] = site.query_column("SELECT name FROM corpus_topic ORDER BY id LIMIT 1")
    body = {"document": key, "version": version, "request_key": uuid4().hex, "topics": {topic: version % 2 == 0}}
    return site.post("/api/v1/collections/1/decisions", json=body)


def test_site_reports_full_disk_and_recovers(sqlite_site, disk, initial_results, expected_results):
    site = sqlite_site
    site.start_server(worker_count=1)
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    job_id = site.retrain()
    site.breakpoints.wait_for_hit(lambda paused: paused.phase > 0)
    disk.fill()
    saved_count = 0
    while (response := post_decision(site)).ok:  # the database files may have free pages
        saved_count += 1
    assert (response.status_code, "disk is full" in response.json()["detail"]) == (507, True)
    site.breakpoints.clear()
    wait_until(lambda: DISK_FULL_TEXT in site.get("/c/1/").text)
    assert site.get("/c/1/documents/1/").ok

    disk.free()
    state, error = site.wait_for_job(job_id)
    # The job failed if the failure could be written. Otherwise it was blocked, and now resumes.
    assert (state, DISK_FULL_TEXT in error) in [("failed", True), ("done", False)]
    results, expected = site.collect_results(), expected_results if state == "done" else initial_results
    assert (results["blobs"], results["classify"]) == (expected["blobs"], expected["classify"])
    assert set(site.list_step_values(job_id, "failures")) == {0}
    assert post_decision(site).ok
    assert site.query_column("SELECT COUNT(*) FROM corpus_action WHERE kind = 'review'") == [saved_count + 1]
    assert site.wait_for_job(site.retrain()) == ("done", "")
    assert site.query("PRAGMA integrity_check") == [("ok",)]


def assert_fails_cleanly_then_trains(site, command, free_space):
    assert command.wait(timeout=120) == 1
    assert f"Error: {DISK_FULL_TEXT}" in site.read_log()
    assert "Traceback" not in site.read_log()
    free_space()
    assert site.get_current_run_number() == 1
    site.run_command("train", COLLECTION_NAME)
    assert site.get_current_run_number() == 3
    assert not site.query("SELECT 1 FROM corpus_blob WHERE name = ''")
    assert not site.query("SELECT 1 FROM jobs_job WHERE NOT closed")


def test_command_reports_full_disk_and_next_command_succeeds(sqlite_site, disk):
    sqlite_site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    command = sqlite_site.start_command("train", COLLECTION_NAME)
    sqlite_site.breakpoints.wait_for_hit(lambda paused: paused.phase > 0)
    disk.fill()
    sqlite_site.breakpoints.clear()
    assert_fails_cleanly_then_trains(sqlite_site, command, disk.free)


def test_file_size_limit_is_reported_as_full_disk(sqlite_site):
    limit = 800_000  # the write-ahead log fits the first step but not the whole run
    command = sqlite_site.start_command(
        "train", COLLECTION_NAME, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, [limit] * 2)
    )
    assert_fails_cleanly_then_trains(sqlite_site, command, lambda: None)
