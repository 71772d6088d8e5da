"""The list of runs, and starting a new one."""

from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from corpus.models import Collection, Role
from corpus.permissions import require_role
from review.selectors.overview import build_run_table, list_run_history
from review.services.training import request_retraining
from rubricator.submissions.views import make_idempotent
from rubricator.web.shortcuts import get_request_user

PAGE_SIZE = 20


@require_role(Role.ASSESSOR)
def list_runs(request: HttpRequest, collection: Collection) -> HttpResponse:
    page = Paginator(list_run_history(collection), PAGE_SIZE).get_page(request.GET.get("page"))
    methods, rows = build_run_table(list(page))
    return render(request, "review/runs.html", {"page": page, "rows": rows, "methods": methods})


@require_role(Role.ADMIN)
@require_POST
@make_idempotent
def start_retraining(request: HttpRequest, collection: Collection) -> HttpResponse:
    request_retraining(collection, get_request_user(request))
    return redirect(collection)
