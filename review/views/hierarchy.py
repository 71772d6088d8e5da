"""The page that says whether labels include parents, and adds the missing ones."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from corpus.models import Action, Collection, Role
from corpus.models.collections import ParentMode
from corpus.permissions import require_role
from corpus.selectors.jobs import find_running_recomputation
from corpus.selectors.topic_tree import sample_subtopic_labels
from corpus.services.hierarchy import set_parent_mode
from formulas.selectors.topics import get_unmerged_topic
from review.forms.hierarchy import AddedParentsForm, MissingParentsForm, ParentModeForm
from review.selectors.violations import count_violations, list_missing_parents
from review.services.violations import add_missing_parents, plan_missing_parents
from review.views.submissions import submit_undo
from rubricator.submissions.views import get_posted_version, make_idempotent, submit_once
from rubricator.web.shortcuts import get_request_user, validate_form

PAGE_SIZE = 100


@require_role(Role.EDITOR)
def show_parents(request: HttpRequest, collection: Collection) -> HttpResponse:
    action_id = validate_form(AddedParentsForm(request.GET))["added"]
    action = collection.actions.filter(pk=action_id or 0, kind=Action.Kind.AUTOMATIC, undone_by=None).first()
    total, with_parent = sample_subtopic_labels(collection)
    context = {
        "parent_modes": ParentMode.choices,
        "parent_fraction": with_parent / total if total else None,
        "violation_count": count_violations(collection),
        "page": Paginator(list_missing_parents(collection), PAGE_SIZE).get_page(request.GET.get("page")),
        "job": find_running_recomputation(collection),
        "action": action,
        "changed_count": action.decisions.values("document").distinct().count() if action else 0,
    }
    return render(request, "review/parents.html", context)


@require_role(Role.EDITOR)
@require_POST
@make_idempotent
def submit_parent_mode(request: HttpRequest, collection: Collection) -> HttpResponse:
    parent_mode = validate_form(ParentModeForm(request.POST))["parent_mode"]
    set_parent_mode(collection, parent_mode, version=get_posted_version(request))
    return redirect("topic-parents", collection.pk)


@require_role(Role.EDITOR)
@require_POST
def submit_missing_parents(request: HttpRequest, collection: Collection) -> HttpResponse:
    topic_id, user = validate_form(MissingParentsForm(request.POST))["topic"], get_request_user(request)
    plan = plan_missing_parents(collection, get_unmerged_topic(collection, topic_id) if topic_id else None)
    # A repeated request may find nothing missing, and then gets the first one's action.
    action_id = submit_once(request, lambda: add_missing_parents(collection, user, plan).pk if plan else 0)
    return redirect(reverse("topic-parents", args=[collection.pk], query={"added": action_id} if action_id else None))


@require_role(Role.EDITOR)
@require_POST
def undo_missing_parents(request: HttpRequest, collection: Collection) -> HttpResponse:
    submit_undo(request)
    return redirect("topic-parents", collection.pk)
