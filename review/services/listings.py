"""The origin of API decisions: one counts as a queue decision if the API listed its document as a top suspect."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import DatabaseError

from corpus.models import Action, Collection
from review.models import ListingAnswer, SuspectListing
from rubricator.db.errors import is_disk_full

HEAD_FRACTION = 0.1  # of the labelled documents; a client that reads further down is choosing for itself
MIN_HEAD_SIZE, MAX_HEAD_SIZE = 10, 200
MAX_LISTED_COUNT = 1000  # per user; older documents are forgotten


def record_listing(collection: Collection, user: User, document_ids: Sequence[int], offset: int) -> None:
    """Record those of `document_ids`, a page of suspects at `offset`, that are in the head of the queue."""
    run = collection.current_run
    assert run
    head_size = min(max(round(HEAD_FRACTION * (run.train_size + run.test_size)), MIN_HEAD_SIZE), MAX_HEAD_SIZE)
    if not (head_ids := document_ids[: max(head_size - offset, 0)]):
        return
    listed_ids = list(dict.fromkeys([*head_ids, *_get_listed_ids(collection, user)]))[:MAX_LISTED_COUNT]
    try:
        SuspectListing.objects.bulk_create(
            [SuspectListing(collection=collection, user=user, document_ids=listed_ids)],
            update_conflicts=True,
            unique_fields=["collection", "user"],
            update_fields=["document_ids"],
        )
    except DatabaseError as error:
        if not is_disk_full(error):  # reading must work on a full disk
            raise


def mark_if_listed(action: Action, user: User, document_id: int) -> None:
    """Call it in the transaction of `action`, the decision of `user` on `document_id`."""
    if document_id in _get_listed_ids(action.collection, user):
        ListingAnswer.objects.create(action=action)


def _get_listed_ids(collection: Collection, user: User) -> list[int]:
    listings = SuspectListing.objects.filter(collection=collection, user=user)
    return listings.values_list("document_ids", flat=True).first() or []
