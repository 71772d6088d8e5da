"""Reverts of one user's actions: what a new one would undo, and the earlier ones."""

from dataclasses import dataclass
from datetime import date

from django.contrib.auth.models import User
from django.db.models import Count, F, Q, QuerySet

from corpus.models import Action, Collection, Decision
from corpus.selectors.action_log import filter_actions
from review.models import Revert
from rubricator.jobs.models import Job
from rubricator.submissions.services import compute_version

REVERT_JOB_KIND = "revert"
MAX_LISTED_REVERTS = 5


@dataclass(frozen=True)
class RevertScope:
    """Both dates are inclusive."""

    user: User
    since: date | None
    until: date | None


@dataclass
class RevertPreview:
    action_count: int
    document_count: int
    label_change_count: int
    last_action_id: int  # 0 if there are no actions
    version: str  # a digest of the action ids, for `start_revert`


def list_revertible_actions(collection: Collection, scope: RevertScope) -> QuerySet[Action]:
    """The user's decisions and second opinions that are not undone, the latest first."""
    actions = filter_actions(collection, user=scope.user, since=scope.since, until=scope.until)
    return actions.filter(Action.build_not_undone_filter("pk"), kind__in=Action.REVIEW_KINDS)


def preview_revert(collection: Collection, scope: RevertScope) -> RevertPreview:
    actions = list_revertible_actions(collection, scope)
    action_ids = list(actions.values_list("pk", flat=True))
    last_action_id = max(action_ids, default=0)
    is_change = ~Q(present=F("was_present")) & Q(action__kind__in=Action.VERIFYING_KINDS)
    counts = Decision.objects.filter(action__in=actions, action__lte=last_action_id).aggregate(
        documents=Count("document", distinct=True), changes=Count("pk", filter=is_change)
    )
    version = compute_version(action_ids)
    return RevertPreview(len(action_ids), counts["documents"], counts["changes"], last_action_id, version)


def list_reverts(collection: Collection, user: User | None) -> QuerySet[Revert]:
    """All reverts of the actions of `user`, or with None the last `MAX_LISTED_REVERTS`. The latest comes first."""
    reverts = collection.reverts.select_related("user", "created_by", "undone_by", "undo_job").order_by("-pk")
    return reverts.filter(user=user) if user else reverts[:MAX_LISTED_REVERTS]


def get_last_revert_job(collection: Collection) -> Job | None:
    """The latest job that runs a revert or undoes one."""
    return Job.objects.filter(scope=collection.pk, kind=REVERT_JOB_KIND).order_by("pk").last()
