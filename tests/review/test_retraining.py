"""Runs that start automatically when enough has changed."""

from datetime import timedelta

import pytest
from django.db.models import F
from django.urls import reverse
from django.utils import timezone

from corpus.models import Run
from corpus.services.decisions import undo_action
from corpus.services.topic_merges import merge_topics
from corpus.services.withdrawal import set_document_withdrawn
from formulas.models import BannedWord
from review.models import ReviewSettings
from review.selectors import retraining
from review.selectors.retraining import count_changed_documents, get_change_threshold
from review.services.ranking_updates import update_current_ranking
from review.services.retraining import start_due_runs
from rubricator.jobs.models import Job
from rubricator.jobs.queue import cancel_job
from tests.support.automatic_labels import label_automatically
from tests.support.factories import NEWS, get_document, get_topic, import_rows, run_queued_steps, train_collection

KEYS = [row["id"] for row in NEWS]


@pytest.fixture
def start_runs(collection):
    """A function that lets `minutes` pass, does what a worker's thread does, and returns the runs that started."""

    def start_after_delay(minutes=30):
        delay, run_ids = timedelta(minutes=minutes), list(collection.runs.values_list("pk", flat=True))
        Job.objects.update(created_at=F("created_at") - delay, finished_at=F("finished_at") - delay)
        collection.refresh_from_db()
        update_current_ranking(collection)
        start_due_runs()
        return list(collection.runs.exclude(pk__in=run_ids))

    return start_after_delay


@pytest.mark.parametrize(("size", "expected"), [(60, 25), (10_000, 200), (200_000, 2000)])
def test_the_threshold_grows_with_the_collection(size, expected):
    assert get_change_threshold(Run(train_size=size)) == expected


def test_undoing_automatic_labels_that_the_run_learned_counts_as_a_change(collection, editor):
    import_rows(collection, [{"id": "unlabelled", "text": "A vessel."}])
    action = label_automatically(collection, editor, ["grain-0", "grain-1", "unlabelled"], Ships=True)
    train_collection(collection)
    label_automatically(collection, editor, ["grain-2"], Ships=True)
    collection.refresh_from_db()
    assert count_changed_documents(collection, collection.current_run) == 0
    undo_action(action, editor)
    assert count_changed_documents(collection, collection.current_run) == 2


def test_every_kind_of_change_counts_each_document_once(collection, record_decision, assessor):
    def count_changes():
        collection.refresh_from_db()
        return count_changed_documents(collection, collection.current_run)

    earlier_action = record_decision("grain-0", Grain=True)
    train_collection(collection)
    undo_action(record_decision("grain-1", Grain=True), assessor)
    record_decision("grain-2", options={"kind": "audit"}, Grain=True)
    assert count_changes() == 0
    record_decision("grain-3", Grain=True)
    record_decision("grain-3", Ships=True)
    undo_action(earlier_action, assessor)
    assert count_changes() == 2
    import_rows(collection, [{"id": "new", "text": "Wheat"}])
    set_document_withdrawn(get_document(collection, "grain-4"), True)
    assert count_changes() == 4
    merge_topics(get_topic(collection, "Ships"), get_topic(collection, "Money"), assessor)
    assert count_changes() == 24


def test_a_run_starts_once_after_enough_changes_and_a_pause(trained, record_decision, start_runs, admin, signed_in):
    record_decision(" ".join(KEYS[:24]), Money=False)
    assert not start_runs()
    record_decision(KEYS[24], Money=False)
    [run] = start_runs()
    assert not start_runs(minutes=0)
    run_queued_steps()
    assert signed_in(admin).get(reverse("runs", args=[trained.pk])).text.count("automatically") == 1
    record_decision(" ".join(KEYS[:25]), Ships=False)
    assert not start_runs(minutes=0)
    assert (trained.current_run, len(start_runs())) == (run, 1)


@pytest.mark.parametrize("fields", [{"retrain_automatically": False}, {"retrain_after": 1000}])
def test_the_settings_turn_the_default_cadence_off(trained, record_decision, start_runs, fields):
    ReviewSettings.objects.create(collection=trained, **fields)
    record_decision(" ".join(KEYS), Money=False)
    assert not start_runs()


def test_unsuccessful_runs_are_repeated_after_a_pause_and_at_most_three_times(trained, record_decision, start_runs):
    record_decision(" ".join(KEYS[:25]), Money=False)
    for _ in range(retraining.MAX_CONSECUTIVE_FAILURES):
        [run] = start_runs(minutes=61)
        cancel_job(run.job_id)
        run_queued_steps()
        assert not start_runs(minutes=30)
    assert not start_runs(minutes=10_000)


def test_an_automatic_run_repeats_the_options_of_the_last_until_settings_are_saved(
    collection, record_decision, start_runs
):
    train_collection(collection, formula={"learner": "paper"})
    BannedWord.objects.create(topic=get_topic(collection, "Grain"), lemma="wheat")
    record_decision(" ".join(KEYS[:25]), Money=False)
    [run] = start_runs()
    assert (run.settings["formula"]["learner"], "wheat" in str(run.settings["formula"])) == ("paper", True)
    cancel_job(run.job_id)

    ReviewSettings.objects.create(collection=collection, saved_at=timezone.now())
    [run] = start_runs(minutes=61)
    assert run.settings["formula"]["learner"] == "concise"
