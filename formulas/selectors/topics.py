"""Guards against applying a change to a topic that has since been merged or deleted."""

from django.db.models import Q
from django.shortcuts import get_object_or_404
from django.utils.translation import gettext as _

from corpus.models import Collection, Topic
from corpus.selectors.topics import resolve_merged_topic
from rubricator.core.exceptions import ConflictError


def get_unmerged_topic(collection: Collection, topic_id: int) -> Topic:
    """Like `get_topic_or_404`, but raise `ConflictError` if the topic was merged or deleted after the page loaded."""
    topic = get_object_or_404(Topic, Q(hidden=False) | Q(deleted=True), collection=collection, pk=topic_id)
    check_topic_unmerged(topic)
    return topic


def check_topic_unmerged(stored: Topic | None) -> None:
    if stored is None or stored.deleted:
        raise ConflictError(_("This topic has been deleted, so nothing was changed."))
    if (canonical := resolve_merged_topic(stored)) != stored:
        raise ConflictError(_("This topic is now part of %(topic)s, so nothing was changed.") % {"topic": canonical})
