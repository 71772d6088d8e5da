"""Planning and evaluating an experiment: the paper's Tables 2 and 3 and Figure 3 on the current labels."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from django.utils.translation import gettext as _

from classify.estimators.compression.cores import build_cores
from classify.estimators.compression.evaluation import CORE_SIZES, CompressionMatrix, ErrorCounts, sample_rows_by_topic
from classify.models import CoreKind, Measurement
from classify.schemas import WORD_CODER, ExperimentDesign, ExperimentErrors, Trial
from classify.selectors.measurement_plans import MeasurementPlan
from corpus.selectors.snapshots import Snapshot
from rubricator.core.exceptions import UserError

RANDOM_CORES, SELECTED_CORES = CoreKind.RANDOM.value, CoreKind.SELECTED.value
_CURVE_CORE_SIZES = (*CORE_SIZES, 200, 500, 1000)


def plan_experiment(measurement: Measurement) -> tuple[MeasurementPlan, list[Trial]]:
    """Pins and exclusions are ignored, since the experiment compares the two automatic selection strategies."""
    design, snapshot = ExperimentDesign.from_json(measurement.options), Snapshot.from_collection(measurement.collection)
    main_topics, train_rows = _infer_main_topics(snapshot), np.flatnonzero(snapshot.train)
    train_main_topics = main_topics[train_rows]
    topic_sizes = np.bincount(train_main_topics[train_main_topics >= 0], minlength=len(snapshot.topic_ids))
    topic_count = min(design.topic_count, np.count_nonzero(topic_sizes))
    columns = np.sort(np.argsort(-topic_sizes, kind="stable")[:topic_count])
    candidate_mask = np.isin(main_topics, columns) & (snapshot.test if snapshot.test.any() else snapshot.train)
    if len(columns) < 2 or not candidate_mask.any():
        raise UserError(_("An experiment needs two topics that are some documents’ main or only label."))

    def build_snapshot_cores(kind: str, size: int) -> list[np.ndarray]:
        train_cores = build_cores(
            snapshot.document_set.get_subset_index(snapshot.train),
            snapshot.labels[train_rows],
            train_main_topics,
            kind=kind,
            size=size,
            groups=snapshot.document_set.groups[train_rows],
            topic_indices=columns.tolist(),
        )
        return [train_rows[core] for core in train_cores]

    cores = {
        RANDOM_CORES: build_snapshot_cores(RANDOM_CORES, max(design.core_size, *_CURVE_CORE_SIZES)),
        SELECTED_CORES: build_snapshot_cores(SELECTED_CORES, design.core_size),
    }
    rows = sample_rows_by_topic(main_topics, design.documents_per_topic, np.flatnonzero(candidate_mask))
    return MeasurementPlan(snapshot, columns, cores, rows), _list_trials(design, max(map(len, cores[RANDOM_CORES])))


def list_main_trials(design: ExperimentDesign) -> list[Trial]:
    """Return the trials at the full core size: each coder with random cores and with selected cores."""
    coders = WORD_CODER, *design.archivers
    return [Trial(coder, kind, design.core_size) for coder in coders for kind in (RANDOM_CORES, SELECTED_CORES)]


def evaluate_trials(plan: MeasurementPlan, lengths: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, Any]:
    """Return `Measurement.findings`. `lengths` holds each trial's code lengths and baseline lengths."""
    snapshot, main_topics = plan.snapshot, _infer_main_topics(plan.snapshot)
    counts_by_trial = []
    for code_lengths, baseline_lengths in lengths:
        best_columns = CompressionMatrix.from_lengths(code_lengths, baseline_lengths).best_columns
        y_pred = np.append(plan.columns, -1)[best_columns]
        counts = ErrorCounts.from_predictions(
            y_pred, np.asarray(plan.documents), snapshot.labels, main_topics, snapshot.parent_columns
        )
        counts_by_trial.append(np.array(counts)[:, plan.columns].tolist())
    return ExperimentErrors(snapshot.topic_ids[plan.columns].tolist(), counts_by_trial).to_json()


def _list_trials(design: ExperimentDesign, max_core_size: int) -> list[Trial]:
    """Return the main trials, then those for the curves of errors against core size."""
    trials = list_main_trials(design)
    sizes = [size for size in _CURVE_CORE_SIZES if size < max_core_size and size != design.core_size]
    smaller_sizes = [size for size in sizes if size < design.core_size]
    trials += [Trial(WORD_CODER, RANDOM_CORES, size) for size in sizes]
    trials += [Trial(WORD_CODER, SELECTED_CORES, size) for size in smaller_sizes]
    if design.archiver_curves:
        trials += [Trial(archiver, RANDOM_CORES, size) for archiver in design.archivers for size in smaller_sizes]
    return trials


def _infer_main_topics(snapshot: Snapshot) -> np.ndarray:
    """Return (n_documents,): the column of the main topic, or else of the only label, or else -1."""
    labels = snapshot.labels.astype(np.int64)
    only_labels = np.where(labels.sum(axis=1) == 1, labels @ np.arange(labels.shape[1]), -1)
    return np.where(snapshot.main_columns >= 0, snapshot.main_columns, only_labels)
