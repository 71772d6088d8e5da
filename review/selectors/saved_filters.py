"""Saved filters, and their conversion to search parameters."""

from django.db.models import QuerySet

from corpus.models import Collection, Topic
from corpus.selectors.topics import resolve_merged_topic
from formulas.selectors.search import DocumentFilter
from review.models.tasks import SavedFilter


def list_saved_filters(collection: Collection) -> QuerySet[SavedFilter]:
    return SavedFilter.objects.filter(collection=collection, deleted=False).order_by("key")


def build_document_filter(saved_filter: SavedFilter) -> DocumentFilter:
    """A deleted topic keeps its name, so that applying the filter reports it."""
    has, lacks = (
        tuple(topic.name for topic in resolve_topic_ids(topic_ids))
        for topic_ids in (saved_filter.with_topic_ids, saved_filter.without_topic_ids)
    )
    return DocumentFilter(
        saved_filter.query, has, lacks, saved_filter.unlabelled, saved_filter.split, saved_filter.automatic
    )


def resolve_topic_ids(topic_ids: list[int]) -> list[Topic]:
    """Return the distinct topics, with merged ones replaced by their targets. Some may be hidden."""
    topics = Topic.objects.filter(pk__in=topic_ids).order_by("name") if topic_ids else []
    return list(dict.fromkeys(map(resolve_merged_topic, topics)))
