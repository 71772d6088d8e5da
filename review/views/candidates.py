"""The page that asks about an incomplete topic's candidates one at a time. Each response contains the next one."""

from typing import Any

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Collection, Role, Topic
from corpus.permissions import get_document_or_404, get_topic_or_404, require_role
from corpus.selectors.label_modes import is_single_label
from corpus.selectors.thesaurus import get_thesaurus
from formulas.selectors.highlights import HighlightedDocument
from formulas.selectors.topics import get_unmerged_topic
from review.forms.new_topics import CandidateAnswerForm
from review.selectors.candidates import build_candidate_highlight, find_last_answer, get_topic_candidates
from review.selectors.sample_checks import find_open_topic_check
from review.services.candidate_assignments import assign_next_candidate
from review.services.new_topics import build_candidate_update
from review.views.submissions import submit_decision, submit_undo
from rubricator.core.exceptions import ConflictError
from rubricator.web.shortcuts import get_request_user, is_partial_request, validate_form

_SKIPS_SESSION_KEY = "skipped_candidates"  # a stored name; its value is a list of [topic id, document id]
_MAX_SKIP_COUNT = 500


@require_role(Role.ASSESSOR)
def show_next_candidate(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    topic = get_topic_or_404(collection, topic_id)
    if topic.pk != topic_id or topic.is_complete:
        return redirect(topic)
    return _render_candidate(request, collection, topic)


@require_role(Role.ASSESSOR)
@require_POST
def answer_candidate(request: HttpRequest, collection: Collection, topic_id: int, document_id: int) -> HttpResponse:
    topic, fields = get_unmerged_topic(collection, topic_id), validate_form(CandidateAnswerForm(request.POST))
    if fields["answer"] == "skip":
        skips = [*request.session.get(_SKIPS_SESSION_KEY, []), [topic_id, document_id]]
        request.session[_SKIPS_SESSION_KEY] = skips[-_MAX_SKIP_COUNT:]
        return _render_candidate(request, collection, topic)
    is_accepted = fields["answer"] == "yes"
    update = build_candidate_update(topic, document_id, is_accepted, fields["replaces"], fields["version"])
    try:
        submit_decision(request, [update])
    except ConflictError as conflict:
        return _render_candidate(request, collection, topic, document_id, status=409, conflict=conflict)
    return _render_candidate(request, collection, topic)


@require_role(Role.ASSESSOR)
@require_POST
def undo_candidate_answer(request: HttpRequest, collection: Collection, topic_id: int) -> HttpResponse:
    topic = get_unmerged_topic(collection, topic_id)
    try:
        action = submit_undo(request)
    except ConflictError as conflict:
        return _render_candidate(request, collection, topic, status=409, conflict=conflict)
    return _render_candidate(request, collection, topic, action.decisions.values_list("document", flat=True).first())


def _render_candidate(
    request: HttpRequest,
    collection: Collection,
    topic: Topic,
    preferred_id: int | None = None,
    status: int = 200,
    **extra_context: Any,
) -> HttpResponse:
    user = get_request_user(request)
    context = {"topic": topic, "last_answer": find_last_answer(topic, user), "document": None, **extra_context}
    if not topic.is_complete:
        candidates, skips = get_topic_candidates(collection, topic), request.session.get(_SKIPS_SESSION_KEY, [])
        skipped_ids = [document_id for topic_id, document_id in skips if topic_id == topic.pk]
        context |= {"candidates": candidates, "open_check": find_open_topic_check(collection, topic)}
        if document_id := assign_next_candidate(topic, user, candidates, skipped_ids, preferred_id):
            document, formula = (
                get_document_or_404(collection, document_id),
                build_candidate_highlight(collection, topic),
            )
            thesaurus = get_thesaurus(collection)
            context |= {
                "document": document,
                "highlighted": HighlightedDocument.from_full_text(document, formula, thesaurus, topic=topic.pk),
                "probability": candidates.get_probability(document_id),
                "is_single_label": is_single_label(collection),
            }
    template = "review/candidates.html#candidate" if is_partial_request(request) else "review/candidates.html"
    return render(request, template, context, status=status)
