"""Double checks: second opinions, and their consistency after an undo."""

from django.contrib.auth.models import User
from django.db.models import Q

from corpus.label_state import LabelState
from corpus.models import Action, Collection
from corpus.selectors.action_log import is_undone, list_active_merges
from corpus.services.decisions import copy_action, undo_action
from review.models import DoubleCheck
from review.selectors.agreement import get_answer_pairs, resolve_merged_topic_ids


def record_second_opinion(collection: Collection, double_check: DoubleCheck, action: Action, user: User) -> None:
    """Attach `action` to `double_check`, and discard any earlier ruling. The caller holds the collection's lock."""
    double_check.refresh_from_db()
    double_check.second, double_check.ruling = action, None
    double_check.agreed = all(first == second for first, second in get_answer_pairs(collection, double_check).values())
    double_check.save()
    _update_promotion(double_check, user)


def update_double_checks(action: Action, user: User) -> None:
    """Call after `user` has undone or restored `action`. The caller holds the collection's lock."""
    for double_check in DoubleCheck.objects.filter(Q(first=action) | Q(second=action) | Q(promoted=action)):
        if double_check.promoted == action and double_check.second:  # the copy and its original are one answer
            undo_action(double_check.second, user)
        _update_promotion(double_check, user)


def _update_promotion(double_check: DoubleCheck, user: User) -> None:
    """Make the second opinion determine the labels iff it is not undone and the first decision is."""
    second = double_check.second
    if second and not is_undone(second) and is_undone(double_check.first):
        if not double_check.promoted:
            original_id = second.copy_of_id or second.pk
            earlier_merges = [merge for merge in list_active_merges(second.collection) if merge.pk < original_id]
            displayed = LabelState(double_check.labelled, resolve_merged_topic_ids(double_check.labels, earlier_merges))
            double_check.promoted = copy_action(second, Action.Kind.REVIEW, displayed)
    elif double_check.promoted:
        undo_action(double_check.promoted, user)
        double_check.promoted = None
    double_check.save(update_fields=["promoted"])
