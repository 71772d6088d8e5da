"""Changes of many documents are applied in batches by a job, which may be interrupted at any batch."""

import io
import json

import pytest
from django.urls import reverse

from corpus.models import Document, PendingChange
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.labels import get_topic_sizes
from corpus.services import recomputation, replay
from corpus.services.decisions import LabelUpdate, record_decisions, undo_action
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import restore_import, withdraw_import
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Job, Step
from rubricator.jobs.recovery import fail_orphaned_step
from tests.support.factories import NEWS, get_document, get_label_names, get_topic, import_rows, run_queued_steps

BATCH_SIZE = 8
RELABELLED = [row | {"labels": ["Ships"]} for row in NEWS[:20]]


class WorkerKilled(BaseException):
    """Simulates a killed worker: it bypasses error handling, so the step stays claimed."""


@pytest.fixture
def batches(monkeypatch):
    """Return a function that patches recomputation to crash after the second batch's writes.

    That function returns the list that collects each committed batch's document ids.
    """
    committed, attempts, original_rebuild = [], [], replay.rebuild_documents

    def rebuild_or_crash(collection, document_ids, **options):
        changed_ids = original_rebuild(collection, document_ids, **options)
        attempts.append(document_ids)
        if len(attempts) == 2:
            raise WorkerKilled
        committed.append(document_ids)
        return changed_ids

    def install_patches():
        monkeypatch.setattr(recomputation, "BATCH_DOCUMENTS", BATCH_SIZE)
        monkeypatch.setattr(recomputation, "rebuild_documents", rebuild_or_crash)
        return committed

    return install_patches


def start_update(collection):
    file = io.BytesIO("\n".join(map(json.dumps, RELABELLED)).encode())
    start_import(upload_files(collection, None, [("rows.jsonl", file)]), ImportOptions(update_labels=True))


def prepare_change(collection, name):
    """Return a function that starts the change, and the topic that grain-0 to grain-19 have after it."""
    grain, ships = get_topic(collection, "Grain"), get_topic(collection, "Ships")
    if name == "update":
        return lambda: start_update(collection), "Ships"
    if name == "merge":
        return lambda: merge_topics(grain, ships, None), "Ships"
    if name == "undo merge":
        action = merge_topics(grain, ships, None)
        return lambda: undo_action(action, None), "Grain"
    imported = import_rows(collection, RELABELLED, update_labels=True)
    if name == "withdraw":
        return lambda: withdraw_import(imported), "Grain"
    withdraw_import(imported)
    return lambda: restore_import(imported), "Ships"


def run_until_killed():
    with pytest.raises(WorkerKilled):
        run_queued_steps()
    fail_orphaned_step(Step.objects.get(state=Step.State.CLAIMED))


@pytest.mark.parametrize("name", ["update", "withdraw", "restore", "merge", "undo merge"])
def test_a_change_resumes_after_a_crash_and_preserves_concurrent_decisions(collection, assessor, batches, name):
    start_change, expected = prepare_change(collection, name)
    committed, money = batches(), get_topic(collection, "Money")
    start_change()
    run_until_killed()

    collection.refresh_from_db()
    assert (get_label_names(collection, "grain-0"), Document.objects.in_use(collection).count()) == (
        [expected],
        len(NEWS),
    )
    assert get_label_names(collection, "grain-19") != [expected]
    assert get_topic_sizes(collection)[money.pk] == 21
    record_decisions(collection, assessor, [LabelUpdate(get_document(collection, "grain-19").pk, {money.pk: True})])
    with pytest.raises(UserError, match="Try again when it is done"):
        merge_topics(money, get_topic(collection, "Ships"), None)

    run_queued_steps()
    assert [get_label_names(collection, row["id"]) for row in RELABELLED] == [[expected]] * 19 + [[expected, "Money"]]
    assert (
        get_topic_sizes(collection)[get_topic(collection, expected).pk]
        == get_topic(collection, expected).labels.count()
    )
    assert max(map(len, committed)) == BATCH_SIZE
    assert len({pk for batch in committed for pk in batch}) == sum(map(len, committed))
    assert not PendingChange.objects.exists()


@pytest.mark.parametrize("name", ["update", "merge"])
def test_cancelling_the_job_leaves_no_change_incomplete(collection, batches, name):
    start_change, expected = prepare_change(collection, name)
    batches()
    start_change()
    run_until_killed()
    queue.cancel_job(Job.objects.get(closed=False).pk)
    run_queued_steps()
    assert get_label_names(collection, "grain-19") == [expected]


def test_a_change_is_resumed_after_its_job_fails_permanently(collection, admin, signed_in, batches):
    start_change, expected = prepare_change(collection, "merge")
    batches()
    start_change()
    run_until_killed()
    while lease := claim_step(Step.objects.claimable()):
        lease.mark_failed("Out of memory", retry=False)
    assert "<progress" in signed_in(admin).get(reverse("imports", args=[collection.pk])).text
    run_queued_steps()
    assert get_label_names(collection, "grain-19") == [expected]


def test_a_large_merge_shows_its_progress_and_then_the_topic(collection, admin, signed_in, monkeypatch):
    monkeypatch.setattr(recomputation, "BATCH_DOCUMENTS", BATCH_SIZE)
    client, start_change = signed_in(admin), prepare_change(collection, "merge")[0]
    url = reverse("topic-merge-status", args=[collection.pk, start_change().pk])
    assert "<progress" in client.get(url).text
    assert client.post(reverse("job-cancel", args=[collection.pk, Job.objects.latest("pk").pk])).status_code == 400
    run_queued_steps()
    page = client.get(url, follow=True)
    assert "41 documents" in page.text and "Undo the merge" in page.text
