"""Recording the decisions of an automatic action, one batch of `corpus.services.recomputation` at a time."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from corpus.label_state import LabelState
from corpus.label_updates import LabelUpdate
from corpus.models import Action, Collection, Decision
from corpus.selectors.automatic_labels import load_decided_states
from corpus.selectors.history import load_text_keys
from corpus.selectors.topic_tree import get_topic_tree
from corpus.services.hierarchy import expand_updates
from corpus.services.single_label_rules import is_single_label_enforced
from corpus.topic_tree import TopicTree
from rubricator.core.exceptions import UserError
from rubricator.db.bulk import bulk_insert

_DECISION_FIELDS = ("document", "topic", "present", "was_present", "exclusive", "provisional", "content")


def select_effective_cells(update: LabelUpdate, state: LabelState) -> dict[int, bool]:
    """Return the presence by topic id that `update` may set, or {} if that changes nothing.

    `update` is from `expand_updates`, and `state` from `load_decided_states`.
    """
    cells, exclusive = {**update.topics, **update.implied}, _find_exclusive_topic(update) is not None
    cells |= {topic_id: False for topic_id in state.topic_ids if exclusive and topic_id not in cells}
    cells = state.select_automatic_cells(cells, exclusive)
    if not cells.keys() >= update.implied.keys():  # a subtopic that a user has verified protects its ancestors
        return {}
    return cells if any(present != (topic_id in state.topic_ids) for topic_id, present in cells.items()) else {}


def record_automatic_decisions(action: Action, document_ids: Sequence[int]) -> list[int]:
    """Append the planned decisions that still apply, and return their documents. The caller holds the lock.

    A document is skipped if it was withdrawn, decided otherwise or given another text after the plan was made.
    """
    plan, states = action.plan.parsed, load_decided_states(action.collection, document_ids)
    content_pairs = {pk: {state.content_id or 0, plan.content_ids[pk]} for pk, state in states.items()}
    text_keys = load_text_keys(content_id for pair in content_pairs.values() if len(pair) > 1 for content_id in pair)
    updates = [plan.updates[pk] for pk in sorted(states) if len(set(map(text_keys.get, content_pairs[pk]))) == 1]
    tree, rows = get_topic_tree(action.collection), list[tuple]()
    iter_updates = _iter_imported_updates if action.imported_id else _iter_valid_updates
    for update in iter_updates(action.collection, updates, states):
        rows += _build_decision_rows(update, states[update.document_id], tree)
    bulk_insert(Decision(action=action), _DECISION_FIELDS, rows)
    return [row[0] for row in rows]


def _build_decision_rows(update: LabelUpdate, state: LabelState, tree: TopicTree) -> list[tuple]:
    """Return values of `_DECISION_FIELDS`. A replay treats the rows with `was_present` as preconditions.

    They include the ancestors and descendants of an added topic, but no automatic label that stays: undoing the action
    that gave it must not cancel this one.
    """
    cells, exclusive_id = select_effective_cells(update, state), _find_exclusive_topic(update)
    manual_ids = [pk for pk in state.topic_ids if pk not in state.automatic_ids]
    added_ids = [pk for pk, present in cells.items() if present and pk not in state.topic_ids]
    if tree and exclusive_id is None:
        related_ids = [
            pk for pk in manual_ids if any(tree.count_most_specific({pk, other}) == 1 for other in added_ids)
        ]
        cells |= {pk: True for pk in related_ids if pk not in cells}
    document_values = state.is_provisional or not state.labelled, state.content_id
    precondition_ids = {*manual_ids, *(pk for pk in state.topic_ids if not cells.get(pk))}
    return [
        (update.document_id, pk, present, pk in precondition_ids, pk == exclusive_id, *document_values)
        for pk, present in cells.items()
    ]


def _iter_imported_updates(
    collection: Collection, updates: Sequence[LabelUpdate], states: Mapping[int, LabelState]
) -> Iterator[LabelUpdate]:
    """Yield a file's updates without implied decisions. Only those that would break `LabelMode.SINGLE` are expanded."""
    is_single, tree, conflicting_updates = is_single_label_enforced(collection), get_topic_tree(collection), []
    for update in updates:
        if is_single and tree.count_most_specific({*states[update.document_id].topic_ids, *update.topics}) > 1:
            conflicting_updates.append(update)
        else:
            yield update
    yield from _iter_valid_updates(collection, conflicting_updates, states)


def _iter_valid_updates(
    collection: Collection, updates: Sequence[LabelUpdate], states: Mapping[int, LabelState]
) -> Iterator[LabelUpdate]:
    """Call `expand_updates`, omitting those that a later change of the label mode or the hierarchy made invalid."""
    try:
        yield from expand_updates(collection, updates, states)
    except UserError:
        for update in updates:
            with suppress(UserError):
                yield from expand_updates(collection, [update], states)


def _find_exclusive_topic(update: LabelUpdate) -> int | None:
    accepted_ids = [topic_id for topic_id, present in update.topics.items() if present]
    return accepted_ids[0] if update.exclusive and len(accepted_ids) == 1 else None
