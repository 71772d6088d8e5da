"""Assignment of a topic's candidates. It shares the review queues' leases, so no two users have one document open."""

from collections.abc import Iterable
from itertools import chain

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.db.models.functions import Now

from corpus.models import Topic
from review.models import Assignment
from review.selectors.assignments import ASSIGNMENT_TIMEOUT
from review.selectors.candidates import TopicCandidates
from review.selectors.queues import list_ids_assigned_to_others


def assign_next_candidate(
    topic: Topic, user: User, candidates: TopicCandidates, skipped_ids: Iterable[int], preferred_id: int | None = None
) -> int | None:
    """Assign `preferred_id`, else the user's unanswered candidate, else the most informative one that is available."""
    collection, queue_key = topic.collection, f"candidates/{topic.pk}"
    queued_ids = candidates.iter_queued_ids()  # sorts before the lock is taken
    with transaction.atomic():
        collection.lock()
        assignments = Assignment.objects.filter(collection=collection)
        assigned_ids = assignments.filter(user=user, queue_key=queue_key).values_list("document", flat=True)
        resumable_ids = [pk for pk in (preferred_id, *assigned_ids) if pk and candidates.has_unknown_document(pk)]
        unavailable_ids = {*skipped_ids, *list_ids_assigned_to_others(collection, user)}
        document_id = next((pk for pk in chain(resumable_ids, queued_ids) if pk not in unavailable_ids), None)
        assignments.filter(Q(user=user) | Q(expires_at__lt=Now())).delete()
        if document_id:
            expires_at = Now() + ASSIGNMENT_TIMEOUT
            Assignment.objects.create(
                document_id=document_id, collection=collection, user=user, expires_at=expires_at, queue_key=queue_key
            )
    return document_id
