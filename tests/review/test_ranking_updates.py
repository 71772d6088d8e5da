"""Updates of the ranking between runs: their effect, their storage, and the worker thread that computes them."""

from datetime import timedelta

import numpy as np
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from corpus.models import Blob
from corpus.services.decisions import undo_action
from corpus.services.withdrawal import set_document_withdrawn
from review import ranking_updater
from review.blob_names import FEEDBACK_CONTEXT_BLOB, UPDATE_BLOB_PREFIX
from review.models import DoubleCheck, RankingState
from review.ranking_updater import RankingUpdater, filter_stale_runs
from review.selectors import ranking
from review.selectors.ranking import get_current_ranking, prefetch_ranking
from review.selectors.suspects import get_suspect, iter_suspects
from review.services import ranking_updates
from review.services.ranking_updates import update_current_ranking
from review.services.training import start_run
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Job, Step, Worker
from rubricator.jobs.runner import run_step
from tests.review.queue_client import QueueClient
from tests.support.factories import get_document, import_rows, run_queued_steps, train_collection


def get_scores(collection):
    collection.refresh_from_db()
    return get_current_ranking(collection).scores.copy()


def get_updated_scores(collection):
    update_current_ranking(collection)
    return get_scores(collection)


def list_update_ids():
    return list(Blob.objects.filter(name__startswith=UPDATE_BLOB_PREFIX).values_list("pk", flat=True))


def describe_suggestions(queue):
    question = queue.response.context["question"]
    return queue.document_key, [
        (change.topic, change.probability, change.is_default) for change in question.suggestions
    ]


def register_updater(name):
    Worker.objects.create(name=name, slots=1, seen_at=timezone.now() + timedelta(hours=1))
    return RankingUpdater(name)


@pytest.fixture
def reverse_ranking(monkeypatch):
    """Every update reverses the run's order, so that a test does not depend on what the model learns."""

    def compute_reversed_update(run_ranking, context_arrays, feedback, restored):
        values = 1 - run_ranking.scores, 1 - run_ranking.probabilities
        return ranking.RankingUpdate(*values, run_ranking.swap_topics, 0 * run_ranking.swap_probabilities)

    monkeypatch.setattr(ranking_updates, "compute_ranking_update", compute_reversed_update)


def test_decisions_change_the_other_scores_until_they_are_undone(trained, open_queue, assessor):
    original_scores, queue = get_scores(trained), open_queue(assessor)
    queue.submit_answer("keep")
    queue.submit_answer("keep")
    masked_scores, updated_scores = get_scores(trained), get_updated_scores(trained)
    assert np.array_equal(masked_scores < 0, updated_scores < 0)
    assert not np.array_equal(updated_scores, masked_scores)

    ranking._load_cache.cache_clear()  # as after a restart, or in another server
    assert np.array_equal(get_scores(trained), updated_scores)

    queue.undo_answer()
    queue.undo_answer()
    assert np.array_equal(get_updated_scores(trained), original_scores)


def test_undoing_a_decision_that_the_run_has_learned_restores_the_suspect(
    collection, record_decision, assessor, signed_in
):
    def list_suggested_changes():
        get_updated_scores(collection)
        return {
            (suspect.document_id, change.topic.name, change.is_addition)
            for suspect in iter_suspects(collection)
            for change in suspect.changes
            if change.probability > 0.1
        }

    train_collection(collection)
    expected, documents = list_suggested_changes(), [get_document(collection, key) for key in ("missing", "spurious")]
    changes = [get_suspect(collection, document).changes[0] for document in documents]
    correction = record_decision("missing", **{changes[0].topic.name: changes[0].is_addition})
    rejection = record_decision("spurious", **{changes[1].topic.name: not changes[1].is_addition})
    train_collection(collection)
    assert (len(expected), list_suggested_changes()) == (2, set())

    undo_action(correction, assessor)
    assert list_suggested_changes() == {change for change in expected if change[0] == documents[0].pk}
    assert get_suspect(collection, documents[0]).changes[0].reasons == changes[0].reasons
    assert QueueClient(signed_in(assessor), collection).document_key == "missing"
    undo_action(rejection, assessor)
    assert list_suggested_changes() == expected
    ranking._load_cache.cache_clear()
    assert list_suggested_changes() == expected

    record_decision("missing", **{changes[0].topic.name: changes[0].is_addition})
    assert list_suggested_changes() == {change for change in expected if change[0] == documents[1].pk}


def test_withdrawing_a_decided_document_takes_its_effect_back(trained, open_queue, assessor, reverse_ranking):
    original_scores, key = get_scores(trained), open_queue(assessor).submit_answer("keep")
    assert not np.isin(get_updated_scores(trained), original_scores).any()
    set_document_withdrawn(get_document(trained, key), True)
    assert filter_stale_runs().exists()
    scores = get_updated_scores(trained)
    assert np.array_equal(scores[scores >= 0], original_scores[scores >= 0])


def test_updates_leave_no_jobs_and_at_most_two_blobs(trained, record_decision):
    job_count = Job.objects.count()
    for index in range(4):
        record_decision(f"ships-{index}", Ships=False)
        update_current_ranking(trained)
    update_ids = list_update_ids()
    assert (len(update_ids), Job.objects.count()) == (2, job_count)

    record_decision("ships-3", Ships=False)  # the feedback is unchanged
    update_current_ranking(trained)
    assert (list_update_ids(), filter_stale_runs().exists()) == (update_ids, False)


