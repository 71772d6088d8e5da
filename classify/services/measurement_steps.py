"""The steps of a measurement's job: plan, compress the document-by-core matrix in tiles, and merge the tiles."""

from collections.abc import Iterator

import numpy as np
from django.utils.translation import gettext_noop

from classify.blob_names import MEASUREMENT_PLAN, MEASUREMENT_SCORES, MEASUREMENT_TEXTS, MEASUREMENT_TILE
from classify.estimators.compression.archivers import ArchiverCoder
from classify.models import Measurement
from classify.schemas import WORD_CODER, Trial
from classify.selectors.experiments import evaluate_trials, plan_experiment
from classify.selectors.measurement_plans import MeasurementPlan, get_measurement_plan, plan_scoring
from corpus.models import Blob
from corpus.selectors.blobs import Arrays, read_arrays
from corpus.selectors.runs import get_current_run
from corpus.services.blobs import delete_blobs, write_arrays
from corpus.text.index import TokenIndex
from rubricator.jobs.leases import StepLease
from rubricator.jobs.queue import Task

# Limits that keep an archiver's tile to seconds, so that steps of higher priority never wait long.
_MAX_TILE_DOCUMENTS = 400
_MAX_TILE_CORES = 16
_MAX_TILE_CELLS = 1600

_COMPRESS_PHASE = 1
_MERGE_PHASE = 2


def store_measurement_arrays(measurement: Measurement, name: str, arrays: Arrays) -> Blob:
    return write_arrays(Blob(collection_id=measurement.collection_id, name=measurement.blob_prefix + name), arrays)


def plan_measurement(lease: StepLease, measurement: Measurement) -> None:
    """Store the plan. Then add the tile steps if the measurement is confirmed, or else estimate its duration."""
    if measurement.kind == Measurement.Kind.EXPERIMENT:
        plan, measurement.trials = plan_experiment(measurement)
    else:
        texts_blob = measurement.filter_blobs(MEASUREMENT_TEXTS).first()
        measurement.run = run = get_current_run(measurement.collection)
        texts = TokenIndex.from_arrays(read_arrays(texts_blob.pk)) if texts_blob else None
        plan, measurement.trials = plan_scoring(measurement, run, texts)
    measurement.planned = len(plan.documents)
    if not measurement.confirmed:
        measurement.estimate = _estimate_seconds(lease, measurement, plan)
    with lease.final_transaction():
        store_measurement_arrays(measurement, MEASUREMENT_PLAN, plan.to_arrays())
        measurement.save(update_fields=["run", "trials", "planned", "estimate"])
        if measurement.confirmed:
            lease.add_steps(_plan_tile_tasks(measurement, plan))


def schedule_measurement(lease: StepLease, measurement: Measurement) -> None:
    """Add the tile steps of a measurement that was confirmed after its estimate."""
    tasks = list(_plan_tile_tasks(measurement, get_measurement_plan(measurement)))
    with lease.final_transaction():
        lease.add_steps(tasks)


def compress_tile(
    lease: StepLease, measurement: Measurement, trial_index: int, row_range: list[int], column_range: list[int]
) -> None:
    """Store the code lengths of one tile. Each range is [start, stop)."""
    plan, trial = get_measurement_plan(measurement), Trial(*measurement.trials[trial_index])
    coder, documents = plan.build_coder(measurement, trial), plan.documents[slice(*row_range)]
    cores = plan.get_trial_cores(trial)[slice(*column_range)]
    core_batches = [cores] if trial.coder == WORD_CODER else [[core] for core in cores]
    code_lengths = []
    for batch_index, core_batch in enumerate(core_batches):
        lease.report_progress(batch_index / len(core_batches))
        code_lengths.append(coder.compute_code_lengths(core_batch, documents))
    tile = {
        "place": np.array([trial_index, *row_range, *column_range]),
        "lengths": np.hstack(code_lengths),
        "plain": coder.compute_baseline_lengths(documents),
    }
    with lease.final_transaction():
        store_measurement_arrays(measurement, MEASUREMENT_TILE, tile)


