"""A topic's formula with its false positives and false negatives: the paper's Figure 2."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Collection, Role, Topic
from corpus.permissions import get_document_or_404, get_topic_or_404, require_role
from corpus.selectors.thesaurus import get_thesaurus
from corpus.services.decisions import LabelUpdate
from formulas.selectors.evaluation import FormulaEvaluation
from formulas.selectors.formulas import TopicFormula, get_active_formula
from formulas.selectors.highlights import HighlightedDocument
from formulas.selectors.topics import get_unmerged_topic
from review.forms.decisions import MisclassifiedListForm, TopicDecisionForm
from review.selectors.candidates import get_topic_candidates, list_candidate_snippets
from review.selectors.choices import map_label_toggles
from review.selectors.misclassified import are_lists_stale, compute_lists_version, get_misclassified_page, list_snippets
from review.selectors.sample_checks import find_open_topic_check
from review.selectors.topic_proposals import find_open_proposal
from review.selectors.topic_summary import list_subtopics, summarize_topic
from review.views.submissions import submit_decision, submit_undo
from rubricator.core.exceptions import ConflictError
from rubricator.web.shortcuts import is_partial_request, validate_form


@require_role(Role.ASSESSOR)
def show_topic(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    """A partial request gets only the metrics and counts."""
    if is_partial_request(request):
        active_formula = get_active_formula(collection, get_unmerged_topic(collection, topic_id))
        return render(request, "review/_topic_update.html", _build_context(request, active_formula))
    topic = get_topic_or_404(collection, topic_id)
    if topic.pk != topic_id:
        return redirect(topic)
    active_formula = get_active_formula(collection, topic)
    context = _build_context(request, active_formula)
    for document_list in context["lists"]:
        document_list["cards"] = list_snippets(active_formula, document_list["page"])
    cards = [card for document_list in context["lists"] for card in document_list["cards"]]
    if not topic.is_complete:
        cards = context["candidate_cards"] = list_candidate_snippets(collection, topic, context["candidates"])
    context["choices"] = map_label_toggles(collection, topic, [card.document for card in cards])
    return render(request, "review/topic.html", context)


@require_role(Role.ASSESSOR)
def show_next_page(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    active_formula = get_active_formula(collection, get_unmerged_topic(collection, topic_id))
    query = validate_form(MisclassifiedListForm(request.GET))
    context = {"topic": active_formula.topic, "split": query["part"]}
    if are_lists_stale(active_formula, query["lists_version"]):  # the cursor is an index into another order
        return render(request, "review/topic.html#stale-lists", context)
    evaluation = FormulaEvaluation.from_formula(active_formula)
    page = get_misclassified_page(
        active_formula, evaluation, query["part"], has_label=query["labelled"], cursor=query["cursor"] or 0
    )
    cards = list_snippets(active_formula, page)
    choices = map_label_toggles(collection, active_formula.topic, [card.document for card in cards])
    context |= {"list": {"page": page, "cards": cards}, "choices": choices}
    return render(request, "review/topic.html#cards", context)


@require_role(Role.ASSESSOR)
def show_document_text(request: HttpRequest, collection: Collection, topic_id: int, document_id: int) -> HttpResponse:
    topic, document = get_topic_or_404(collection, topic_id), get_document_or_404(collection, document_id)
    formula = get_active_formula(collection, topic).formula
    highlighted = HighlightedDocument.from_full_text(document, formula, get_thesaurus(collection), topic=topic.pk)
    return render(request, "formulas/_full_text.html", {"highlighted": highlighted})


@require_role(Role.ASSESSOR)
@require_POST
def decide_label(request: HttpRequest, collection: Collection, topic_id: int, document_id: int) -> HttpResponse:
    topic, cleaned_data = get_unmerged_topic(collection, topic_id), validate_form(TopicDecisionForm(request.POST))
    presence_by_topic = {topic_id: cleaned_data["present"]}
    replacement_id = cleaned_data["replacement"]
    if is_replaced := replacement_id is not None and cleaned_data["present"] == (replacement_id == topic_id):
        presence_by_topic[replacement_id] = True
    update = LabelUpdate(
        document_id, presence_by_topic, cleaned_data["version"], unprompted=presence_by_topic, exclusive=is_replaced
    )
    try:
        action = submit_decision(request, [update], run_id=cleaned_data["run"])
    except ConflictError as conflict:
        return _render_card(request, collection, topic, document_id, 409, conflict=conflict)
    return _render_card(request, collection, topic, document_id, decision=action.decisions.first())


@require_role(Role.ASSESSOR)
@require_POST
def undo_decision(request: HttpRequest, collection: Collection, topic_id: int, document_id: int) -> HttpResponse:
    topic = get_unmerged_topic(collection, topic_id)
    try:
        submit_undo(request)
    except ConflictError as conflict:
        return _render_card(request, collection, topic, document_id, 409, conflict=conflict)
    return _render_card(request, collection, topic, document_id)


def _build_context(request: HttpRequest, active_formula: TopicFormula) -> dict[str, Any]:
    """The context of the whole page, except the lists' cards."""
    query = validate_form(MisclassifiedListForm(request.POST or request.GET))
    topic, summary = active_formula.topic, summarize_topic(active_formula, query["part"])
    context = {
        "topic": topic,
        "active_formula": active_formula,
        "summary": summary,
        "subtopics": list_subtopics(topic),
        "open_check": find_open_topic_check(active_formula.collection, topic),
        "open_split": find_open_proposal(active_formula.collection, topic),
        "split": query["part"],
        "lists_version": compute_lists_version(active_formula),
        "are_lists_stale": are_lists_stale(active_formula, query["lists_version"]),
        "lists": [
            {"id": "false-positives", "page": summary.false_positives},
            {"id": "false-negatives", "page": summary.false_negatives},
        ],
    }
    if not topic.is_complete:
        context |= {"lists": [], "candidates": get_topic_candidates(active_formula.collection, topic)}
    return context


def _render_card(
    request: HttpRequest,
    collection: Collection,
    topic: Topic,
    document_id: int,
    status: int = 200,
    **extra_context: Any,
) -> HttpResponse:
    """Render one card, with the page's metrics and counts as out-of-band swaps."""
    active_formula, document = get_active_formula(collection, topic), get_document_or_404(collection, document_id)
    highlighted = HighlightedDocument.from_snippet(document, active_formula.formula, get_thesaurus(collection))
    context = _build_context(request, active_formula) | {"highlighted": highlighted, **extra_context}
    context["choices"] = map_label_toggles(collection, topic, [document])
    return render(request, "review/_topic_update.html", context, status=status)
