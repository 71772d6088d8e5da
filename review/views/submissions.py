"""Decisions and undos as form submissions: each request key is executed once."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.http import HttpRequest, HttpResponse
from django_htmx.http import trigger_client_event

from corpus.models import Action
from corpus.permissions import get_request_access, get_undoable_action_or_404
from corpus.services.decisions import LabelUpdate
from review.forms.decisions import UndoForm
from review.services.decisions import submit_label_updates, undo_review_action
from rubricator.submissions.views import submit_once
from rubricator.web.shortcuts import get_request_user, validate_form


def submit_decision(request: HttpRequest, updates: Sequence[LabelUpdate], **options: Any) -> Action:
    """Pass `options` to `record_decisions`. Raises `ConflictError` for a stale version or a reused request key."""
    collection, user = get_request_access(request).collection, get_request_user(request)
    action_id = submit_once(request, lambda: submit_label_updates(collection, user, updates, **options).pk)
    return collection.actions.get(pk=action_id)


def submit_undo(request: HttpRequest, action_id: int | None = None) -> Action:
    """Undo `action_id`, by default the form's `action`, and return it. Raises `ConflictError` if already undone."""
    if action_id is None:
        action_id = validate_form(UndoForm(request.POST))["action"]
    action = get_undoable_action_or_404(request, action_id)
    submit_once(request, lambda: undo_review_action(action, get_request_user(request)).pk)
    return action


def trigger_change_events(response: HttpResponse, document_ids: Iterable[int] = ()) -> HttpResponse:
    """Fire `labels-changed`, and `document-ID-changed` for each id, so that other elements of the page refresh."""
    for event in ("labels-changed", *(f"document-{document_id}-changed" for document_id in document_ids)):
        trigger_client_event(response, event, after="swap")
    return response
