"""Exact scores and experiments, as jobs."""

from datetime import timedelta

import numpy as np
import pytest
from django.db.models.functions import Now

from classify.estimators.compression.archivers import Archiver, encode_lemma_lines
from classify.methods.base import TextBatch
from classify.models import CompressionSettings, CoreChoice, Measurement
from classify.schemas import ExperimentDesign
from classify.selectors.classification import classify_records
from classify.selectors.compression.model import ActiveCompressionModel
from classify.selectors.measurements import get_measurement_scores
from classify.services import measurement_steps
from classify.services.compression import set_core_choice
from classify.services.measurements import (
    ExactPpmdPredictor,
    confirm_measurement,
    propose_experiment,
    propose_scoring,
    score_document,
    score_texts,
)
from corpus.formats.record import Record
from corpus.models import Blob, Chunk
from corpus.services.collections import delete_collection
from corpus.services.label_modes import set_label_mode
from corpus.services.topics import create_topic, edit_topic
from corpus.text.index import TokenIndex
from review.services.training import start_run
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.leases import claim_step
from rubricator.jobs.models import Job, Step
from rubricator.jobs.runner import run_step
from tests.support.factories import NEWS, get_document, get_topic, import_rows, run_queued_steps, train_collection


def finish_job(measurement):
    run_queued_steps()
    measurement.refresh_from_db()
    return measurement


def estimate_and_confirm(measurement):
    confirm_measurement(finish_job(measurement), None)
    return measurement


def run_next_step():
    lease = claim_step(Step.objects.claimable())
    run_step(lease)
    return lease.step


def get_code_lengths(measurement):
    """Return the code lengths by content id."""
    scores = get_measurement_scores(measurement)
    return dict(
        zip(scores.content_ids.tolist(), scores.get_lengths(np.arange(measurement.scored))[0].tolist(), strict=True)
    )


def run_experiment(collection, **overrides):
    design = ExperimentDesign(
        **{"archivers": [], "topic_count": 30, "documents_per_topic": 20, "core_size": 10, "archiver_curves": False}
        | overrides
    )
    return finish_job(estimate_and_confirm(propose_experiment(collection, None, design)))


@pytest.fixture
def small_tiles(monkeypatch):
    monkeypatch.setattr(measurement_steps, "_MAX_TILE_DOCUMENTS", 25)
    monkeypatch.setattr(measurement_steps, "_MAX_TILE_CORES", 2)


@pytest.mark.parametrize("archiver", [Archiver("ppmd", 3, 16), Archiver("deflate")], ids=lambda archiver: archiver.name)
def test_exact_row_is_the_added_length_with_the_document_held_out_of_each_core(trained, archiver):
    CompressionSettings.objects.create(
        collection=trained, archiver=archiver.name, order=archiver.order, memory=archiver.memory
    )
    document = get_document(trained, "ships-0")
    measurement = finish_job(score_document(trained, None, document))

    active_model = ActiveCompressionModel.from_collection(trained)
    index, training_row = (
        active_model.snapshot.document_set.get_subset_index(active_model.classifier.train_mask_),
        active_model.find_training_row(document.content_id),
    )
    cores = [
        b"".join(encode_lemma_lines(index, core[core != training_row])) for core in active_model.classifier.exact_cores_
    ]
    assert get_code_lengths(measurement) == {
        document.content_id: [
            archiver.compute_code_lengths(core, encode_lemma_lines(index, [training_row]))[0] for core in cores
        ]
    }


def test_repeated_row_request_is_deduplicated_and_a_later_one_replaces_it(trained):
    document = get_document(trained, "ships-0")
    first = score_document(trained, None, document)
    assert score_document(trained, None, document) == first
    run_queued_steps()

    later = finish_job(score_document(trained, None, document))
    assert list(Measurement.objects.all()) == [later]
    assert [blob.pk for blob in Blob.objects.filter(name__startswith="measurement")] == [later.scores_id]


def test_classifying_new_texts_leaves_no_rows_or_blobs(trained):
    set_label_mode(trained, "multi")
    blob_count = Blob.objects.count()
    records = [Record("The bank gave credit and a loan."), Record("the of and")]
    money, wordless = classify_records(trained, records, ExactPpmdPredictor(lambda job: run_queued_steps()))

    assert [label.name for label in money.labels] == ["Money"]
    assert max(money.scores, key=money.scores.get).name == "Money"
    assert wordless.labels == []
    assert (Blob.objects.count(), Measurement.objects.count()) == (blob_count, 0)


def test_interrupted_wait_deletes_the_texts(trained):
    def raise_interrupt(job):
        raise KeyboardInterrupt

    blob_count = Blob.objects.count()
    with pytest.raises(KeyboardInterrupt):
        ExactPpmdPredictor(raise_interrupt).predict(trained, TextBatch([("", "wheat")]))
    run_queued_steps()

    assert (Blob.objects.count(), Measurement.objects.count()) == (blob_count, 0)
    assert not Job.objects.filter(closed=False).exists()


def test_unread_text_scores_expire(trained):
    unread = finish_job(score_texts(trained, None, TokenIndex.from_documents(["wheat"])))
    assert list(unread.filter_blobs()) == [unread.scores]
    Job.objects.update(finished_at=Now() - timedelta(hours=2))

    later = score_texts(trained, None, TokenIndex.from_documents(["barley"]))
    assert list(Measurement.objects.all()) == [later]


def test_exact_scores_need_a_run(collection):
    with pytest.raises(UserError, match="has not been trained"):
        propose_scoring(collection, None, 10)


