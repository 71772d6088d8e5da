"""The editor's live panels. Each is a separate request, so that slow panels do not delay the metrics."""

from contextlib import suppress
from urllib.parse import quote

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST
from django_htmx.http import retarget

from corpus.metrics import ConfusionCounts
from corpus.models import Collection, Role
from corpus.permissions import require_role
from formulas.forms import FormulaTextForm
from formulas.language.parser import FormulaError
from formulas.language.printer import to_multiline_text
from formulas.language.tree import Formula
from formulas.learning.pruning import PruningStep
from formulas.selectors.diagnostics import highlight_syntax_error
from formulas.selectors.formulas import has_portable_formulas, list_banned_words
from formulas.selectors.parsing import parse_user_formula
from formulas.selectors.preview import TrainSplit, build_formula_preview
from formulas.selectors.topics import get_unmerged_topic
from rubricator.web.charts import ChartLink, LineChart, Series
from rubricator.web.shortcuts import validate_form
from rubricator.web.template_tags import format_metric

SUGGESTION_LIMIT = 4  # per kind: conjuncts and exclusions
MAX_CHART_POINTS = 40


@require_role(Role.EDITOR)
@require_POST
def show_preview(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    topic = get_unmerged_topic(collection, topic_id)
    text = validate_form(FormulaTextForm(request.POST))["formula"]
    try:
        formula = parse_user_formula(collection, text)
    except FormulaError as error:
        # Input is often incomplete during typing, so replace only the diagnostics and keep the last metrics.
        error_context = {"error": error, "error_segments": highlight_syntax_error(text, error)}
        return retarget(render(request, "formulas/_diagnostics.html", error_context), "#problems")
    preview = build_formula_preview(collection, topic, formula)
    baseline = _get_metrics_by_title(preview.active_counts)
    metrics = [
        (title, value, (value or 0) - (baseline[title] or 0))
        for title, value in _get_metrics_by_title(preview.counts).items()
    ]
    return render(request, "formulas/_preview.html", {"topic": topic, "preview": preview, "metrics": metrics})


@require_role(Role.EDITOR)
@require_POST
def show_length_chart(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    topic, formula = get_unmerged_topic(collection, topic_id), _parse_posted_formula(request, collection)
    if formula is None:
        return HttpResponse(status=204)
    steps = TrainSplit.from_topic(collection, topic).list_pruning_steps(formula)
    chart = _build_length_chart(steps) if len(steps) > 1 else None
    return render(request, "formulas/_length_chart.html", {"chart": chart})


@require_role(Role.EDITOR)
@require_POST
def show_suggestions(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    topic, formula = get_unmerged_topic(collection, topic_id), _parse_posted_formula(request, collection)
    if formula is None:
        return HttpResponse(status=204)
    train = TrainSplit.from_topic(collection, topic)
    suggestions = train.suggest_edits(
        formula, list_banned_words(topic), SUGGESTION_LIMIT, has_portable_formulas(collection)
    )
    return render(request, "formulas/_suggestions.html", {"topic": topic, "suggestions": suggestions})


def _parse_posted_formula(request: HttpRequest, collection: Collection) -> Formula | None:
    """Return None on a syntax error, which `show_preview` reports."""
    with suppress(FormulaError):
        return parse_user_formula(collection, validate_form(FormulaTextForm(request.POST))["formula"])
    return None


def _get_metrics_by_title(counts: ConfusionCounts) -> dict[str, float | None]:
    return {_("Precision"): counts.precision, _("Recall"): counts.recall, _("F1"): counts.f1}


def _build_length_chart(steps: list[PruningStep]) -> LineChart:
    stride = 1 + (len(steps) - 1) // MAX_CHART_POINTS
    plotted = steps[::stride][::-1]
    points = [(step.term_count, _get_metrics_by_title(step.counts)) for step in plotted]
    series = [
        Series(title, [(term_count, metrics[title] or 0) for term_count, metrics in points])
        for title in reversed(_get_metrics_by_title(steps[0].counts))
    ]
    links = [
        ChartLink(
            step.term_count, "#" + quote(to_multiline_text(step.formula)), _format_tooltip(step), step is steps[0]
        )
        for step in plotted
    ]
    title = _("Quality against the formula’s length")
    return LineChart(title, _("Terms"), _("Train part"), series, (0, 1), links=links)


def _format_tooltip(step: PruningStep) -> str:
    message = ngettext("%(length)d term, F1 %(f1)s", "%(length)d terms, F1 %(f1)s", step.term_count)
    return message % {"length": step.term_count, "f1": format_metric(step.counts.f1)}
