"""Incremental reading of the action log, for in-memory state that is derived from it."""

import threading
from abc import ABC, abstractmethod
from typing import NamedTuple
from uuid import UUID

from django.db.models import Q, QuerySet

from corpus.models import Action, Collection, Decision, Label
from rubricator.db.compiled import compile_query


class LogPosition(NamedTuple):
    """Identifies a state of a collection: its labels change only with an action or a new documents version."""

    action_id: int
    documents_version: UUID | None


class LogFollower(ABC):
    """Base class of caches that stay current by applying the actions that they have not seen yet."""

    def __init__(self, position: LogPosition) -> None:
        self._position = position
        self._lock = threading.Lock()

    def catch_up(self, collection: Collection) -> None:
        with self._lock:
            # The position is read before the data, so an action that commits in between is applied by the next call.
            position = LogPosition(get_last_action_id(collection), collection.documents_version)
            if position != self._position:
                self._apply_changes(collection, self._position, position)
                self._position = position

    @abstractmethod
    def _apply_changes(self, collection: Collection, start: LogPosition, end: LogPosition) -> None:
        """Update the state from `start` to `end`, under the lock. Applying an action twice must be harmless."""


def get_last_action_id(collection: Collection) -> int:
    return next((action_id for (action_id,) in _fetch_last_action(collection.pk)), 0)


def find_changes_since(collection: Collection, action_id: int) -> tuple[set[int], list[int]]:
    """Return the ids of the documents whose labels changed after `action_id`, and of the restructured topics.

    Restructured topics are the targets of merges, including undone merges, and deleted topics.
    """
    document_ids, topic_ids = {pk for (pk,) in _fetch_decided_documents(collection.pk, action_id)}, []
    for recomputed_ids, topic_id in _fetch_structural_actions(collection.pk, action_id):
        document_ids.update(recomputed_ids or ())
        topic_ids += [topic_id] if topic_id else []
    if topic_ids:  # merges by earlier releases do not list their documents
        merges = collection.actions.filter(pk__gt=action_id, kind=Action.Kind.MERGE, undo_data__isnull=True)
        merge_targets = merges.values("into")
        document_ids.update(Label.objects.filter(topic__in=merge_targets).values_list("document", flat=True))
    return document_ids, topic_ids


@compile_query
def _fetch_last_action(collection_id: int) -> QuerySet:
    return Action.objects.filter(collection=collection_id).order_by("-pk").values_list("pk")[:1]


@compile_query
def _fetch_decided_documents(collection_id: int, action_id: int) -> QuerySet:
    actions = Action.objects.filter(collection=collection_id, pk__gt=action_id)
    # Undoing a confirmation changes no label, so the undo itself has no decisions.
    # The documents of an automatic action and of its undo change in batches, which list them in `recomputed_ids`.
    undos = actions.filter(kind=Action.Kind.UNDO).exclude(undoes__kind=Action.Kind.AUTOMATIC)
    undone = Decision.objects.filter(action__in=undos.values("undoes"))
    added = Decision.objects.filter(action__in=actions.exclude(kind=Action.Kind.AUTOMATIC).values("pk"))
    return added.values_list("document").union(undone.values_list("document"))


@compile_query
def _fetch_structural_actions(collection_id: int, action_id: int) -> QuerySet:
    actions = Action.objects.filter(collection=collection_id, pk__gt=action_id)
    return actions.filter(Q(recomputed_ids__isnull=False) | Q(into__isnull=False)).values_list("recomputed_ids", "into")
