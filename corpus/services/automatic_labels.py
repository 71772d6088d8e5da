"""Applying labels that nobody has read as one action, and undoing it. Both run as `corpus.services.recomputation`."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.label_updates import LabelPlan, LabelUpdate
from corpus.models import Action, Collection, PendingChange, StoredLabelPlan
from corpus.selectors.automatic_labels import check_topics_in_use, load_decided_states
from corpus.services.automatic_batches import select_effective_cells
from corpus.services.hierarchy import expand_updates
from corpus.services.recomputation import apply_change
from corpus.services.single_label_rules import validate_undone_automatic_labels
from corpus.signals import automatic_labels_undoing
from rubricator.core.exceptions import UserError


def build_label_plan(collection: Collection, updates: Sequence[LabelUpdate]) -> LabelPlan:
    """Keep the `updates` that change a document in use and contradict no user. Raises `UserError` if none does.

    It writes nothing and takes seconds for a large set, so call it outside a transaction.
    """
    check_topics_in_use(collection, {topic_id for update in updates for topic_id in update.topics})
    states = load_decided_states(collection, [update.document_id for update in updates])
    updates, plan = [update for update in updates if update.document_id in states], LabelPlan({}, {})
    for update, expanded in zip(updates, expand_updates(collection, updates, states), strict=True):
        if select_effective_cells(expanded, state := states[update.document_id]):
            assert state.content_id
            plan.updates[update.document_id], plan.content_ids[update.document_id] = update, state.content_id
    if not plan:
        raise UserError(
            _("None of these documents would change: they are labelled so already, or a person decided otherwise.")
        )
    return plan


def apply_automatic_labels(
    collection: Collection, user: User | None, updates: Sequence[LabelUpdate], *, comment: str = ""
) -> Action:
    """Apply `updates` as one automatic action. A job applies them if they exceed one batch."""
    plan = build_label_plan(collection, updates)
    with transaction.atomic():
        action = create_automatic_action(collection, user, plan, comment=comment)
        apply_change(action)
    return action


def create_automatic_action(
    collection: Collection, user: User | None, plan: LabelPlan, *, comment: str = "", run_id: int | None = None
) -> Action:
    """Append the action and store its plan. The caller passes it to `apply_change` in the same transaction."""
    collection.lock()
    check_topics_in_use(collection, plan.topic_ids)
    action = collection.actions.create(kind=Action.Kind.AUTOMATIC, user=user, comment=comment, run_id=run_id)
    StoredLabelPlan.objects.create(collection=collection, action=action, groups=plan.to_json())
    return action


def undo_automatic_labels(undo: Action) -> None:
    """Cancel the remaining batches of `undo.undoes`, and recompute its documents. `undo_action` holds the lock."""
    action = undo.undoes
    assert action
    validate_undone_automatic_labels(action)
    automatic_labels_undoing.send(Action, action=action, user=undo.user)
    PendingChange.objects.filter(action=action).delete()
    StoredLabelPlan.objects.filter(action=action).delete()
    apply_change(undo)
