"""Documents that are imported after a run get suggestions and suspect scores without another run."""

import pytest

from corpus.services.decisions import undo_action
from corpus.services.withdrawal import restore_import, withdraw_import
from review.blob_names import ERROR_MODEL_BLOB_PREFIX
from review.models import RankingState
from review.ranking_updater import filter_stale_runs
from review.selectors import feed as feed_selectors
from review.selectors import ranking
from review.selectors.suspects import get_suspect, list_similar_document_ids
from review.services import feed
from review.services.ranking_updates import update_current_ranking, update_ranking
from tests.review.queue_client import QueueClient
from tests.review.test_ranking_updates import register_updater
from tests.review.test_suspects import get_changes, list_suspect_keys
from tests.support.cold_start import get_top_topic, import_unlabelled_news, list_queue_keys
from tests.support.factories import NEWS, get_document, import_rows, run_queued_steps, train_collection

WRONG = {"id": "wrong", "text": "The tanker vessel and her crew left port.", "labels": ["Money"]}
RIGHT = {"id": "right", "text": "The bank raised the interest on a loan.", "labels": ["Money"]}
UNLABELLED = {"id": "new", "text": "Farmers harvest barley and wheat."}


def import_feed(collection, *rows):
    imported = import_rows(collection, rows, replace_text=True, update_labels=True)
    update_current_ranking(collection)
    return imported


def get_score(collection, key):
    return get_suspect(collection, get_document(collection, key)).score


def list_default_changes(collection, key):
    return {name: change.is_addition for name, change in get_changes(collection, key).items() if change.is_default}


def test_imported_documents_are_scored_by_the_worker(trained):
    run_scores = {key: get_score(trained, key) for key in ("missing", "grain-0")}
    import_rows(trained, [WRONG, RIGHT, UNLABELLED])
    register_updater("worker").update_stale_rankings()
    assert "wrong" in list_suspect_keys(trained)[:3]
    assert list_default_changes(trained, "wrong") == {"Ships": True, "Money": False}
    assert get_score(trained, "right") < 0.2
    assert list_default_changes(trained, "new") == {"Grain": True}
    assert get_changes(trained, "new")["Grain"].support.positive_neighbour_count >= 3
    assert list_similar_document_ids(trained, get_document(trained, "wrong"))
    assert {key: get_score(trained, key) for key in run_scores} == pytest.approx(run_scores, abs=1e-6)
    assert trained.runs.count() == 1 and not filter_stale_runs().exists()


def test_a_process_with_empty_caches_gets_the_same_scores(trained, record_decision):
    import_feed(trained, WRONG)
    record_decision("spurious", Grain=False)
    import_feed(trained, RIGHT)
    expected = {key: get_score(trained, key) for key in list_suspect_keys(trained)}
    for cache in (ranking._load_cache, ranking.load_feed_batch):
        cache.cache_clear()
    assert {key: get_score(trained, key) for key in list_suspect_keys(trained)} == expected


@pytest.mark.parametrize("key", ["copy", "spurious"], ids=["duplicate", "edited"])
def test_a_copy_of_a_training_document_is_scored_out_of_fold(trained, key):
    original, expected = NEWS[-1], get_score(trained, "spurious")
    import_feed(trained, original | {"id": key, "text": original["text"] + " Week." * (key == "spurious")})
    assert get_score(trained, key) == pytest.approx(expected, abs=0.02)
    assert list_suspect_keys(trained).count(key) == 1


@pytest.mark.parametrize(
    "changes", [{"text": WRONG["text"]}, {"labels": ["Ships"]}], ids=["replaced text", "replaced labels"]
)
def test_a_replaced_document_is_scored_again_until_its_import_is_withdrawn(trained, changes):
    original_score = get_score(trained, "grain-0")
    imported = import_feed(trained, NEWS[0] | changes)
    replaced_score = get_score(trained, "grain-0")
    assert original_score < 0.2 and replaced_score > 0.5
    for change_import, expected in ((withdraw_import, original_score), (restore_import, replaced_score)):
        imported.refresh_from_db()
        change_import(imported)
        run_queued_steps()
        trained.refresh_from_db()
        update_current_ranking(trained)
        assert get_score(trained, "grain-0") == pytest.approx(expected, abs=1e-6)
    assert len(list_suspect_keys(trained)) == len(NEWS)


def test_decisions_on_imported_documents_teach_the_ranking_until_they_are_undone(trained, assessor, signed_in):
    import_feed(trained, *(NEWS[-1] | {"id": f"copy-{index}"} for index in range(4)))
    scores = {key: get_score(trained, key) for key in list_suspect_keys(trained)}
    queue = QueueClient(signed_in(assessor), trained)
    while not queue.document_key.startswith("copy"):
        queue.submit_answer("skip")
    kept_key = queue.submit_answer("keep")
    update_current_ranking(trained)
    assert all(get_score(trained, key) < scores[key] - 1e-3 for key in {"copy-0", "copy-1", "spurious"} - {kept_key})
    undo_action(trained.actions.latest("pk"), assessor)
    update_current_ranking(trained)
    assert {key: get_score(trained, key) for key in scores} == pytest.approx(scores, abs=1e-6)


def test_a_large_import_is_scored_in_batches_up_to_a_limit(trained, monkeypatch):
    monkeypatch.setattr(feed, "FEED_BATCH_SIZE", 2)
    monkeypatch.setattr(feed_selectors, "MAX_FEED_SIZE", 3)
    import_rows(trained, [row | {"id": f"{row['id']}-{index}"} for row in (RIGHT, UNLABELLED) for index in range(5)])
    assert update_ranking(trained.current_run) and filter_stale_runs().exists()
    assert len(list_suspect_keys(trained)) == len(NEWS) + 2
    assert not update_ranking(trained.current_run) and not filter_stale_runs().exists()
    assert len(list_suspect_keys(trained)) == len(NEWS) + 3
    assert [bool(get_changes(trained, key)) for key in list_queue_keys(trained)] == [True] * 3 + [False] * 2


def test_a_document_with_a_topic_that_the_run_lacks_awaits_the_next_run(trained):
    import_feed(trained, WRONG | {"labels": ["Tankers"]})
    assert "wrong" not in list_suspect_keys(trained) and not filter_stale_runs().exists()


def test_without_a_stored_error_model_only_unlabelled_documents_are_scored(trained):
    trained.current_run.blobs.filter(name__startswith=ERROR_MODEL_BLOB_PREFIX).delete()
    import_feed(trained, WRONG, UNLABELLED)
    assert (get_changes(trained, "wrong"), get_top_topic(trained, "new")) == ({}, "Grain")


def test_decisions_still_teach_while_the_embedding_model_is_unavailable(
    collection, static_model, settings, assessor, signed_in
):
    train_collection(collection)
    second_key = list_suspect_keys(collection)[1]
    score, settings.EMBEDDINGS = get_score(collection, second_key), "off"
    QueueClient(signed_in(assessor), collection).submit_answer("keep")
    import_feed(collection, WRONG)
    assert get_score(collection, second_key) < score - 1e-3 and "wrong" not in list_suspect_keys(collection)
    assert RankingState.objects.get().due_at and not filter_stale_runs().exists()
    settings.EMBEDDINGS = str(static_model)
    update_current_ranking(collection)
    assert "wrong" in list_suspect_keys(collection)


def test_documents_imported_after_a_run_without_labels_get_suggestions(empty, static_model):
    import_unlabelled_news(empty)
    train_collection(empty)
    import_feed(empty, {"id": "new", "text": "A ferry and a yacht"})
    assert get_top_topic(empty, "new") == "Ships"
