"""Requesting, confirming and discarding measurements: exact scores by an archiver, and experiments."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import numpy as np
from django.contrib.auth.models import User
from django.db import transaction
from django.db.models.functions import Now
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from classify.blob_names import MEASUREMENT_TEXTS
from classify.estimators.compression.evaluation import CompressionMatrix
from classify.methods.base import Predictions, TextBatch
from classify.models import ArchiverName, CompressionSettings, Measurement
from classify.schemas import ExperimentDesign
from classify.selectors.compression.matrix import MatrixCell
from classify.selectors.measurements import build_measurement_rows, get_measurement_scores
from classify.services.measurement_steps import store_measurement_arrays
from corpus.models import Collection, Document
from corpus.selectors.runs import get_current_run
from corpus.services.blobs import delete_blobs
from corpus.text.index import TokenIndex
from rubricator.core.exceptions import ConflictError
from rubricator.jobs import queue
from rubricator.jobs.models import CLEANUP_PHASE, Job
from rubricator.submissions.services import check_version

Kind = Measurement.Kind
_CONFIRMABLE_KINDS = [*Measurement.SCORINGS, Kind.EXPERIMENT]
_INTERACTIVE_PRIORITY = 1  # a run has 0
_BACKGROUND_PRIORITY = -1
_TEXT_SCORES_TTL = timedelta(hours=1)  # after which unread scores of new texts are deleted


@dataclass
class ExactPpmdPredictor:
    """A `Predictor` that computes exact PPMd scores in a job, and blocks until the job ends."""

    wait_for_job: Callable[[Job], None]

    def predict(self, collection: Collection, texts: TextBatch) -> Predictions:
        measurement = score_texts(collection, None, texts.index, ArchiverName.PPMD)
        try:
            assert measurement.job
            self.wait_for_job(measurement.job)
            measurement.refresh_from_db()
            scores = get_measurement_scores(measurement)
        finally:
            discard_measurement(measurement)
        matrix = CompressionMatrix.from_lengths(*scores.get_lengths(np.arange(len(texts.pairs))))
        # Unary minus would give the best topic the score -0.0.
        return Predictions(scores.topic_ids.tolist(), 0 - matrix.excess_ratios, matrix.near_tie_mask)


def score_texts(
    collection: Collection, user: User | None, index: TokenIndex, archiver: str | None = None
) -> Measurement:
    """Start scoring new texts. The caller discards the measurement after reading the scores."""
    get_current_run(collection)  # raises if the collection is untrained
    for expired in collection.measurements.filter(kind=Kind.TEXTS, job__finished_at__lt=Now() - _TEXT_SCORES_TTL):
        discard_measurement(expired)
    with transaction.atomic():
        measurement = _create_measurement(collection, Kind.TEXTS, archiver, confirmed=True)
        store_measurement_arrays(measurement, MEASUREMENT_TEXTS, index.to_arrays())
        priority = _INTERACTIVE_PRIORITY if user else 0
        return _start_measurement_job(measurement, user, "classify.plan_measurement", priority)


def consume_text_scores(collection: Collection, measurement: Measurement) -> list[list[MatrixCell]]:
    """If the job of `score_texts` has ended, discard the measurement and return its rows. Otherwise return []."""
    if not measurement.job or measurement.job.is_running:
        return []
    rows = build_measurement_rows(collection, measurement) if measurement.scores_id else []
    discard_measurement(measurement)
    return rows


@transaction.atomic
def score_document(collection: Collection, user: User | None, document: Document) -> Measurement:
    """Start scoring the document, replacing any previous scores. If that is in progress, return its measurement."""
    get_current_run(collection)  # raises if the collection is untrained
    collection.lock()
    for previous in collection.measurements.filter(content=document.content_id):
        if previous.job and previous.job.is_running:
            return previous
        discard_measurement(previous)
    measurement = _create_measurement(collection, Kind.DOCUMENT, confirmed=True, content_id=document.content_id)
    return _start_measurement_job(measurement, user, "classify.plan_measurement", _INTERACTIVE_PRIORITY)


def propose_scoring(collection: Collection, user: User | None, sample_size: int | None) -> Measurement:
    """Start estimating the duration of an exact scoring. With `sample_size` None, it covers the whole collection."""
    get_current_run(collection)  # raises if the collection is untrained
    return _propose_measurement(collection, user, Kind.SAMPLE if sample_size else Kind.WHOLE, {"size": sample_size})


def propose_experiment(collection: Collection, user: User | None, design: ExperimentDesign) -> Measurement:
    """Start estimating the duration of an experiment."""
    return _propose_measurement(collection, user, Kind.EXPERIMENT, design.to_json())


@transaction.atomic
def confirm_measurement_by_id(collection: Collection, measurement_id: int, user: User | None) -> Measurement:
    """Raises `ConflictError` if the scoring or experiment has been discarded or replaced."""
    measurement = _lock_measurement(collection, measurement_id)
    confirm_measurement(measurement, user)
    return measurement


@transaction.atomic
def confirm_measurement(measurement: Measurement, user: User | None) -> None:
    """Start a proposed measurement, with the lowest priority. Idempotent."""
    measurement.collection.lock()
    measurement.refresh_from_db()
    if measurement.awaits_confirmation:
        measurement.confirmed = True
        _start_measurement_job(measurement, user, "classify.schedule_measurement", _BACKGROUND_PRIORITY)


def discard_measurement(measurement: Measurement) -> None:
    if measurement.job_id:
        queue.cancel_job(measurement.job_id)
    delete_blobs(measurement.filter_blobs())
    Measurement.objects.filter(pk=measurement.pk).delete()


@transaction.atomic
def discard_measurement_if_unchanged(collection: Collection, measurement_id: int, version: str) -> Measurement:
    """`version` is the job id that the user saw. Confirming a measurement gives it a new job."""
    measurement = _lock_measurement(collection, measurement_id)
    message = _("Somebody has started this measurement meanwhile, so it was not discarded.")
    check_version(version, measurement.job_id or 0, message)
    discard_measurement(measurement)
    return measurement


def _lock_measurement(collection: Collection, measurement_id: int) -> Measurement:
    """Lock the collection, and return its scoring or experiment."""
    collection.lock()
    measurement = collection.measurements.filter(pk=measurement_id, kind__in=_CONFIRMABLE_KINDS).first()
    if measurement is None:
        raise ConflictError(_("That measurement has been discarded, or replaced by a newer estimate."))
    return measurement


@transaction.atomic
def _propose_measurement(collection: Collection, user: User | None, kind: Kind, options: dict[str, Any]) -> Measurement:
    """A proposal replaces any unconfirmed scoring, or any unconfirmed experiment, respectively."""
    collection.lock()
    replaced_kinds = Measurement.SCORINGS if kind in Measurement.SCORINGS else [kind]
    for previous in collection.measurements.filter(kind__in=replaced_kinds, confirmed=False):
        discard_measurement(previous)
    measurement = _create_measurement(collection, kind, confirmed=False, options=options)
    return _start_measurement_job(measurement, user, "classify.plan_measurement", _INTERACTIVE_PRIORITY)


def _create_measurement(collection: Collection, kind: Kind, archiver: str | None = None, **fields: Any) -> Measurement:
    settings = CompressionSettings.get_or_default(collection)
    return collection.measurements.create(
        kind=kind, archiver=archiver or settings.archiver, order=settings.order, memory=settings.memory, **fields
    )


def _start_measurement_job(
    measurement: Measurement, user: User | None, first_task_name: str, priority: int
) -> Measurement:
    arguments = {"measurement_id": measurement.pk}
    activity = gettext_noop("Preparing") if measurement.confirmed else gettext_noop("Estimating the time")
    tasks = [
        queue.Task(first_task_name, arguments, 0, activity, weight=0.1),
        queue.Task("classify.clean_up_measurement", arguments, CLEANUP_PHASE),
    ]
    measurement.job = queue.start_job("compress", tasks, scope=measurement.collection_id, user=user, priority=priority)
    measurement.save(update_fields=["job", "confirmed"])
    return measurement
