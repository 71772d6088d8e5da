"""Suggested changes that agree with the topic tree, where a collection's labels include parents."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from corpus.models import Collection, Topic
from corpus.selectors.labels import fetch_label_pairs, fetch_verified_pairs
from corpus.selectors.topic_tree import get_implied_tree
from corpus.topic_tree import TopicTree
from review.schemas import SuggestedChange, Suspect
from review.swaps import DEFAULT_THRESHOLD
from rubricator.db.bulk import build_id_subquery
from rubricator.db.compiled import compile_query


def reconcile_changes(collection: Collection, suspects: Sequence[Suspect]) -> None:
    """Update the `changes` of `suspects` in place, so that no topic is more probable than its parent.

    A missing ancestor gets an addition. A change that would overrule a verification of a related topic is dropped, as
    is the removal of a topic whose subtopic must stay. It is idempotent, and makes no query without `implies_parents`.
    """
    if not suspects or not (tree := get_implied_tree(collection)):
        return
    document_ids = [suspect.document_id for suspect in suspects]
    label_ids, verified_ids = defaultdict[int, set[int]](set), defaultdict[int, set[int]](set)
    for ids_by_document, fetch_pairs in ((label_ids, fetch_label_pairs), (verified_ids, fetch_verified_pairs)):
        for document_id, topic_id in fetch_pairs(document_ids):
            ids_by_document[document_id].add(topic_id)
    topic_ids = {change.topic.pk for suspect in suspects for change in suspect.changes}.union(*label_ids.values())
    topic_ids.update(tree.list_missing_ancestors(topic_ids))
    topics = {topic.pk: topic for topic in _fetch_topics(list(topic_ids))}
    for suspect in suspects:
        document_id = suspect.document_id
        suspect.changes = _reconcile_suspect(
            suspect.changes, label_ids[document_id], verified_ids[document_id], tree, topics
        )


def include_required_changes(
    selected: Sequence[SuggestedChange], changes: Sequence[SuggestedChange], tree: TopicTree
) -> list[SuggestedChange]:
    """Append to `selected` those of the reconciled `changes` that accepting one of them would imply."""
    added_ids = [change.topic.pk for change in selected if change.is_addition]
    removed_ids = {change.topic.pk for change in selected if not change.is_addition}
    ancestor_ids = tree.list_missing_ancestors(added_ids)

    def is_required(change: SuggestedChange) -> bool:
        if change.is_addition:
            return change.topic.pk in ancestor_ids
        return not removed_ids.isdisjoint(tree.list_ancestors(change.topic.pk))

    return [*selected, *(change for change in changes if change not in selected and is_required(change))]


def suggest_missing_ancestors(labels: Sequence[Topic], tree: TopicTree) -> list[SuggestedChange]:
    """Return a preselected addition, without a probability, for each ancestor that `labels` lack."""
    missing_ids = tree.list_missing_ancestors([topic.pk for topic in labels])
    topics = {topic.pk: topic for topic in _fetch_topics(missing_ids)} if missing_ids else {}
    changes = []
    for topic_id in missing_ids:
        subtopic = next(topic for topic in labels if topic_id in tree.list_ancestors(topic.pk))
        changes.append(SuggestedChange(topics[topic_id], True, 0, notes=[_format_reason(subtopic)], is_default=True))
    return changes


def _reconcile_suspect(
    changes: Sequence[SuggestedChange],
    label_ids: set[int],
    verified_ids: Container[int],
    tree: TopicTree,
    topics: Mapping[int, Topic],
) -> list[SuggestedChange]:
    def has_rejected_ancestor(topic_id: int) -> bool:
        return any(pk in verified_ids and pk not in label_ids for pk in tree.list_ancestors(topic_id))

    changes_by_topic = {
        change.topic.pk: change
        for change in changes
        if not (change.is_addition and has_rejected_ancestor(change.topic.pk))
    }
    # The probability that the document should have each topic.
    memberships = dict.fromkeys(label_ids, 1.0) | {
        pk: change.probability if change.is_addition else 1 - change.probability
        for pk, change in changes_by_topic.items()
    }
    for topic_id in sorted(memberships, key=memberships.__getitem__, reverse=True):
        change, membership = changes_by_topic.get(topic_id), memberships[topic_id]
        is_kept = change.is_addition == change.is_default if change else topic_id in label_ids  # under the defaults
        for ancestor_id in tree.list_ancestors(topic_id):
            ancestor_change = changes_by_topic.get(ancestor_id)
            if ancestor_change is None and ancestor_id not in label_ids and ancestor_id not in verified_ids:
                ancestor_change = changes_by_topic[ancestor_id] = SuggestedChange(topics[ancestor_id], True, 0)
            if ancestor_change is None:
                continue
            for first, second in ((change, ancestor_change), (ancestor_change, change)):
                if first and second and first.partner_topic_id == second.topic.pk:
                    first.partner_topic_id = None  # a topic never replaces its ancestor or its descendant
            if ancestor_change.is_addition:
                if membership > ancestor_change.probability:
                    ancestor_change.probability, ancestor_change.notes = membership, [_format_reason(topics[topic_id])]
                ancestor_change.is_default |= is_kept and membership > DEFAULT_THRESHOLD
            elif change is None:
                del changes_by_topic[ancestor_id]
            else:
                ancestor_change.probability = min(ancestor_change.probability, 1 - membership)
                ancestor_change.is_default &= not is_kept
    return sorted(changes_by_topic.values(), key=lambda change: -change.probability)


def _format_reason(subtopic: Topic) -> str:
    return _("Its subtopic “%(name)s” implies it") % {"name": subtopic.name}


@compile_query
def _fetch_topics(topic_ids: list[int]) -> QuerySet:
    return Topic.objects.filter(pk__in=build_id_subquery(topic_ids))
