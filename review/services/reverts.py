"""Reverting one user's actions, and undoing a revert. Both run as jobs: see `review.tasks.reverts`."""

from django.contrib.auth.models import User
from django.db import transaction
from django.utils.translation import gettext as _
from django.utils.translation import gettext_noop

from corpus.models import Action, Collection
from corpus.selectors.action_log import is_undone
from corpus.services.decisions import copy_action
from review.models import DoubleCheck, Revert, ReviewEvent
from review.models.sample_checks import SampleItem
from review.selectors.reverts import REVERT_JOB_KIND, RevertScope, list_revertible_actions
from review.services.decisions import undo_review_action
from review.services.double_checks import update_double_checks
from rubricator.core.exceptions import ConflictError
from rubricator.jobs import queue
from rubricator.jobs.models import Job
from rubricator.submissions.services import check_version, compute_version


@transaction.atomic
def start_revert(collection: Collection, scope: RevertScope, admin: User, last_action_id: int, version: str) -> Revert:
    """`version` is `RevertPreview.version`. Actions after `last_action_id` are not reverted."""
    collection.lock()
    actions = list_revertible_actions(collection, scope).filter(pk__lte=last_action_id)
    action_ids = list(actions.values_list("pk", flat=True))
    message = _("Some of these actions were undone meanwhile, so nothing was reverted. Check the new counts.")
    check_version(version, compute_version(action_ids), message)
    arguments = {"action_ids": action_ids, "admin_id": admin.pk}
    _start_job(collection, queue.Task("review.revert_actions", arguments, activity=gettext_noop("Reverting")), admin)
    return Revert.objects.create(collection=collection, user=scope.user, action_ids=action_ids, created_by=admin)


@transaction.atomic
def start_undo_revert(revert: Revert, admin: User) -> None:
    """A job that failed or was cancelled may be started again."""
    revert.collection.lock()
    revert.refresh_from_db()
    if not revert.is_undoable:
        raise ConflictError(_("That was already undone, so nothing was changed."))
    arguments = {"revert_id": revert.pk, "admin_id": admin.pk}
    task = queue.Task("review.restore_actions", arguments, activity=gettext_noop("Undoing the revert"))
    revert.undone_by, revert.undo_job = admin, _start_job(revert.collection, task, admin)
    revert.save()


def revert_action(action: Action, admin: User) -> None:
    """Idempotent, so that an interrupted job can be retried."""
    if not is_undone(action):
        undo_review_action(action, admin)


def restore_action(action: Action, revert: Revert, admin: User) -> None:
    """Append an active copy of `action`, if `revert` undid it and it has not been restored yet."""
    undo = Action.objects.filter(Action.build_not_undone_filter("pk"), undoes=action, user=revert.created_by).first()
    is_promotion = action.copy_of is not None and action.copy_of.kind != action.kind  # restored with its second opinion
    if undo is None or is_promotion:
        return
    Action.objects.create(collection=action.collection, kind=Action.Kind.UNDO, user=admin, undoes=undo)
    restored = copy_action(action, Action.Kind(action.kind))
    ReviewEvent.objects.filter(action=action).update(action=restored)
    SampleItem.objects.filter(action=action).update(action=restored)
    for field in ("first", "second", "ruling"):
        DoubleCheck.objects.filter(**{field: action}).update(**{field: restored})
    update_double_checks(restored, admin)


def _start_job(collection: Collection, task: queue.Task, admin: User) -> Job:
    return queue.start_job(
        REVERT_JOB_KIND, [task], scope=collection.pk, user=admin, concurrency_key=f"{REVERT_JOB_KIND}:{collection.pk}"
    )
