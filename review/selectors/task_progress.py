"""The number of documents answered in each task, cached in memory and updated incrementally from the action log."""

from uuid import UUID

import numpy as np
from django.db.models import QuerySet

from corpus.models import Action, Collection
from corpus.selectors.log_follower import LogFollower, LogPosition
from review.models import ReviewEvent
from rubricator.core.cache import memoize
from rubricator.db.compiled import compile_query

type TaskCounts = dict[int, dict[int, int]]  # by task id, then by user id


def get_task_counts(collection: Collection) -> TaskCounts:
    """Count distinct documents, without skips and undone answers. The result is cached: do not modify it."""
    follower = _get_follower(collection.documents_version)
    follower.catch_up(collection)
    return follower.counts


class _TaskFollower(LogFollower):
    def __init__(self, documents_version: UUID) -> None:
        super().__init__(LogPosition(0, documents_version))
        self.counts: TaskCounts = {}
        self._answers = np.zeros((4, 0), np.int64)  # the columns of `_fetch_answers`

    def _apply_changes(self, collection: Collection, start: LogPosition, end: LogPosition) -> None:
        bounds = collection.pk, start.action_id, end.action_id
        action_ids = self._answers[0]
        # Answers after `start` are dropped too, so that applying an action twice adds no duplicate.
        is_dropped = (action_ids > start.action_id) | np.isin(action_ids, [pk for (pk,) in _fetch_undone(*bounds)])
        added = np.array(_fetch_answers(*bounds), np.int64).reshape(-1, 4).T
        changed_task_ids = np.union1d(self._answers[1, is_dropped], added[1]).tolist()
        self._answers = np.hstack([self._answers[:, ~is_dropped], added])
        self.counts = self.counts | {task_id: self._count_documents(task_id) for task_id in changed_task_ids}

    def _count_documents(self, task_id: int) -> dict[int, int]:
        user_ids, document_ids = self._answers[2:, self._answers[1] == task_id]
        return {user_id: len(np.unique(document_ids[user_ids == user_id])) for user_id in np.unique(user_ids).tolist()}


@memoize(8)
def _get_follower(documents_version: UUID) -> _TaskFollower:
    return _TaskFollower(documents_version)


@compile_query
def _fetch_answers(collection_id: int, start_id: int, end_id: int) -> QuerySet:
    """Undoing a revert moves an event to a new action, so restored answers are found too."""
    actions = Action.objects.filter(collection=collection_id, pk__gt=start_id, pk__lte=end_id)
    events = ReviewEvent.objects.filter(Action.build_not_undone_filter("action"), action__in=actions.values("pk"))
    return events.exclude(task=None).values_list("action", "task", "user", "document")


@compile_query
def _fetch_undone(collection_id: int, start_id: int, end_id: int) -> QuerySet:
    actions = Action.objects.filter(collection=collection_id, pk__gt=start_id, pk__lte=end_id)
    return actions.exclude(undoes=None).values_list("undoes")
