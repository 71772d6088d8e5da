"""Creating, changing, ending and reopening review tasks."""

from collections.abc import Sequence
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from django.utils.text import Truncator
from django.utils.translation import gettext as _

from corpus.formats.record import normalize_name
from corpus.models import Topic
from review.models.tasks import MAX_NAME_LENGTH, ReviewTask, SavedFilter
from review.selectors.queue_sources import QueueKind
from review.selectors.saved_filters import list_saved_filters
from review.services.versioned_rows import lock_versioned_row
from rubricator.core.exceptions import UserError


class TaskFields(NamedTuple):
    name: str  # if empty, it is derived from the filter and the topics
    queue_kind: str
    saved_filter: SavedFilter | None
    topics: Sequence[Topic]
    assignees: Sequence[User]
    target_count: int


@transaction.atomic
def save_task(task: ReviewTask, fields: TaskFields, version: str) -> ReviewTask:
    """Create or update `task`. Answers that were given in it keep counting."""
    _lock_task(task, version)
    parts = [str(part) for part in (fields.saved_filter, *fields.topics) if part]
    default_name = ", ".join(parts) or str(QueueKind(fields.queue_kind).label)
    task.name = Truncator(normalize_name(fields.name) or default_name).chars(MAX_NAME_LENGTH)[:MAX_NAME_LENGTH]
    task.queue_kind, task.saved_filter, task.target_count = fields.queue_kind, fields.saved_filter, fields.target_count
    task.topic_ids = [topic.pk for topic in fields.topics]
    _check_filter(task)
    task.save()
    task.assignees.set(fields.assignees)
    return task


@transaction.atomic
def set_task_ended(task: ReviewTask, is_ended: bool, version: str) -> None:
    _lock_task(task, version)
    task.ended_at = timezone.now() if is_ended else None
    if not is_ended:
        _check_filter(task)
    task.save()


def _check_filter(task: ReviewTask) -> None:
    if not (saved_filter := task.saved_filter):
        return
    if not list_saved_filters(task.collection).filter(pk=saved_filter.pk).exists():
        message = _("The filter “%(name)s” has been deleted. Choose another for this task.")
        raise UserError(message % {"name": saved_filter.name})
    if saved_filter.unlabelled and not saved_filter.without_topic_ids and task.queue_kind == QueueKind.SUSPECTS:
        message = _("The filter “%(name)s” finds only unlabelled documents, and those are never suspects.")
        raise UserError(message % {"name": saved_filter.name})


def _lock_task(task: ReviewTask, version: str) -> None:
    message = _("Somebody changed this task after you opened it, so nothing was saved. Look again, then retry.")
    lock_versioned_row(task, version, message)
