"""Step handlers that revert a user's actions or undo a revert, with one transaction per action."""

import time
from collections.abc import Callable, Sequence

from django.contrib.auth.models import User
from django.utils.translation import ngettext

from corpus.models import Action
from corpus.services.single_label_rules import LabelModeError
from review.models import Revert
from review.services.reverts import restore_action, revert_action
from rubricator.core.exceptions import UserError
from rubricator.jobs.leases import StepLease
from rubricator.jobs.registry import register_task

_PAUSE_SECONDS = 0.005  # between transactions, so that assessors get SQLite's write lock


@register_task("review.revert_actions", ["action_ids", "admin_id"])
def revert_actions(lease: StepLease, action_ids: list[int], admin_id: int) -> None:
    admin = User.objects.get(pk=admin_id)
    _process_actions(lease, action_ids, lambda action: revert_action(action, admin))


@register_task("review.restore_actions", ["revert_id", "admin_id"])
def restore_actions(lease: StepLease, revert_id: int, admin_id: int) -> None:
    revert, admin = Revert.objects.get(pk=revert_id), User.objects.get(pk=admin_id)
    _process_actions(lease, revert.action_ids[::-1], lambda action: restore_action(action, revert, admin))


def _process_actions(lease: StepLease, action_ids: Sequence[int], process: Callable[[Action], None]) -> None:
    """An action that the label mode forbids is skipped. The job processes the others, and then reports it."""
    errors = []
    for index, action_id in enumerate(action_ids):
        lease.report_progress(index / len(action_ids))
        action = Action.objects.select_related("collection").get(pk=action_id)
        try:
            with lease.write_transaction():
                action.collection.lock()
                process(action)
        except LabelModeError as error:
            errors.append(error)
        time.sleep(_PAUSE_SECONDS)
    if errors:
        message = ngettext(
            "%(count)d action was left as it is, and the others are done. %(reason)s",
            "%(count)d actions were left as they are, and the others are done. %(reason)s",
            len(errors),
        )
        raise UserError(message % {"count": len(errors), "reason": errors[0]})