def merge_tiles(lease: StepLease, measurement: Measurement) -> None:
    if not measurement.scored:  # otherwise an earlier attempt stored the results
        _store_results(lease, measurement)


def clean_up_measurement(lease: StepLease, measurement: Measurement) -> None:
    """Store the complete rows of an interrupted scoring, and delete the intermediate blobs."""
    if measurement.awaits_confirmation:
        return
    is_interrupted_scoring = measurement.kind in Measurement.SCORINGS and not measurement.scored
    if is_interrupted_scoring and measurement.filter_blobs(MEASUREMENT_TILE).exists():
        _store_results(lease, measurement)
    delete_blobs(measurement.filter_blobs().exclude(name=measurement.blob_prefix + MEASUREMENT_SCORES))


def _estimate_seconds(lease: StepLease, measurement: Measurement, plan: MeasurementPlan) -> float:
    """Return one worker's time for the archivers' trials. The word model's time is negligible."""
    seconds = 0.0
    for trial_index, trial in enumerate(measurement.trials):
        lease.report_progress(trial_index / len(measurement.trials))
        if isinstance(coder := plan.build_coder(measurement, trial), ArchiverCoder):
            seconds += coder.estimate_seconds(plan.get_trial_cores(trial), len(plan.documents), _MAX_TILE_DOCUMENTS)
    return seconds


def _plan_tile_tasks(measurement: Measurement, plan: MeasurementPlan) -> Iterator[Task]:
    """Tiles are in row-major order, so a cancelled job leaves complete rows."""
    document_count, core_count, arguments = len(plan.documents), len(plan.columns), {"measurement_id": measurement.pk}
    for trial_index, (coder, _, _) in enumerate(measurement.trials):
        height = document_count if coder == WORD_CODER else min(document_count, _MAX_TILE_DOCUMENTS)
        width = core_count if coder == WORD_CODER else min(_MAX_TILE_CELLS // height, _MAX_TILE_CORES)
        activity, weight = gettext_noop("Compressing"), 0.1 if coder == WORD_CODER else 1
        for top in range(0, document_count, height):
            for left in range(0, core_count, width):
                tile = {"trial": trial_index, "rows": [top, top + height], "columns": [left, left + width]}
                yield Task("classify.compress_tile", arguments | tile, _COMPRESS_PHASE, activity, weight)
    yield Task("classify.merge_tiles", arguments, _MERGE_PHASE, gettext_noop("Gathering the results"), 0.1)


def _store_results(lease: StepLease, measurement: Measurement) -> None:
    """Merge the stored tiles into an experiment's error counts, or into the scores of the complete rows."""
    plan = get_measurement_plan(measurement)
    code_lengths = np.full((len(measurement.trials), len(plan.documents), len(plan.columns)), np.nan, np.float32)
    baseline_lengths = np.zeros(code_lengths.shape[:2])
    for blob_id in list(measurement.filter_blobs(MEASUREMENT_TILE).values_list("pk", flat=True)):
        tile = read_arrays(blob_id)
        trial_index, top, bottom, left, right = tile["place"]
        code_lengths[trial_index, top:bottom, left:right] = tile["lengths"]
        baseline_lengths[trial_index, top:bottom] = tile["plain"]
    is_complete = ~np.isnan(code_lengths).any(axis=(0, 2))
    measurement.scored, scores = int(is_complete.sum()), None
    if measurement.kind == Measurement.Kind.EXPERIMENT:
        measurement.findings = evaluate_trials(plan, zip(code_lengths, baseline_lengths, strict=True))
    elif measurement.scored:
        if isinstance(plan.documents, TokenIndex):
            content_ids = np.full(len(plan.documents), measurement.content_id or 0)
        else:
            content_ids = plan.snapshot.document_set.content_ids[plan.documents]
        scores = {
            "contents": content_ids[is_complete],
            "topics": plan.snapshot.topic_ids[plan.columns],
            "lengths": code_lengths[0, is_complete],
            "plain": baseline_lengths[0, is_complete],
        }
    with lease.write_transaction():
        measurement.scores = store_measurement_arrays(measurement, MEASUREMENT_SCORES, scores) if scores else None
        measurement.save(update_fields=["scored", "scores", "findings"])
