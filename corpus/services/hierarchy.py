"""Whether a collection's labels include parents, and the consequences for decisions."""

from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from django.db import transaction
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from corpus.label_state import LabelState
from corpus.label_updates import LabelUpdate
from corpus.models import Collection, LabelMode, Topic
from corpus.models.collections import ParentMode
from corpus.selectors.topic_tree import get_implied_tree, get_topic_tree, sample_subtopic_labels
from corpus.services.single_label_rules import validate_single_label
from corpus.topic_tree import FLAT_TREE, TopicTree
from rubricator.core.exceptions import UserError
from rubricator.db.compiled import compile_query
from rubricator.submissions.services import check_version

# Fractions of the subtopics' labels that come with their parent. The gap is hysteresis: a new parent, which no
# document has yet, lowers the fraction without changing the collection's convention.
ENABLE_FRACTION = 0.5
DISABLE_FRACTION = 0.2
MIN_LABELS_WITH_PARENT = 3  # to enable


@transaction.atomic
def refresh_parent_rule(collection: Collection) -> None:
    """Recompute `collection.implies_parents`. Call it after a change of the tree, or of many labels."""
    collection.lock()
    collection.refresh_from_db(fields=["parent_mode", "implies_parents"])
    if (implies_parents := _infer_parent_rule(collection)) != collection.implies_parents:
        collection.save_fields(implies_parents=implies_parents)


@transaction.atomic
def set_parent_mode(collection: Collection, parent_mode: str, *, version: str | None = None) -> None:
    """`version` is the `parent_mode` that the user saw. No label changes."""
    collection.lock()
    collection.refresh_from_db(fields=["parent_mode"])
    if version is not None:
        message = _("Somebody changed this setting after this page was opened, so nothing was saved.")
        check_version(version, collection.parent_mode, message)
    if parent_mode != collection.parent_mode:
        collection.save_fields(parent_mode=parent_mode, implies_parents=False)  # the override leaves no hysteresis
        refresh_parent_rule(collection)


def _infer_parent_rule(collection: Collection) -> bool:
    if collection.parent_mode != ParentMode.AUTO:
        return collection.parent_mode == ParentMode.INCLUDED
    if not get_topic_tree(collection):
        return False
    total, with_parent = sample_subtopic_labels(collection)
    if collection.implies_parents:
        return with_parent >= DISABLE_FRACTION * total
    return with_parent >= MIN_LABELS_WITH_PARENT and with_parent > ENABLE_FRACTION * total


def expand_updates(
    collection: Collection, updates: Sequence[LabelUpdate], states: Mapping[int, LabelState], *, is_applied: bool = True
) -> list[LabelUpdate]:
    """Apply the parent rule and the label mode to `updates`. The caller holds the collection's lock.

    Raises `UserError` if an update contradicts what it implies, and `LabelModeError` if it breaks `LabelMode.SINGLE`.
    Without `is_applied`, as for a second opinion, `states` is not what the author saw, so no label change is implied.
    """
    [(label_mode, implies_parents)] = _fetch_label_rules(collection.pk)  # `collection` may be stale
    implied_tree = get_implied_tree(Collection(pk=collection.pk, implies_parents=implies_parents))
    is_single = label_mode == LabelMode.SINGLE
    if not (is_single or implied_tree):
        return list(updates)
    tree, expanded_updates = get_topic_tree(collection) if is_single else implied_tree, []
    for update in updates:
        state = states[update.document_id]
        update = _add_implied_decisions(update, state.topic_ids, implied_tree if is_applied else FLAT_TREE)
        if is_single or update.exclusive:
            update = _move_accepted_ancestors(update, tree)
        if is_single:
            update = _enforce_single_path(update, state, tree, implies_parents)
        expanded_updates.append(update)
    return expanded_updates


def _add_implied_decisions(update: LabelUpdate, label_ids: Sequence[int], tree: TopicTree) -> LabelUpdate:
    presence_by_topic = update.presence_by_topic
    implied = tree.imply_decisions(presence_by_topic, label_ids)
    for topic_id, present in implied.items():
        if presence_by_topic.get(topic_id, present) != present:
            raise _build_contradiction_error(presence_by_topic, tree)
    return _extend_implied(update, {pk: present for pk, present in implied.items() if pk not in presence_by_topic})


def _extend_implied(update: LabelUpdate, implied: Mapping[int, bool]) -> LabelUpdate:
    """Implied decisions are unprompted: they answer no suggestion."""
    if not implied:
        return update
    unprompted: Container[int | None] = {pk for pk in (None, *update.presence_by_topic) if pk in update.unprompted} | {
        *update.implied,
        *implied,
    }
    return replace(update, implied={**update.implied, **implied}, unprompted=unprompted)


def _move_accepted_ancestors(update: LabelUpdate, tree: TopicTree) -> LabelUpdate:
    """If the accepted topics lie on one path, leave only the most specific one to be the exclusive topic."""
    accepted_ids = [pk for pk, present in update.presence_by_topic.items() if present]
    if len(accepted_ids) < 2 or len(specific_ids := tree.list_most_specific(accepted_ids)) > 1:
        return update
    ancestor_ids = [pk for pk in accepted_ids if pk not in specific_ids]
    if update.main_topic_id in ancestor_ids:
        raise UserError(_("The main topic must be the most specific of the document’s topics."))
    topics = {pk: present for pk, present in update.topics.items() if pk not in ancestor_ids}
    return replace(update, topics=topics, implied={**update.implied, **dict.fromkeys(ancestor_ids, True)})


def _enforce_single_path(update: LabelUpdate, state: LabelState, tree: TopicTree, implies_parents: bool) -> LabelUpdate:
    """Make `update` exclusive, unless it accepts an ancestor of a label that stays."""
    presence_by_topic = update.presence_by_topic
    removals = {pk: False for pk, present in update.implied.items() if not present}
    validate_single_label(presence_by_topic | removals, update.no_topic, state)
    kept_ids = [pk for pk in state.topic_ids if (presence_by_topic | removals).get(pk, True)]
    for topic_id in (pk for pk, present in presence_by_topic.items() if present and not update.exclusive):
        is_confirmation = topic_id in kept_ids
        if (implies_parents or is_confirmation) and any(topic_id in tree.list_ancestors(pk) for pk in kept_ids):
            return update
        if is_confirmation:
            ancestor_ids = [pk for pk in tree.list_ancestors(topic_id) if pk in kept_ids and pk not in update.implied]
            update = _extend_implied(update, dict.fromkeys(ancestor_ids, True))
    return replace(update, exclusive=True)


def _build_contradiction_error(presence_by_topic: Mapping[int, bool], tree: TopicTree) -> UserError:
    child_id, parent_id = next(
        (topic_id, ancestor_id)
        for topic_id, present in presence_by_topic.items()
        for ancestor_id in tree.list_ancestors(topic_id)
        if present and presence_by_topic.get(ancestor_id) is False
    )
    topics = Topic.objects.in_bulk([child_id, parent_id])
    message = _("“%(child)s” lies under “%(parent)s”, so a document cannot have the first without the second.")
    return UserError(message % {"child": topics[child_id], "parent": topics[parent_id]})


@compile_query
def _fetch_label_rules(collection_id: int) -> QuerySet:
    return Collection.objects.filter(pk=collection_id).values_list("label_mode", "implies_parents")
