"""Suggestions on a single-label collection, where each one is a choice of the document's only topic."""

from collections.abc import Container, Sequence

from corpus.models import Topic
from corpus.topic_tree import FLAT_TREE, TopicTree
from review.schemas import SuggestedChange, TopicChoice


def list_topic_choices(
    labels: Sequence[Topic], changes: Sequence[SuggestedChange], tree: TopicTree = FLAT_TREE
) -> list[TopicChoice]:
    """Return the choices that differ from `labels`, by descending probability. A label with no removal must stay.

    `tree` is from `get_implied_tree`.
    """
    if tree:
        return _list_path_choices(labels, changes, tree)
    removals = [change for change in changes if not change.is_addition]
    removed_topics = [removal.topic for removal in removals]
    if kept_topics := [topic for topic in labels if topic not in removed_topics]:
        if len(kept_topics) > 1 or not removals:
            return []
        return [TopicChoice(kept_topics[0], min(removal.probability for removal in removals), None, removals)]
    choices = [
        TopicChoice(change.topic, change.probability, change, removals) for change in changes if change.is_addition
    ]
    if len(removals) > 1:
        for kept in removals:
            others = [removal for removal in removals if removal is not kept]
            choices.append(TopicChoice(kept.topic, 1 - kept.probability, None, others))
    return sorted(choices, key=lambda choice: -choice.probability)


def _list_path_choices(
    labels: Sequence[Topic], changes: Sequence[SuggestedChange], tree: TopicTree
) -> list[TopicChoice]:
    """Each choice is a topic with its ancestors. Its probability is the topic's, less those of its subtopics."""
    changes_by_topic = {change.topic.pk: change for change in changes}
    topics = {topic.pk: topic for topic in [*labels, *(change.topic for change in changes)]}
    memberships = dict.fromkeys(topics, 1.0) | {
        pk: change.probability if change.is_addition else 1 - change.probability
        for pk, change in changes_by_topic.items()
    }
    choices = []
    for topic_id, topic in topics.items():
        path = [topic_id, *tree.list_ancestors(topic_id)]
        removed_ids = [label.pk for label in labels if label.pk not in path]
        additions = [change for pk in path if (change := changes_by_topic.get(pk)) and change.is_addition]
        if not (removed_ids or additions) or not changes_by_topic.keys() >= set(removed_ids):
            continue
        specific_ids = tree.list_most_specific(removed_ids)
        addition = additions.pop(0) if additions and additions[0].topic == topic else None
        ancestor_changes = [*(changes_by_topic[pk] for pk in removed_ids if pk not in specific_ids), *additions]
        child_membership = sum(memberships.get(pk, 0) for pk in tree.child_ids.get(topic_id, ()))
        probability = max(memberships[topic_id] - child_membership, 0)
        removals = [changes_by_topic[pk] for pk in specific_ids]
        choices.append(TopicChoice(topic, probability, addition, removals, ancestor_changes))
    return sorted(choices, key=lambda choice: -choice.probability)


def complete_removals(
    labels: Sequence[Topic], verified_topic_ids: Container[int], changes: Sequence[SuggestedChange]
) -> list[SuggestedChange]:
    """Add a removal for each unverified label that lacks one, because a merge or an import gave it after the run."""
    if not changes:
        return []
    changed_topics = {change.topic for change in changes}
    probability = min(sum(change.probability for change in changes if change.is_addition), 1)
    unranked_labels = [topic for topic in labels if topic not in changed_topics and topic.pk not in verified_topic_ids]
    return [*changes, *(SuggestedChange(topic, False, probability) for topic in unranked_labels)]


def select_topic_choice(choices: Sequence[TopicChoice], *topics: Topic | None) -> TopicChoice | None:
    """Return the first of `choices` that adds or removes any of `topics`, or without a topic the first."""
    if not any(topics):
        return next(iter(choices), None)
    return next((choice for choice in choices if any(change.topic in topics for change in choice.changes)), None)
