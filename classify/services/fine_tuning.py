"""Fine-tuning as steps of a run. Each step trains for a few minutes and stores a checkpoint for the next.

Without a test split, one more model is fine-tuned for each cross-validation fold, only to be evaluated on it.
"""

import time
from collections.abc import Iterator
from itertools import batched

import numpy as np
from django.utils.translation import gettext_noop

from classify import phases
from classify.blob_names import (
    CHECKPOINT_SCRATCH,
    FINE_TUNING_SCRATCH_PREFIX,
    PREDICTIONS_SCRATCH,
    TOPIC_IDS_KEY,
    format_scratch_blob_name,
    list_fine_tuned_blob_names,
)
from classify.estimators.encoder.heads import LinearHeads
from classify.methods.base import is_single_label_run
from classify.selectors.embeddings import get_encoder_embeddings
from classify.selectors.encoder import (
    ENCODER_METHOD,
    get_fine_tuned_blob_ids,
    get_model_files,
    iter_content_texts,
    load_fine_tuned_encoder,
)
from classify.selectors.splits import get_held_out_mask
from classify.services.embeddings import EMBEDDING_WEIGHT
from classify.services.progress import EtaReporter
from classify.top_topics import TopTopics
from corpus.models import Run
from corpus.selectors.blobs import read_arrays
from corpus.selectors.runs import get_run_snapshot
from corpus.selectors.snapshots import Snapshot
from corpus.services.blobs import delete_blobs
from corpus.services.runs import finish_step_with_arrays, store_run_arrays
from rubricator.jobs.leases import StepLease
from rubricator.jobs.models import Step
from rubricator.jobs.queue import Task
lazy from classify.estimators.encoder.fine_tuning import FineTuner
lazy from classify.estimators.encoder.model import Encoder

SECONDS_PER_STEP = 300  # a checkpoint of LaBSE is a gigabyte, so steps cannot be much shorter
_FINE_TUNING_ACTIVITY = gettext_noop("Fine-tuning the model")
_EVALUATION_ACTIVITY = gettext_noop("Measuring the tuned model")
_EPOCH_WEIGHT = 3 * EMBEDDING_WEIGHT  # a forward and backward pass costs three forward passes


def plan_fine_tuning_tasks(run: Run) -> Iterator[Task]:
    weight = _EPOCH_WEIGHT * run.settings[ENCODER_METHOD]["epochs"]
    for fold in [None, *range(run.folds)]:
        arguments = {"run_id": run.pk, "fold": fold, "done": 0}
        yield Task("classify.fine_tune_encoder", arguments, phases.FINE_TUNE, _FINE_TUNING_ACTIVITY, weight)


def fine_tune_encoder(lease: StepLease, run: Run, fold: int | None, completed_updates: int) -> None:
    """Resume after `completed_updates` optimizer updates, and train to the end or for `SECONDS_PER_STEP`."""
    snapshot = get_run_snapshot(run)
    held_out_mask = get_held_out_mask(run, snapshot, fold)
    train_rows = np.flatnonzero(snapshot.train & ~held_out_mask)
    if fold is not None and not (held_out_mask.any() and len(train_rows)):
        return
    tuner = _restore_tuner(run, snapshot, train_rows, fold, completed_updates)
    report_eta, deadline = EtaReporter(lease, _FINE_TUNING_ACTIVITY), time.monotonic() + SECONDS_PER_STEP
    for _ in tuner.run_updates():
        fraction = (tuner.completed_updates - completed_updates) / (tuner.total_updates - completed_updates)
        report_eta(fraction)
        if fraction < 1 and time.monotonic() > deadline:
            _store_checkpoint(lease, run, fold, tuner, fraction)
            return
    evaluation_rows = np.flatnonzero(snapshot.labelled if fold is None else held_out_mask)
    _store_model(lease, run, snapshot, fold, tuner, evaluation_rows)


