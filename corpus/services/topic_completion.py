"""Whether a topic is complete. A document that lacks an incomplete topic is unknown for it, not a negative."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction

from corpus.models import Action, Collection, Document, Topic
from corpus.services.hierarchy import refresh_parent_rule
from corpus.services.topics import lock_topics
from rubricator.db.bulk import build_id_subquery

MIN_ARCHIVE_SIZE = 100  # labelled documents


def has_labelled_archive(collection: Collection) -> bool:
    """Return whether a new topic starts incomplete.

    It does not while labelling has just begun: the Unlabelled queue then asks about all complete topics together.
    """
    documents = Document.objects.in_use(collection)
    labelled_count = documents.filter(labelled=True)[:MIN_ARCHIVE_SIZE].count()
    unlabelled_count = documents.filter(labelled=False)[:MIN_ARCHIVE_SIZE].count()
    return labelled_count == MIN_ARCHIVE_SIZE or labelled_count > unlabelled_count


def mark_new_topics(collection: Collection, topics: Sequence[Topic]) -> None:
    """Make `topics`, which the caller's transaction has created, incomplete if the collection has labels already."""
    if topics and has_labelled_archive(collection):
        Topic.objects.filter(pk__in=build_id_subquery([topic.pk for topic in topics])).update(is_complete=False)
        for topic in topics:
            topic.is_complete = False


@transaction.atomic
def set_topic_completeness(topic: Topic, user: User | None, *, is_complete: bool) -> None:
    """Idempotent. No label changes, so the opposite value reverts it."""
    lock_topics(topic)
    if topic.is_complete != is_complete:
        topic.is_complete = is_complete
        topic.save(update_fields=["is_complete"])
        kind = Action.Kind.COMPLETION if is_complete else Action.Kind.REOPENING
        topic.collection.actions.create(kind=kind, user=user, into=topic)
        refresh_parent_rule(topic.collection)
