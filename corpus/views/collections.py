"""Views that list, create and delete collections."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from corpus.forms import CollectionNameForm
from corpus.models import Collection, Role
from corpus.permissions import CollectionAccess, filter_accessible_collections, require_role
from corpus.selectors.collections import count_documents_by_collection, count_topics_by_collection
from corpus.services.collections import check_deletion_confirmation, create_collection, delete_collection
from rubricator.accounts.permissions import require_site_admin
from rubricator.submissions.views import make_idempotent, submit_once
from rubricator.web.shortcuts import get_request_user, validate_form


def manage_collections(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        require_site_admin(request)
        name = validate_form(CollectionNameForm(request.POST))["name"]
        return redirect("imports", submit_once(request, lambda: create_collection(name).pk))
    accessible = filter_accessible_collections(get_request_user(request))
    collections = list(accessible.select_related("current_run").order_by("key"))
    document_counts, topic_counts = count_documents_by_collection(collections), count_topics_by_collection(collections)
    rows = [
        (
            CollectionAccess(collection, Role(collection.role)),
            document_counts.get(collection.pk, 0),
            topic_counts.get(collection.pk, 0),
        )
        for collection in collections
    ]
    return render(request, "corpus/collections.html", {"rows": rows})


@require_role(Role.ADMIN)
@require_POST
@make_idempotent
def submit_collection_deletion(request: HttpRequest, collection: Collection) -> HttpResponse:
    check_deletion_confirmation(collection, request.POST.get("name", ""))
    delete_collection(collection, get_request_user(request))
    messages.success(request, _("“%s” is deleted.") % collection.name)
    return redirect("collections")
