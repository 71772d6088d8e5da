"""Blinding of double checks: the second reviewer must not see the first answer."""

from django.contrib.auth.models import User
from django.db.models import Exists, OuterRef, Q, QuerySet

from corpus.models import Action, Collection, Decision
from review.models import Assignment, DoubleCheck


def list_assigned_double_checks(collection: Collection, user: User) -> QuerySet[DoubleCheck]:
    """The pending double checks whose document is assigned to `user` as the second reviewer."""
    is_assigned = Exists(Assignment.objects.filter(document=OuterRef("document"), user=user))
    return DoubleCheck.objects.active(collection).pending().filter(is_assigned).exclude(first__user=user)


def list_hidden_action_ids(collection: Collection, user: User) -> list[int]:
    """The actions that would reveal a first answer to `user`: that answer, later actions, and undone attempts."""
    action_ids: list[int] = []
    for double_check in list_assigned_double_checks(collection, user):
        is_revealing = Q(action__gte=double_check.first_id) | Q(action__undone_by__isnull=False)
        decisions = Decision.objects.filter(
            is_revealing | Q(action__kind=Action.Kind.UNDO),
            document=double_check.document_id,
            action__kind__in=[*Action.VERIFYING_KINDS, Action.Kind.UNDO],
        )
        action_ids += decisions.values_list("action", flat=True)
    return action_ids


def exclude_hidden_actions(actions: QuerySet[Action], collection: Collection, user: User) -> QuerySet[Action]:
    return actions.exclude(pk__in=list_hidden_action_ids(collection, user))
