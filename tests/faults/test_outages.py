"""Restarts of Redis and PostgreSQL, duplicate requests and messages, and the absence of workers."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from rubricator.jobs.leases import MAX_STEP_FAILURES
from tests.faults.breakpoints import BEFORE_COMMIT, BEFORE_FINAL_TRANSACTION
from tests.faults.sites import COLLECTION_NAME
from tests.support.installation import wait_until

LEASE_SECONDS = 6


def test_jobs_survive_redis_restart(postgres_site, redis, expected_results):
    site = postgres_site
    site.start_server(worker_count=0)
    site.start_worker(1, "other")
    redis.crash()
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    job_id = site.retrain()  # its wake-up message is lost
    assert site.get(f"/c/1/jobs/{job_id}/").ok
    redis.start()
    site.breakpoints.wait_for_hit(lambda paused: paused.phase > 0)
    redis.crash()
    redis.start()
    site.breakpoints.clear()
    assert site.wait_for_job(job_id) == ("done", "")
    assert site.collect_results() == expected_results
    assert site.wait_for_job(site.retrain()) == ("done", "")  # the worker still receives messages


def test_worker_server_and_command_survive_postgresql_restart(postgres_site, postgres, expected_results):
    site = postgres_site
    site.environment["RUBRICATOR_LEASE"] = str(LEASE_SECONDS)
    server, worker = site.start_server(worker_count=0), site.start_worker(2, "other")
    site.breakpoints.enable(BEFORE_COMMIT)
    command = site.start_command("train", COLLECTION_NAME)
    paused = site.breakpoints.wait_for_hit()

    # An outage longer than a lease.
    postgres.crash()
    expiry = time.monotonic() + LEASE_SECONDS + 1
    assert site.get("/c/1/").status_code == 503
    paused.resume()
    wait_until(lambda: time.monotonic() > expiry)
    postgres.start()
    # Then as many outages as MAX_STEP_FAILURES.
    for _ in range(MAX_STEP_FAILURES):
        paused = site.breakpoints.wait_for_hit(lambda retried: retried.step_id == paused.step_id)  # noqa: B023
        postgres.crash()
        postgres.start()
        paused.resume()
    site.breakpoints.clear()

    assert command.wait(timeout=120) == 0
    assert set(site.list_step_values(paused.job_id, "failures")) == {0}
    assert max(site.list_step_values(paused.job_id, "attempt")) > MAX_STEP_FAILURES
    assert (server.poll(), worker.poll()) == (None, None)
    assert all(site.get("/c/1/").ok for _ in range(10))
    assert site.collect_results() == expected_results


def test_inline_worker_and_table_broker_survive_postgresql_restart(postgres_site, postgres, expected_results):
    site = postgres_site
    site.environment["RUBRICATOR_BROKER_URL"] = ""
    site.breakpoints.enable(BEFORE_COMMIT)
    command = site.start_command("train", COLLECTION_NAME)
    site.breakpoints.wait_for_hit(lambda paused: paused.phase > 0)
    postgres.crash()
    site.breakpoints.clear()
    wait_until(lambda: "Waiting for the database" in site.read_log())
    postgres.start()
    assert command.wait(timeout=120) == 0
    assert site.collect_results() == expected_results

    site.start_server(worker_count=0)
    site.start_worker(1, "other")
    postgres.crash()
    postgres.start()
    assert site.wait_for_job(site.retrain()) == ("done", "")


@pytest.mark.parametrize("fixture_name", ["sqlite_site", "postgres_site"])
def test_duplicate_retrain_requests_and_messages_run_one_job_once(request, fixture_name, expected_results):
    site = request.getfixturevalue(fixture_name)
    site.start_server(worker_count=0)
    with ThreadPoolExecutor(6) as pool:
        responses = pool.map(lambda key: site.post("/c/1/runs/new/", data={"request_key": key}), "aabcde")
        assert all(response.ok for response in responses)
    [job_id] = site.query_column("SELECT job_id FROM corpus_run WHERE number > 1")
    for path in ("/c/1/", f"/c/1/jobs/{job_id}/"):
        assert "No worker is running, so this is waiting. Start one with <code>rubricator worker" in site.get(path).text

    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    site.start_worker(2)
    site.breakpoints.wait_for_hit()
    assert "No worker is running" not in site.get("/c/1/").text
    site.run_script("send_wake_ups", 20)
    site.breakpoints.clear()
    assert site.wait_for_job(job_id) == ("done", "")
    site.run_script("send_wake_ups", 5)  # late duplicates, with no open job
    assert site.collect_results() == expected_results
    assert set(site.list_step_values(job_id, "attempt")) == {1}
