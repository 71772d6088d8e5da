"""What a user's assignment preserves while the ranking changes: the document, and the suggestions displayed for it."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from django.db.models import QuerySet
from django.db.models.functions import Now

from corpus.models import Action, Decision
from corpus.selectors.topics import get_canonical_topics
from review.models import Assignment
from review.schemas import SuggestedChange
from review.selectors.queues import QueueKind, ReviewQueue, list_open_skips
from review.selectors.ranking import get_current_ranking
from review.selectors.suggestions import format_few_shot_reason
from review.selectors.unlabelled import get_question_state, is_awaiting_labels
from rubricator.db.compiled import compile_query
from rubricator.submissions.services import compute_version

ASSIGNMENT_TIMEOUT = timedelta(minutes=30)


def find_resumable_document_id(queue: ReviewQueue) -> int | None:
    """Return the document that the ranked `queue` has assigned to its user, if it still awaits their answer."""
    if queue.kind not in (QueueKind.SUSPECTS, QueueKind.UNLABELLED):
        return None
    for document_id, expires_at, queue_key in _fetch_unexpired_assignment(queue.collection.pk, queue.user.pk):
        is_in_queue = queue_key == format_queue_key(queue) and queue.includes(document_id)
        if is_in_queue and _is_unanswered(queue, document_id, expires_at - ASSIGNMENT_TIMEOUT):
            return document_id
    return None


def _is_unanswered(queue: ReviewQueue, document_id: int, assigned_at: datetime) -> bool:
    if _fetch_later_decision(document_id, assigned_at):
        return False
    # A user who has undone an answer on another page expects that document again.
    undos = queue.collection.actions.filter(kind=Action.Kind.UNDO, user=queue.user, at__gt=assigned_at)
    skips = list_open_skips(queue.collection).filter(user=queue.user, document=document_id)
    if skips.exists() or undos.exists():
        return False
    if queue.kind == QueueKind.UNLABELLED:
        return is_awaiting_labels(queue.collection, document_id)
    if (current := get_current_ranking(queue.collection)) is None:
        return False
    rows = current.find_rows([document_id])
    return bool((~current.was_reviewed[rows] & (current.scores[rows] >= 0)).any())


def format_queue_key(queue: ReviewQueue) -> str:
    topic_ids = [topic.pk for topic in queue.topics]
    if queue.document_filter or len(topic_ids) > 1:  # a digest, since `Assignment.queue_key` has 40 characters
        return f"{queue.kind}/{compute_version(topic_ids, queue.document_filter.to_query_string())[:16]}"
    return f"{queue.kind}/{topic_ids[0] if topic_ids else ''}"


def get_recent_changes(queue: ReviewQueue) -> list[dict[str, Any]]:
    """Return `Assignment.recent_changes` of the queue's user."""
    return next((entries for (entries,) in _fetch_recent_changes(queue.collection.pk, queue.user.pk)), [])


def serialize_changes(queue: ReviewQueue, document_id: int, changes: Iterable[SuggestedChange]) -> dict[str, Any]:
    """Return an entry of `Assignment.recent_changes`."""
    return {
        "document": document_id,
        "run": queue.collection.current_run_id,
        "state": get_question_state(queue.collection, document_id),
        "changes": [
            [change.topic.pk, change.is_addition, change.probability, change.partner_topic_id, change.is_default]
            for change in changes
        ],
    }


def find_matching_entry(entries: Iterable[dict[str, Any]], entry: dict[str, Any]) -> dict[str, Any] | None:
    """Return the one of `entries` that has the document, the run and the open cells of `entry`.

    If the cells change with each update, the result of `get_question_state` is compared instead.
    """

    def get_key(entry: dict[str, Any]) -> tuple:
        return entry["document"], entry["run"], entry.get("state") or sorted(change[:2] for change in entry["changes"])

    return next((stored for stored in entries if stored["changes"] and get_key(stored) == get_key(entry)), None)


def restore_assigned_changes(
    queue: ReviewQueue, document_id: int, changes: list[SuggestedChange]
) -> list[SuggestedChange]:
    """Give all open `changes` of a document the order and values that they had when it was assigned to the user."""
    entries = get_recent_changes(queue)
    if (entry := find_matching_entry(entries, serialize_changes(queue, document_id, changes))) is None:
        return changes
    changes_by_topic = {change.topic.pk: change for change in changes}
    if entry.get("state"):
        topics = get_canonical_topics(queue.collection)
        topic_ids = [pk for pk, *_ in entry["changes"] if pk in topics and topics[pk].pk == pk]
        notes = [format_few_shot_reason()]
        stored_changes = {pk: SuggestedChange(topics[pk], True, 0, notes=notes) for pk in topic_ids}
        changes_by_topic = stored_changes | changes_by_topic
    return [
        replace(changes_by_topic[topic_id], probability=probability, partner_topic_id=partner_id, is_default=is_default)
        for topic_id, _, probability, partner_id, is_default in entry["changes"]
        if topic_id in changes_by_topic
    ]


@compile_query
def _fetch_unexpired_assignment(collection_id: int, user_id: int) -> QuerySet:
    assignments = Assignment.objects.filter(collection=collection_id, user=user_id, expires_at__gte=Now())
    return assignments.values_list("document", "expires_at", "queue_key")


@compile_query
def _fetch_recent_changes(collection_id: int, user_id: int) -> QuerySet:
    return Assignment.objects.filter(collection=collection_id, user=user_id).values_list("recent_changes")


@compile_query
def _fetch_later_decision(document_id: int, start: datetime) -> QuerySet:
    return Decision.objects.filter(document=document_id, action__at__gte=start).values_list("pk")[:1]