def evaluate_tuned_encoder(lease: StepLease, run: Run, fold: int | None, rows: list[int]) -> None:
    """Store the predictions for `rows` of the snapshot. They are used only for the method's quality metrics."""
    weights_blob_id, heads_blob_id = get_fine_tuned_blob_ids(run, fold)
    content_ids = get_run_snapshot(run).document_set.content_ids[rows].tolist()
    encoder = load_fine_tuned_encoder(run, weights_blob_id)
    embeddings = encoder.embed_documents(iter_content_texts(content_ids), EtaReporter(lease, _EVALUATION_ACTIVITY))
    heads = LinearHeads.from_arrays(read_arrays(heads_blob_id))
    if is_single_label_run(run):
        y_pred = TopTopics.from_scores(heads.decision_function(embeddings)).to_matrix(len(heads.thresholds_))
    else:
        y_pred = heads.predict(embeddings)
    batch_rows, columns = y_pred.nonzero()
    blob_name = format_scratch_blob_name(fold, f"{PREDICTIONS_SCRATCH} {rows[0]}")
    store_run_arrays(lease, run, {blob_name: {"cells": np.array([np.array(rows)[batch_rows], columns])}})


def delete_scratch_blobs(run: Run) -> None:
    delete_blobs(run.blobs.filter(name__startswith=FINE_TUNING_SCRATCH_PREFIX))


def _restore_tuner(
    run: Run, snapshot: Snapshot, train_rows: np.ndarray, fold: int | None, completed_updates: int
) -> FineTuner:
    """Return a tuner at the checkpoint after `completed_updates`, or a new one if that is 0. Delete older ones."""
    settings, document_set = run.settings[ENCODER_METHOD], snapshot.document_set
    tuner = FineTuner(
        Encoder(get_model_files(run), settings["cut"], full_precision=True),
        lambda indices: iter_content_texts(document_set.content_ids[train_rows[indices]].tolist()),
        snapshot.labels[train_rows],
        document_set.groups[train_rows],
        settings["epochs"],
    )
    checkpoints = run.blobs.filter(name__startswith=format_scratch_blob_name(fold, CHECKPOINT_SCRATCH))
    delete_blobs(checkpoints.exclude(name=_format_checkpoint_name(fold, completed_updates)))
    if completed_updates:
        tuner.load_checkpoint(read_arrays(checkpoints.get().pk))
    else:
        frozen_embeddings = get_encoder_embeddings(run)
        assert frozen_embeddings is not None
        tuner.initialize_head(frozen_embeddings[train_rows])
    return tuner


def _store_checkpoint(lease: StepLease, run: Run, fold: int | None, tuner: FineTuner, fraction: float) -> None:
    """Finish the step after `fraction` of its work, and add a step with the rest of its progress weight."""
    step = Step.objects.get(pk=lease.step.pk)
    arguments, remaining_weight = step.arguments | {"done": tuner.completed_updates}, step.weight * (1 - fraction)
    next_task = Task("classify.fine_tune_encoder", arguments, phases.FINE_TUNE, step.activity, remaining_weight)
    blob_name = _format_checkpoint_name(fold, tuner.completed_updates)
    with finish_step_with_arrays(lease, run, {blob_name: tuner.export_checkpoint()}):
        Step.objects.filter(pk=step.pk).update(weight=step.weight * fraction)
        lease.add_steps([next_task])


def _store_model(
    lease: StepLease, run: Run, snapshot: Snapshot, fold: int | None, tuner: FineTuner, evaluation_rows: np.ndarray
) -> None:
    """Finish the step with the weights and the heads, and add steps that predict `evaluation_rows`."""
    heads = tuner.export_heads(lambda _: lease.report_progress(1))
    weights_name, heads_name = list_fine_tuned_blob_names(fold)
    blobs = {weights_name: tuner.export_weights(), heads_name: heads.to_arrays() | {TOPIC_IDS_KEY: snapshot.topic_ids}}
    document_weight = EMBEDDING_WEIGHT / len(snapshot.document_set)
    with finish_step_with_arrays(lease, run, blobs):
        lease.add_steps(
            Task(
                "classify.evaluate_tuned_encoder",
                {"run_id": run.pk, "fold": fold, "rows": batch},
                phases.SCORE_FINE_TUNED,
                _EVALUATION_ACTIVITY,
                document_weight * len(batch),
            )
            for batch in batched(evaluation_rows.tolist(), tuner.encoder.documents_per_step)
        )


def _format_checkpoint_name(fold: int | None, completed_updates: int) -> str:
    return format_scratch_blob_name(fold, f"{CHECKPOINT_SCRATCH} {completed_updates}")