def test_scoring_awaits_confirmation_and_starts_once(trained):
    proposed = finish_job(propose_scoring(trained, None, 10))
    assert (proposed.awaits_confirmation, proposed.planned, proposed.scored) == (True, 10, 0)
    assert proposed.estimate > 0

    for _ in range(2):
        confirm_measurement(proposed, None)
    assert Job.objects.filter(closed=False).count() == 1
    assert finish_job(proposed).scored == 10
    assert list(proposed.filter_blobs()) == [proposed.scores]


def test_new_proposal_replaces_an_unconfirmed_one(trained):
    first = finish_job(propose_scoring(trained, None, 10))
    second = propose_scoring(trained, None, None)

    assert list(Measurement.objects.all()) == [second]
    assert not first.filter_blobs().exists()


def test_tiled_scoring_equals_single_document_rows(trained, small_tiles):
    all_lengths = get_code_lengths(finish_job(estimate_and_confirm(propose_scoring(trained, None, None))))

    assert len(all_lengths) == len(NEWS)
    for key in ("grain-0", "ships-19", "spurious"):
        assert (
            get_code_lengths(finish_job(score_document(trained, None, get_document(trained, key)))).items()
            <= all_lengths.items()
        )


def test_single_rows_and_runs_have_priority_over_a_scoring(trained, small_tiles):
    scoring = estimate_and_confirm(propose_scoring(trained, None, None))
    run_next_step()
    run = start_run(trained, None)
    row = score_document(trained, None, get_document(trained, "grain-0"))

    order = []
    while Step.objects.claimable().exists():
        order.append(run_next_step().job_id)
    assert order == sorted(order, key=[row.job_id, run.job_id, scoring.job_id].index)


def test_cancelled_scoring_retains_its_complete_rows(trained, small_tiles):
    scoring = estimate_and_confirm(propose_scoring(trained, None, None))
    for _ in range(1 + 3):  # the scheduling step, both tiles of the first rows, and one of the next
        run_next_step()
    queue.cancel_job(scoring.job_id)

    assert finish_job(scoring).scored == 25
    assert np.isfinite(list(get_code_lengths(scoring).values())).all()
    assert list(scoring.filter_blobs()) == [scoring.scores]


def test_scoring_outlives_the_arrays_of_its_run(trained):
    scoring = finish_job(propose_scoring(trained, None, 5))
    for _ in range(2):
        train_collection(trained)
    assert not scoring.run.blobs.exists()

    assert len(get_code_lengths(finish_job(estimate_and_confirm(scoring)))) == 5


def test_deleting_a_collection_deletes_its_measurements_settings_and_choices(trained):
    CompressionSettings.objects.create(collection=trained)
    set_core_choice(get_topic(trained, "Grain"), get_document(trained, "grain-0"), True)
    finish_job(score_document(trained, None, get_document(trained, "grain-0")))
    run_experiment(trained)
    estimate_and_confirm(propose_scoring(trained, None, None))
    delete_collection(trained)
    run_queued_steps()

    for model in (Measurement, CompressionSettings, CoreChoice, Blob, Chunk):
        assert not model.objects.exists()
    assert list(Job.objects.values_list("kind", "state")) == [("purge", "done")]


def test_experiment_counts_the_three_error_types(empty):
    ships = {"text": "The vessel and the tanker and the crew in the port.", "split": "test"}
    wrong_labels = [["Money", "Ships"], ["Grain"], ["Grain"], ["Money"], ["Money"], ["Money"]]
    import_rows(
        empty,
        NEWS + [ships | {"id": index, "labels": labels} for index, labels in enumerate(wrong_labels)],
        main_topic_first=True,
    )
    trade = create_topic(empty, "Trade")
    for name in ("Grain", "Ships"):
        edit_topic(get_topic(empty, name), name=name, guideline="", parent=trade)

    measurement = run_experiment(empty, archivers=["ppmd"])

    assert measurement.findings["topics"] == [get_topic(empty, name).pk for name in ("Grain", "Ships", "Money")]
    for trial in (["words", "random", 10], ["words", "selected", 10], ["ppmd", "random", 10], ["ppmd", "selected", 10]):
        assert measurement.findings["errors"][measurement.trials.index(trial)] == [
            [6, 4, 8],
            [0, 0, 1],
            [2, 0, 0],
            [0, 0, 3],
        ]
    assert not measurement.filter_blobs().exists()


def test_experiment_runs_archivers_with_smaller_cores_only_on_request(collection):
    def list_core_sizes(measurement):
        return sorted(size for coder, kind, size in measurement.trials if (coder, kind) == ("bwt", "random"))

    assert list_core_sizes(run_experiment(collection, archivers=["bwt"], documents_per_topic=1)) == [10]
    assert list_core_sizes(
        run_experiment(collection, archivers=["bwt"], documents_per_topic=1, archiver_curves=True)
    ) == [1, 2, 5, 10]


def test_experiment_without_a_test_split_uses_train_documents_of_the_largest_topics(collection):
    collection.save_fields(train_on_everything=True)
    import_rows(collection, [{"text": "Rain and snow.", "labels": ["Weather"]}])
    measurement = run_experiment(collection, topic_count=3, documents_per_topic=7)

    assert measurement.scored == 21
    assert get_topic(collection, "Weather").pk not in measurement.findings["topics"]


def test_experiment_with_one_topic_fails_with_an_explanation(empty):
    import_rows(empty, NEWS[:20])
    measurement = run_experiment(empty)

    assert measurement.job.state == "failed"
    assert "needs two topics" in measurement.job.error
