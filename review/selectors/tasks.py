"""Review tasks: their queues, their assignees and their progress."""

from collections import defaultdict
from dataclasses import dataclass, replace
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from corpus.models import Collection
from review.models.tasks import ReviewTask
from review.selectors.queue_sources import QUEUE_SOURCES, QueueKind
from review.selectors.queues import ReviewQueue, list_open_skips
from review.selectors.saved_filters import build_document_filter, resolve_topic_ids
from review.selectors.task_progress import get_task_counts

TASK_QUEUE_KINDS = (QueueKind.SUSPECTS, QueueKind.UNLABELLED)


class TaskProgress(NamedTuple):
    """One user's progress in one task."""

    task: ReviewTask
    user: User
    done_count: int
    is_assigned: bool = True  # False for a user who has left the task or the collection

    @property
    def is_complete(self) -> bool:
        return self.done_count >= self.task.target_count


@dataclass
class TaskSummary:
    task: ReviewTask
    queue: ReviewQueue
    members: list[TaskProgress]
    is_exhausted: bool  # the task is open and incomplete, but its queue has no document for any assignee

    @property
    def queue_title(self) -> str:
        return str(QueueKind(self.task.queue_kind).label)

    @property
    def assignees(self) -> list[TaskProgress]:
        return [member for member in self.members if member.is_assigned]

    @property
    def is_complete(self) -> bool:
        return bool(self.assignees) and all(member.is_complete for member in self.assignees)


def list_tasks(collection: Collection) -> QuerySet[ReviewTask]:
    return ReviewTask.objects.filter(collection=collection).select_related("saved_filter").order_by("pk")


def list_assignable_users(collection: Collection) -> QuerySet[User]:
    """The active users who may open the collection."""
    has_access = Q(pk__in=collection.memberships.values("user")) | Q(is_superuser=True)
    return User.objects.filter(has_access, is_active=True).order_by("username")


def build_task_queue(collection: Collection, user: User, task: ReviewTask) -> ReviewQueue:
    """Return the queue of `task` for `user`. It is closed unless they can work in the task."""
    queue = _build_open_queue(collection, user, task)
    if task.ended_at:
        return queue.close(_("This task has ended."))
    if not task.assignees.filter(pk=user.pk).exists():
        return queue.close(_("This task is not assigned to you."))
    return queue


def get_task_progress(queue: ReviewQueue) -> TaskProgress | None:
    """The progress of the queue's user in the queue's task."""
    return _get_progress(queue.collection, queue.task, queue.user) if queue.task else None


def list_own_tasks(collection: Collection, user: User) -> list[TaskProgress]:
    """The open tasks of `user`, incomplete ones first."""
    tasks = list_tasks(collection).filter(assignees=user, ended_at=None)
    return sorted((_get_progress(collection, task, user) for task in tasks), key=lambda progress: progress.is_complete)


def summarize_tasks(collection: Collection, user: User, tasks: list[ReviewTask]) -> list[TaskSummary]:
    """`tasks` must have their assignees prefetched."""
    if not tasks:
        return []
    counts, assignable_users = get_task_counts(collection), set(list_assignable_users(collection))
    users_by_id = User.objects.in_bulk({user_id for task in tasks for user_id in counts.get(task.pk, ())})
    skipped_ids: dict[int, set[int]] = defaultdict(set)  # by user id
    for user_id, document_id in list_open_skips(collection).values_list("user", "document"):
        skipped_ids[user_id].add(document_id)
    summaries = []
    for task in tasks:
        assignees, task_counts = set(task.assignees.all()), counts.get(task.pk, {})
        members = [
            TaskProgress(task, member, task_counts.get(member.pk, 0), member in assignees & assignable_users)
            for member in assignees | {users_by_id[user_id] for user_id in task_counts}
        ]
        members.sort(key=lambda member: (not member.is_assigned, member.user.username.casefold()))
        queue = _build_open_queue(collection, user, task)
        skips = [skipped_ids[member.user.pk] for member in members if member.is_assigned and not member.is_complete]
        is_exhausted = bool(skips) and not task.ended_at and _is_empty(queue, set.intersection(*skips))
        summaries.append(TaskSummary(task, queue, members, is_exhausted))
    return summaries


def _build_open_queue(collection: Collection, user: User, task: ReviewTask) -> ReviewQueue:
    topics = [topic for topic in resolve_topic_ids(task.topic_ids) if topic.is_in_use]
    queue = ReviewQueue(collection, user, task.queue_kind, topics, task)
    if task.saved_filter:
        document_filter = build_document_filter(task.saved_filter)
        # An ended task lists no documents, so its filter is not evaluated.
        queue = replace(queue, document_filter=document_filter) if task.ended_at else queue.restrict(document_filter)
    if task.topic_ids and not topics:
        return queue.close(_("The topics of this task have been deleted."))
    return queue


def _get_progress(collection: Collection, task: ReviewTask, user: User) -> TaskProgress:
    return TaskProgress(task, user, get_task_counts(collection).get(task.pk, {}).get(user.pk, 0))


def _is_empty(queue: ReviewQueue, excluded_ids: set[int]) -> bool:
    return next(QUEUE_SOURCES[queue.kind].iter_ids(queue.build_scope(excluded_ids)), None) is None
