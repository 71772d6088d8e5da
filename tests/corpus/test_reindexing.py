"""A collection's language: detection on import, changes, upgrades, and the pruning of superseded indexes."""

import io
import json
from datetime import timedelta

import pytest
from django.urls import reverse

from classify.blob_names import MEASUREMENT_PLAN, MEASUREMENT_PREFIX
from corpus.models import Blob, Chunk, Collection, SegmentIndex
from corpus.schemas.import_options import ImportOptions
from corpus.selectors.languages import get_target_language
from corpus.selectors.runs import get_run_language, get_run_snapshot
from corpus.selectors.snapshots import Snapshot, get_document_set
from corpus.selectors.thesaurus import get_thesaurus
from corpus.services import index_pruning
from corpus.services.blobs import write_arrays
from corpus.services.collections import delete_collection
from corpus.services.imports.jobs import start_import
from corpus.services.imports.uploads import upload_files
from corpus.services.reindexing import set_language, upgrade_indexes
from corpus.services.thesaurus_additions import add_concept
from corpus.services.withdrawal import restore_import, withdraw_import
from corpus.text.version import ANALYZER_VERSION
from review.services.training import start_run
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Job, Step
from rubricator.jobs.runner import run_step
from tests.support.factories import GERMAN_ROWS, NEWS, import_rows, run_queued_steps, train_collection


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setattr("corpus.services.imports.staging.SEGMENT_CHARACTERS", 10)
    monkeypatch.setattr("corpus.services.imports.staging.BATCH_DOCUMENTS", 25)


@pytest.fixture
def prune_indexes(monkeypatch):
    monkeypatch.setattr(index_pruning, "GRACE_PERIOD", timedelta(minutes=-1))
    return index_pruning.prune_indexes


def get_languages(collection):
    """The stored language and that of the index in use."""
    collection.refresh_from_db()
    return collection.language, get_document_set(collection).index.language


def list_indexed_languages():
    return set(SegmentIndex.objects.values_list("language", flat=True))


def run_job_steps(job, step_count):
    for _ in range(step_count):
        run_step(claim_step(Step.objects.claimable().filter(job=job)))


def enqueue_import(collection, rows, **options):
    file = io.BytesIO("\n".join(map(json.dumps, rows)).encode())
    return start_import(upload_files(collection, None, [("rows.jsonl", file)]), ImportOptions(**options))


def test_first_import_detects_the_language_and_later_ones_keep_it(empty):
    import_rows(empty, GERMAN_ROWS)
    assert get_languages(empty) == ("de", "de")
    import_rows(empty, NEWS)
    assert get_languages(empty) == ("de", "de")


def test_detection_samples_the_whole_file_not_its_first_segment(empty, prune_indexes):
    german_rows = [{"text": f"{row['text']} {number}"} for number in range(30) for row in GERMAN_ROWS]
    import_rows(empty, NEWS[:25] + german_rows)
    assert get_languages(empty) == ("de", "de")
    assert list_indexed_languages() == {"en", "de"}
    prune_indexes()
    assert list_indexed_languages() == {"de"}


def test_language_is_detected_again_after_every_import_is_withdrawn(collection):
    first_import = collection.imports.get()
    withdraw_import(first_import)
    import_rows(collection, GERMAN_ROWS)
    restore_import(first_import)
    assert get_languages(collection) == ("de", "de")
    assert len(get_document_set(collection).index) == len(NEWS) + len(GERMAN_ROWS)


def test_language_chosen_for_an_empty_collection_needs_no_job_and_is_kept(empty):
    assert set_language(empty, "fi-FI", None) is None
    import_rows(empty, GERMAN_ROWS)
    assert get_languages(empty) == ("fi", "fi")


def test_unknown_code_is_rejected(collection):
    with pytest.raises(UserError, match="“xx” is not a known language code"):
        set_language(collection, "xx", None)


def test_import_changes_the_language_only_if_it_is_published(collection):
    assert import_rows(collection, [{"id": "missing", "text": "Other"}], language="de").job.state == "failed"
    assert get_languages(collection) == ("en", "en")
    import_rows(collection, GERMAN_ROWS, language="de")
    assert get_languages(collection) == ("de", "de")


def test_old_index_is_used_until_the_switch_and_progress_is_monotonic(collection):
    job, fractions = set_language(collection, "de", None), []
    assert get_target_language(collection) == "de"
    for _ in range(4):  # planning, and three segments
        run_job_steps(job, 1)
        fractions.append(job.get_progress())
        assert Snapshot.from_collection(collection).document_set.index.language == "en"
    assert fractions == pytest.approx([0, 1 / 3, 2 / 3, 1])
    run_queued_steps()
    assert get_languages(collection) == ("de", "de")
    assert not collection.runs.exists()


def test_withdrawals_restores_and_imports_during_a_change(collection):
    withdrawn_import = import_rows(collection, GERMAN_ROWS)
    withdraw_import(withdrawn_import)
    run_job_steps(set_language(collection, "de", None), 2)
    restore_import(withdrawn_import)
    withdraw_import(withdrawn_import)
    enqueue_import(collection, [{"text": "Noch ein Text"}])
    run_queued_steps()
    restore_import(withdrawn_import)
    assert get_languages(collection) == ("de", "de")
    assert len(get_document_set(collection).index) == len(NEWS) + len(GERMAN_ROWS) + 1