def test_an_update_retains_the_suggestions_for_unlabelled_documents(collection, record_decision, reverse_ranking):
    import_rows(collection, [{"id": "new", "text": "The vessel left the port."}])
    start_run(collection, None)
    run_queued_steps()
    original_scores = get_scores(collection)
    record_decision("ships-0", Ships=False)
    is_unchanged = get_updated_scores(collection) == original_scores
    assert is_unchanged.tolist() == (~get_current_ranking(collection).ranking.is_labelled).tolist()


def test_a_run_of_an_earlier_release_is_updated(trained, open_queue, assessor):
    RankingState.objects.all().delete()
    Blob.objects.filter(name=FEEDBACK_CONTEXT_BLOB).delete()
    open_queue(assessor).submit_answer("keep")
    masked_scores = get_scores(trained)
    register_updater("first")()
    assert not np.array_equal(get_scores(trained), masked_scores)


def test_a_slower_process_does_not_overwrite_a_later_update(trained, record_decision, monkeypatch):
    def overtake_update(*arguments):
        monkeypatch.undo()
        record_decision("ships-1", Ships=False)
        later_scores.append(get_updated_scores(trained))
        return ranking_updates.compute_ranking_update(*arguments)

    later_scores = []
    monkeypatch.setattr(ranking_updates, "compute_ranking_update", overtake_update)
    record_decision("ships-0", Ships=False)
    assert np.array_equal(get_updated_scores(trained), later_scores[0])
    assert (len(list_update_ids()), filter_stale_runs().exists()) == (1, False)


def test_a_decision_during_an_update_leaves_the_ranking_stale(trained, record_decision, monkeypatch):
    def decide_during_update(*arguments):
        monkeypatch.undo()
        record_decision("ships-1", Ships=False)
        return ranking_updates.compute_ranking_update(*arguments)

    monkeypatch.setattr(ranking_updates, "compute_ranking_update", decide_during_update)
    record_decision("ships-0", Ships=False)
    update_current_ranking(trained)
    assert filter_stale_runs().exists()


def test_a_run_is_published_with_the_decisions_made_while_it_trained(trained, record_decision):
    run = start_run(trained, None)
    run_step(claim_step(Step.objects.claimable()))  # the snapshot
    action = record_decision("ships-0", Ships=False)
    run_queued_steps()
    assert RankingState.objects.get(run=run).last_action == action.pk
    assert run.blobs.filter(name__startswith=UPDATE_BLOB_PREFIX).count() == 1


def test_requests_load_no_update_while_a_thread_prefetches(trained, record_decision, reverse_ranking):
    record_decision("ships-0", Ships=False)
    prefetch_ranking(trained)
    masked_scores = get_scores(trained)
    update_current_ranking(trained)
    with CaptureQueriesContext(connection) as queries:
        assert np.array_equal(get_scores(trained), masked_scores)
        request_query_count = len(queries)
        prefetch_ranking(trained)
    assert ["corpus_chunk" in query["sql"] for query in queries].index(True) >= request_query_count
    assert not np.array_equal(get_scores(trained), masked_scores)


def test_an_update_changes_neither_an_assigned_document_nor_its_suggestions(
    trained, open_queue, assessor, colleague, record_decision, reverse_ranking, full_double_checking
):
    queue = open_queue(assessor)
    displayed = key, suggestions = describe_suggestions(queue)
    record_decision("ships-0", user=colleague, Ships=False)
    update_current_ranking(trained)
    assert describe_suggestions(open_queue(assessor)) == displayed
    assert open_queue(colleague).document_key not in ("missing", "spurious")

    assert queue.submit_answer() == key
    assert queue.document_key not in ("missing", "spurious")
    stored_probabilities = [probability for _, probability, *_ in DoubleCheck.objects.get().suggestions]
    assert stored_probabilities == [probability for _, probability, _ in suggestions]

    queue.undo_answer()
    assert describe_suggestions(queue) == displayed


def test_one_live_worker_owns_a_run_until_its_heartbeat_stops(trained, record_decision):
    first, second = register_updater("first"), register_updater("second")
    record_decision("ships-0", Ships=False)
    first.update_stale_rankings()
    record_decision("ships-1", Ships=False)
    second.update_stale_rankings()
    assert filter_stale_runs().exists()
    Worker.objects.filter(name="first").update(seen_at=timezone.now() - timedelta(minutes=1))
    second.update_stale_rankings()
    assert (filter_stale_runs().exists(), RankingState.objects.get().worker) == (False, "second")


def test_a_failing_update_is_retried_after_a_growing_delay(trained, record_decision, monkeypatch, caplog):
    updater = register_updater("first")
    monkeypatch.setattr(ranking_updater, "update_ranking", lambda run: 1 / 0)
    record_decision("ships-0", Ships=False)
    RankingState.objects.update(claim_count=6)
    for _ in range(3):
        updater.update_stale_rankings()
    assert caplog.text.count("Updating the ranking") == 1
    assert RankingState.objects.get().claimable_at > timezone.now() + timedelta(seconds=30)

    monkeypatch.undo()
    RankingState.objects.update(claimable_at=timezone.now() - timedelta(seconds=1))
    updater.update_stale_rankings()
    assert (filter_stale_runs().exists(), RankingState.objects.get().claim_count) == (False, 0)
