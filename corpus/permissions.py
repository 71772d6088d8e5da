"""Role-based access control. Every view of a collection is decorated with `require_role`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied
from django.db.models import F, QuerySet, Value
from django.http import Http404, HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404

from corpus.models import Action, Collection, Document, Role, Topic
from corpus.selectors.action_log import EDITOR_KINDS, UNDOABLE_KINDS
from corpus.selectors.documents import attach_labels
from corpus.selectors.topics import resolve_merged_topic
from rubricator.db.compiled import compile_query
from rubricator.web.shortcuts import get_request_user

View = Callable[..., HttpResponseBase]


@dataclass(frozen=True)
class CollectionAccess:
    """A user's role in a collection. The template context has it as `access`, and its collection as `collection`."""

    collection: Collection
    role: Role

    def has_documents(self) -> bool:
        """Return whether any document is in use. Empty pages choose their hint by it."""
        return Document.objects.in_use(self.collection).exists()

    @property
    def can_edit(self) -> bool:
        return self.role >= Role.EDITOR

    @property
    def can_administer(self) -> bool:
        return self.role >= Role.ADMIN


def filter_accessible_collections(user: User) -> QuerySet:
    """Return the collections that `user` may access, annotated with the user's `role`."""
    collections = Collection.objects.filter(deleted=False)
    if user.is_superuser:
        return collections.annotate(role=Value(Role.ADMIN.value))
    return collections.filter(memberships__user=user).annotate(role=F("memberships__role"))


def check_access(user: User, collection_id: int, required_role: Role) -> CollectionAccess:
    """Return the user's access. Raise `Http404` for a non-member, and `PermissionDenied` below `required_role`."""
    found = (
        _fetch_any_collection(collection_id) if user.is_superuser else _fetch_member_collection(collection_id, user.pk)
    )
    if (collection := next(iter(found), None)) is None:
        raise Http404  # non-members must not learn that the collection exists
    if collection.role < required_role:
        raise PermissionDenied
    return CollectionAccess(collection, Role(collection.role))


@compile_query
def _fetch_any_collection(collection_id: int) -> QuerySet:
    return filter_accessible_collections(User(is_superuser=True)).select_related("current_run").filter(pk=collection_id)


@compile_query
def _fetch_member_collection(collection_id: int, user_id: int) -> QuerySet:
    return filter_accessible_collections(User(pk=user_id)).select_related("current_run").filter(pk=collection_id)


def get_request_access(request: HttpRequest) -> CollectionAccess:
    return request.access  # type: ignore[attr-defined]


def get_access_context(request: HttpRequest) -> dict[str, Any]:
    access = getattr(request, "access", None)
    return {"access": access, "collection": access.collection} if access else {}


def require_role(required_role: Role) -> Callable[[View], View]:
    """Return a view decorator that checks access, and replaces the URL's `collection_id` with the collection."""

    def decorate_view(view: View) -> View:
        @wraps(view)
        def wrap_view(request: HttpRequest, collection_id: int, **url_parameters: Any) -> HttpResponseBase:
            request.access = check_access(get_request_user(request), collection_id, required_role)  # type: ignore[attr-defined]
            return view(request, get_request_access(request).collection, **url_parameters)

        return wrap_view

    return decorate_view


def get_topic_or_404(collection: Collection, topic_id: int) -> Topic:
    """Return the visible topic with this id, or its merge target if it has been merged."""
    return resolve_merged_topic(get_object_or_404(Topic, collection=collection, pk=topic_id, hidden=False))


def get_document_or_404(collection: Collection, document_id: int) -> Document:
    """Return the document with its text and labels. Withdrawn documents are included, for their history."""
    if not (documents := _fetch_document(collection.pk, document_id)):
        raise Http404
    return attach_labels(documents)[0]


@compile_query
def _fetch_document(collection_id: int, document_id: int) -> QuerySet:
    documents = Document.objects.published(Collection(pk=collection_id))
    return documents.select_related("content", "collection").filter(pk=document_id)


def get_undoable_action_or_404(request: HttpRequest, action_id: int) -> Action:
    """Return the action if the user may undo it: assessors their own decisions, editors any action."""
    access = get_request_access(request)
    action = get_object_or_404(access.collection.actions, pk=action_id, kind__in=UNDOABLE_KINDS)
    if not access.can_edit and (action.user != get_request_user(request) or action.kind in EDITOR_KINDS):
        raise PermissionDenied
    return action
