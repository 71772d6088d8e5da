"""Twenty assessors decide while the collection is retrained continuously and the server is killed repeatedly."""

import json
import os
import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import pytest

from rubricator.submissions.services import compute_version
from tests.faults.assessors import API_PATH, ApiAssessor, Assessor, ScreenAssessor
from tests.faults.sites import COLLECTION_NAME, Site
from tests.faults.synthetic_collection import write_collection
from tests.support.installation import wait_until

DECISION_COUNT = int(os.environ.get("TEST_DECISIONS", 1000))  # raise it for a soak test
ASSESSOR_COUNT, SCREEN_ASSESSOR_COUNT, KILL_COUNT = 20, 2, 4
THROTTLED_INTERVAL = 3  # mean seconds between one assessor's decisions, after DECISION_COUNT is reached


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, tmp_path):
    servers = []
    if request.param == "postgresql":
        postgres = request.getfixturevalue("postgres")
        servers = [postgres.get_url(postgres.create_database()), request.getfixturevalue("redis").get_url()]
    site = Site(tmp_path, request.getfixturevalue("stack"), *servers)
    site.run_command("import", COLLECTION_NAME, write_collection(tmp_path / "documents.jsonl", 1000))
    site.run_command("train", COLLECTION_NAME)
    site.users = site.run_script("create_users", ASSESSOR_COUNT)
    return site


def test_every_acknowledged_decision_is_stored_exactly_once(site):
    server, stop_event, versions = site.start_server(worker_count=1), threading.Event(), {}
    is_throttled = threading.Event()
    assessors = [ScreenAssessor(site, user) for user in site.users[1 : 1 + SCREEN_ASSESSOR_COUNT]]
    assessors += [ApiAssessor(site, user, versions) for user in site.users[1 + SCREEN_ASSESSOR_COUNT :]]

    def decide_until_stopped(assessor):
        while not stop_event.is_set():
            assessor.send_decision()
            if is_throttled.is_set():
                stop_event.wait(assessor.rng.uniform(0, 2 * THROTTLED_INTERVAL))

    def retrain_until_stopped(admin):
        while not stop_event.wait(1):
            admin.send_request("POST", "/c/1/runs/new/", data={"request_key": uuid4().hex}, allow_redirects=False)

    def wait_for_progress(fraction, run_count=1):
        def is_reached():
            for future in futures:
                assert not future.done(), future.result()
            decision_count = sum(len(assessor.acknowledged) for assessor in assessors)
            return decision_count >= fraction * DECISION_COUNT and site.get_current_run_number() >= run_count

        wait_until(is_reached, timeout=600)

    with ThreadPoolExecutor(ASSESSOR_COUNT + 1) as pool:
        futures = [pool.submit(decide_until_stopped, assessor) for assessor in assessors]
        futures.append(pool.submit(retrain_until_stopped, Assessor(site, site.users[0])))
        try:
            for kill_number in range(1, KILL_COUNT + 1):
                wait_for_progress(kill_number / (KILL_COUNT + 1))
                server.kill()
                server.wait()
                server = site.start_server(worker_count=1)
            wait_for_progress(1)
            is_throttled.set()  # the worker has a lower priority than the server, and needs the CPU
            wait_for_progress(1, run_count=3)
        finally:
            stop_event.set()
    for future in futures:
        future.result()

    assert_log_matches(site, [decision for assessor in assessors for decision in assessor.acknowledged])
    assert_labels_match_replay(site)
    assert all(assessor.retry_count >= KILL_COUNT for assessor in assessors)
    assert min(len(assessor.acknowledged) for assessor in assessors) > DECISION_COUNT / ASSESSOR_COUNT / 5, (
        "an assessor was starved"
    )
    assert "locked" not in site.read_log()
    assert " ERROR " not in site.read_log()
    assert site.wait_for_job(site.retrain()) == ("done", "")
    assert site.query("SELECT DISTINCT state FROM jobs_job") == [("done",)]
    assert site.get(API_PATH).json()["run"] == site.get_current_run_number()


def assert_log_matches(site, acknowledged):
    """Every request was retried until it got a response, so the log must equal `acknowledged`."""
    users, decisions = dict(site.query("SELECT id, user_id FROM corpus_action")), defaultdict(list)
    results = dict(site.query("SELECT key_digest, result FROM submissions_submission"))
    actions = [int(results[compute_version(decision.key)]) for decision in acknowledged]
    assert sorted(actions) == sorted(users)
    for action, *row in site.query(
        "SELECT action_id, document_id, topic_id, present, was_present FROM corpus_decision"
    ):
        decisions[action].append(row)
    for decision, action in zip(acknowledged, actions, strict=True):
        rows = decisions[action]
        assert (users[action], {document for document, *_ in rows}) == (decision.user_id, {decision.document_id})
        if decision.answers:
            assert sorted((topic, bool(present)) for _, topic, present, _ in rows) == sorted(decision.answers.items())
        else:
            assert {topic for _, topic, present, was_present in rows if present != was_present} == decision.changed


def assert_labels_match_replay(site):
    """Replay the imported file and the log with an independent implementation."""
    topics = dict(site.query("SELECT name, id FROM corpus_topic"))
    documents = dict(site.query("SELECT key, id FROM corpus_document"))
    rows = map(json.loads, (site.directory / "documents.jsonl").read_text().splitlines())
    labels = {(documents[row["id"]], topics[name]) for row in rows for name in row["labels"]}
    verified, actions = {}, {document: set() for document in documents.values()}
    log_sql = (
        "SELECT action_id, document_id, topic_id, present, was_present FROM corpus_decision ORDER BY action_id, id"
    )
    for action, document, topic, present, was_present in site.query(log_sql):
        actions[document].add(action)
        if topic:
            assert ((document, topic) in labels) == was_present
            (labels.add if present else labels.discard)((document, topic))
            verified[document, topic] = present
    assert sorted(site.query("SELECT document_id, topic_id FROM corpus_label")) == sorted(labels)
    stored = site.query("SELECT document_id, topic_id, present FROM corpus_settlement")
    assert {(document, topic): present for document, topic, present in stored} == verified
    versions = dict(site.query("SELECT id, version FROM corpus_document"))
    assert versions == {document: len(action_ids) for document, action_ids in actions.items()}
