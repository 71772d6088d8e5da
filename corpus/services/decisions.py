"""Recording and undoing users' decisions. The log and the current labels change in one transaction."""

from collections.abc import Sequence

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _

from corpus.label_state import LabelState
from corpus.label_updates import LabelUpdate
from corpus.models import Action, Collection, Decision, Document
from corpus.selectors.automatic_labels import check_topics_in_use
from corpus.selectors.documents import load_label_states
from corpus.services.automatic_labels import undo_automatic_labels
from corpus.services.hierarchy import expand_updates
from corpus.services.replay import apply_new_decisions, rebuild_documents
from corpus.services.single_label_rules import guard_replay
from corpus.services.topic_merges import undo_merge
from rubricator.core.exceptions import ConflictError, UserError


@transaction.atomic
def record_decisions(
    collection: Collection,
    user: User,
    updates: Sequence[LabelUpdate],
    *,
    kind: Action.Kind = Action.Kind.REVIEW,
    run_id: int | None = None,
    comment: str = "",
) -> Action:
    """Record `updates` atomically as one action. An unknown or unpublished `run_id` is ignored.

    Under `LabelMode.SINGLE` every update is exclusive, and one that leaves no topic or several raises `LabelModeError`.
    Where labels include parents, the action also holds the decisions that `updates` imply.
    """
    collection.lock()
    states = load_label_states(Document.objects.in_use(collection), [update.document_id for update in updates])
    _validate_updates(collection, updates, states)
    if kind != Action.Kind.AUDIT:  # an audit changes no label
        updates = expand_updates(collection, updates, states, is_applied=kind != Action.Kind.SECOND_OPINION)
    is_current_run = run_id in (None, collection.current_run_id)
    if not is_current_run and not collection.runs.filter(pk=run_id or 0, published_at__isnull=False).exists():
        run_id = None
    action = Action(collection=collection, kind=kind, user=user, run_id=run_id, comment=comment)
    return _append_action(action, updates, states)


@transaction.atomic
def undo_action(action: Action, user: User | None) -> Action:
    """Recompute the labels without `action`; later decisions still apply. Idempotent. May raise `LabelModeError`."""
    collection = action.collection
    collection.lock()
    if existing_undo := Action.objects.filter(undoes=action).first():
        return existing_undo
    if action.kind not in (*Action.REVIEW_KINDS, Action.Kind.AUDIT, Action.Kind.MERGE, Action.Kind.AUTOMATIC):
        raise UserError(_("Only a person’s decision or a merge can be undone."))
    undo = Action.objects.create(collection=collection, kind=Action.Kind.UNDO, user=user, undoes=action)
    if action.kind == Action.Kind.MERGE:
        undo_merge(undo)
    elif action.kind == Action.Kind.AUTOMATIC:
        undo_automatic_labels(undo)
    elif action.kind in Action.VERIFYING_KINDS:
        document_ids = list(action.decisions.values_list("document", flat=True))
        with guard_replay(collection, document_ids):
            rebuild_documents(collection, document_ids, cause=undo)
    return undo


@transaction.atomic
def copy_action(action: Action, kind: Action.Kind, displayed_state: LabelState | None = None) -> Action:
    """Append a copy that is replayed at the position of `action`, so that it overrides no later decision.

    `displayed_state` is the state that its author saw, if not the stored one. The caller holds the collection's lock.
    """
    duplicate = Action.objects.create(
        collection=action.collection,
        kind=kind,
        user_id=action.user_id,
        run_id=action.run_id,
        comment=action.comment,
        copy_of_id=action.copy_of_id or action.pk,
    )
    decisions = list(Decision.objects.filter(action=action).order_by("pk"))
    for decision in decisions:
        decision.pk, decision.action = None, duplicate
        if displayed_state is not None:
            decision.was_present = decision.topic_id in displayed_state.topic_ids
            if decision.topic_id is None:
                decision.exclusive = not displayed_state.labelled
    Decision.objects.bulk_create(decisions)
    if kind in Action.VERIFYING_KINDS:
        document_ids = [decision.document_id for decision in decisions]
        with guard_replay(action.collection, document_ids):
            rebuild_documents(action.collection, document_ids)
    return duplicate


def _append_action(action: Action, updates: Sequence[LabelUpdate], states: dict[int, LabelState]) -> Action:
    action.save()
    decisions = []
    for update in updates:
        state = states[update.document_id]
        presence_by_topic: dict[int | None, bool] = {None: False} if update.no_topic else {}
        presence_by_topic.update(update.presence_by_topic.items())
        accepted_ids = [topic_id for topic_id, present in presence_by_topic.items() if present]
        only_topic_id = accepted_ids[0] if update.exclusive and len(accepted_ids) == 1 else None
        decided_ids = {*presence_by_topic, *update.implied}
        replaced_ids = [pk for pk in state.topic_ids if pk not in decided_ids] if only_topic_id else []
        presence_by_topic.update(dict.fromkeys(replaced_ids, False))
        presence_by_topic.update(update.implied.items())  # last, since replaying the exclusive decision drops them
        decisions += [
            Decision(
                action=action,
                document_id=update.document_id,
                topic_id=topic_id,
                present=present,
                was_present=topic_id in state.topic_ids,
                exclusive=not state.labelled if topic_id is None else topic_id == only_topic_id,
                content_id=state.content_id,
                main=topic_id is not None and topic_id == update.main_topic_id,
                unprompted=(only_topic_id if topic_id in replaced_ids else topic_id) in update.unprompted,
            )
            for topic_id, present in presence_by_topic.items()
        ]
    Decision.objects.bulk_create(decisions)
    if action.kind in Action.VERIFYING_KINDS:
        apply_new_decisions(action.collection, decisions, states)
    return action


def _validate_updates(collection: Collection, updates: Sequence[LabelUpdate], states: dict[int, LabelState]) -> None:
    topic_ids = {
        topic_id for update in updates for topic_id in (*update.topics, update.main_topic_id) if topic_id is not None
    }
    if not updates or not all(update.topics or update.main_topic_id or update.no_topic for update in updates):
        raise UserError(_("Nothing was decided."))
    check_topics_in_use(collection, topic_ids)
    for update in updates:
        if update.document_id not in states:
            raise ConflictError(_("This document has been withdrawn, so your decision was not saved."))
        if update.version not in (None, states[update.document_id].version):
            raise ConflictError(_("This document changed while you were reading. Look again, then decide."))
