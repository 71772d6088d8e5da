"""The tables and the chart of a finished experiment."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from classify.estimators.compression.evaluation import ErrorCounts
from classify.models import ArchiverName, CoreKind, Measurement
from classify.schemas import WORD_CODER, ExperimentDesign, ExperimentErrors, Trial
from classify.selectors.experiments import RANDOM_CORES, SELECTED_CORES, list_main_trials
from corpus.models import Topic
from rubricator.web.charts import LineChart, Series

_CODER_TITLES: dict[str, Any] = {WORD_CODER: _("Word model"), **dict(ArchiverName.choices)}
_CURVE_TITLES = {RANDOM_CORES: _("%(coder)s, random cores"), SELECTED_CORES: _("%(coder)s, selected cores")}

type TrialCounts = list[tuple[Trial, ErrorCounts]]


@dataclass
class TrialSummary:
    """A trial's errors over all topics."""

    coder_title: Any
    core_kind_title: Any
    counts: ErrorCounts

    @property
    def error_rate(self) -> float:
        return _compute_error_rate(self.counts)


@dataclass
class ExperimentReport:
    """The tables have the main trials only. The chart has all trials."""

    design: ExperimentDesign
    coder_titles: dict[str, Any]  # by coder
    summaries: list[TrialSummary]
    topic_rows: list[tuple[Topic, TrialCounts]]  # sorted by name
    totals: TrialCounts
    chart: LineChart | None

    @property
    def min_error_rate(self) -> float:
        return min(summary.error_rate for summary in self.summaries)

    @property
    def has_parents(self) -> bool:
        return any(topic.parent_id for topic, _counts in self.topic_rows)


def build_experiment_report(experiment: Measurement) -> ExperimentReport:
    design = ExperimentDesign.from_json(experiment.options)
    errors = ExperimentErrors.from_json(experiment.findings or {})
    trials, main_trials = [Trial(*fields) for fields in experiment.trials], list_main_trials(design)
    counts = dict(zip(trials, map(np.array, errors.counts_by_trial), strict=True))
    totals = {trial: ErrorCounts(*by_topic.sum(axis=1).tolist()) for trial, by_topic in counts.items()}
    topics = Topic.objects.filter(collection=experiment.collection_id).in_bulk()
    topic_rows = [
        (topics[topic_id], [(trial, ErrorCounts(*counts[trial][:, column].tolist())) for trial in main_trials])
        for column, topic_id in enumerate(errors.topic_ids)
        if topic_id in topics  # it may have been deleted since
    ]
    return ExperimentReport(
        design=design,
        coder_titles={trial.coder: _CODER_TITLES[trial.coder] for trial in main_trials},
        summaries=[
            TrialSummary(_CODER_TITLES[trial.coder], CoreKind(trial.core_kind).label, totals[trial])
            for trial in main_trials
        ],
        topic_rows=sorted(topic_rows, key=lambda row: row[0].name.casefold()),
        totals=[(trial, totals[trial]) for trial in main_trials],
        chart=_build_error_chart(totals),
    )


def _build_error_chart(totals: dict[Trial, ErrorCounts]) -> LineChart | None:
    """Return error rate against core size, or None if no curve has two points."""
    curves = defaultdict(list)
    for trial, counts in totals.items():
        name = _CURVE_TITLES[trial.core_kind] % {"coder": _CODER_TITLES[trial.coder]}
        curves[name].append((trial.core_size or 0, round(100 * _compute_error_rate(counts), 1)))
    series = [Series(name, sorted(points)) for name, points in curves.items() if len(points) > 1]
    titles = gettext("Errors against core size"), gettext("Documents in a core"), gettext("Errors, %")
    return LineChart(*titles, series, log_x=True) if series else None


def _compute_error_rate(counts: ErrorCounts) -> float:
    return float(counts.total / counts.document_count)