def test_change_requested_during_the_first_import_applies_after_it(empty):
    enqueue_import(empty, NEWS)
    set_language(empty, "fi", None)
    run_queued_steps()
    assert get_languages(empty) == ("fi", "fi")


@pytest.mark.parametrize("last_language", ["fi", "en"])
def test_last_of_two_changes_wins(collection, last_language, django_capture_on_commit_callbacks):
    first_job = set_language(collection, "de", None)
    run_job_steps(first_job, 2)
    with django_capture_on_commit_callbacks(execute=True):
        set_language(collection, last_language, None)
    run_queued_steps()
    assert get_languages(collection) == (last_language, last_language)
    assert Job.objects.get(pk=first_job.pk).state == "cancelled"


def test_cancellation_keeps_the_language_and_its_partial_index_is_pruned(collection, prune_indexes):
    job = set_language(collection, "de", None)
    run_job_steps(job, 2)
    prune_indexes()
    assert list_indexed_languages() == {"en", "de"}  # the job is open
    queue.cancel_job(job.pk)
    run_queued_steps()
    assert get_target_language(collection) == "en"
    prune_indexes()
    assert list_indexed_languages() == {"en"}
    assert Chunk.objects.count() == 3
    assert get_languages(collection) == ("en", "en")


def test_step_of_a_crashed_worker_is_repeated_and_stores_one_index(collection):
    job = set_language(collection, "de", None)
    run_job_steps(job, 1)
    lost_lease = claim_step(Step.objects.claimable())
    lost_lease.mark_failed("The worker died.", retry=True)
    run_queued_steps()
    run_step(lost_lease)
    assert get_languages(collection) == ("de", "de")
    assert Blob.objects.filter(name="index").count() == 6


def test_collection_is_deleted_during_a_change(collection):
    run_job_steps(set_language(collection, "de", None), 2)
    lease = claim_step(Step.objects.claimable())
    delete_collection(collection)
    run_queued_steps()
    run_step(lease)
    assert not (Collection.objects.exists() or Blob.objects.exists() or Job.objects.exclude(state="done").exists())


def test_run_in_progress_keeps_its_index_and_is_followed_by_a_new_run(collection, prune_indexes):
    old_run = start_run(collection, None)
    run_job_steps(old_run.job, 1)  # the snapshot
    run_job_steps(set_language(collection, "de", None), 6)
    run_queued_steps()
    prune_indexes()
    collection.refresh_from_db()
    assert list(map(get_run_language, collection.runs.order_by("number"))) == ["en", "de"]
    assert collection.current_run.number == 2
    assert get_run_snapshot(old_run).document_set.index.language == "en"
    assert list_indexed_languages() == {"en", "de"}

    train_collection(collection)  # only the last two runs keep their snapshots
    prune_indexes()
    assert list_indexed_languages() == {"de"}


def test_run_that_awaits_its_snapshot_is_not_duplicated(collection):
    start_run(collection, None)
    run_job_steps(set_language(collection, "de", None), 7)
    assert collection.runs.count() == 1


def test_index_is_retained_in_the_grace_period_and_for_a_measurement_plan(collection, monkeypatch):
    plan_arrays = Snapshot.from_collection(collection).to_arrays()
    set_language(collection, "de", None)
    run_queued_steps()
    index_pruning.prune_indexes()
    assert list_indexed_languages() == {"en", "de"}
    monkeypatch.setattr(index_pruning, "GRACE_PERIOD", timedelta(minutes=-1))
    write_arrays(Blob(collection=collection, name=f"{MEASUREMENT_PREFIX}1/{MEASUREMENT_PLAN}"), plan_arrays)
    index_pruning.prune_indexes()
    assert list_indexed_languages() == {"en", "de"}


def test_concepts_and_long_texts_follow_the_new_language(empty, admin, signed_in):
    import_rows(empty, [{"id": "long", "text": "Ein langer Satz. " * 5000 + "Zwei Häfen."}], language="en")
    add_concept(empty, "Hafen")
    client, url = signed_in(admin), reverse("documents", args=[empty.pk], query={"q": "concept:Hafen"})
    assert "Häfen" not in client.get(url).text
    set_language(empty, "de", None)
    run_queued_steps()
    assert "Häfen</mark>" in client.get(url).text
    empty.refresh_from_db()
    assert get_thesaurus(empty).language == "de"


def test_new_analyzer_version_reindexes_once_and_keeps_the_language(empty, monkeypatch):
    import_rows(empty, GERMAN_ROWS)
    import_rows(empty, NEWS)  # now most documents are English
    for module in ("selectors.segments", "services.reindexing", "services.imports.indexer"):
        monkeypatch.setattr(f"corpus.{module}.ANALYZER_VERSION", ANALYZER_VERSION + 1)
    for _ in range(2):
        upgrade_indexes()
        upgrade_indexes()
        run_queued_steps()
    assert Job.objects.filter(kind="reindex").count() == 1
    assert get_languages(empty) == ("de", "de")
    assert empty.analyzer_version == ANALYZER_VERSION + 1
