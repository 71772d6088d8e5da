"""Assignment of queued documents to users, so that no two users review the same document at once."""

from itertools import chain

from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from review.models import Assignment
from review.selectors.assignments import (
    ASSIGNMENT_TIMEOUT,
    find_matching_entry,
    find_resumable_document_id,
    format_queue_key,
    get_recent_changes,
    serialize_changes,
)
from review.selectors.queues import ReviewQueue, iter_candidate_ids, list_ids_assigned_to_others
from review.selectors.suspects import list_open_changes

RECENT_DOCUMENT_COUNT = 10  # whose suggestions are retained, so that an undo displays them as they were


def assign_next_document(queue: ReviewQueue) -> int | None:
    """Assign the first available document to `queue.user` and return its id, or None if the queue is empty.

    An unanswered document stays assigned even if the ranking has changed, so that a reload displays it again.
    """
    unavailable_ids = set(list_ids_assigned_to_others(queue.collection, queue.user))
    for document_id in chain([find_resumable_document_id(queue)], iter_candidate_ids(queue, unavailable_ids)):
        if document_id and document_id not in unavailable_ids and assign_document(queue, document_id):
            return document_id
    Assignment.objects.filter(collection=queue.collection, user=queue.user).delete()
    return None


def assign_document(queue: ReviewQueue, document_id: int) -> bool:
    """Replace the assignment of `queue.user`. Return False if the document is assigned to another user."""
    collection, user = queue.collection, queue.user
    entries = get_recent_changes(queue)
    entry = serialize_changes(queue, document_id, list_open_changes(collection, [document_id]).get(document_id, []))
    entries = [
        find_matching_entry(entries, entry) or entry,
        *(other for other in entries if other["document"] != document_id),
    ]
    assignment = Assignment(
        document_id=document_id,
        collection=collection,
        user=user,
        expires_at=Now() + ASSIGNMENT_TIMEOUT,
        queue_key=format_queue_key(queue),
        recent_changes=entries[:RECENT_DOCUMENT_COUNT],
    )
    with transaction.atomic():
        collection.lock()
        if document_id in list_ids_assigned_to_others(collection, user):
            return False
        Assignment.objects.filter(Q(user=user) | Q(expires_at__lt=Now()), collection=collection).delete()
        assignment.save(force_insert=True)
    return True
