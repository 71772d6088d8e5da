"""Users' decisions as arrays, cached in memory and updated incrementally from the action log."""

from typing import NamedTuple
from uuid import UUID

import numpy as np
from django.db.models import BigIntegerField, Case, F, Q, QuerySet, When

from corpus.models import Action, Collection, Decision
from corpus.selectors.log_follower import LogFollower, LogPosition
from rubricator.core.cache import memoize
from rubricator.db.bulk import build_indicator, fetch_integer_columns

_CHANGES_LABEL = ~Q(present=F("was_present")) & ~Q(action__kind=Action.Kind.SECOND_OPINION)
# Excludes documents imported without labels: labelling one corrects no error.
_HAS_SOURCE_LABELS = Q(document__source_topics__isnull=False)
CORRECTS_LABEL = _CHANGES_LABEL & _HAS_SOURCE_LABELS
_ANSWERS_SUSPECT = _HAS_SOURCE_LABELS & Q(
    action__kind__in=[Action.Kind.REVIEW, Action.Kind.BULK],
    action__run__isnull=False,
    topic__isnull=False,
    unprompted=False,
)


class DecisionArrays(NamedTuple):
    """The decisions and second opinions that are not undone, in log order. Each field is (decisions,) int64."""

    action_ids: np.ndarray
    user_ids: np.ndarray
    document_ids: np.ndarray
    is_change: np.ndarray  # 1 if the decision changed the label
    is_correction: np.ndarray  # 1 if it also concerns a document that has source labels
    run_ids: np.ndarray  # the run that flagged the label as suspect, or 0

    @classmethod
    def from_actions(cls, actions: QuerySet[Action]) -> DecisionArrays:
        decisions = Decision.objects.active(Action.REVIEW_KINDS).filter(action__in=actions)
        run_id = Case(When(_ANSWERS_SUSPECT, then="action__run"), default=0, output_field=BigIntegerField())
        indicators = map(build_indicator, (_CHANGES_LABEL, CORRECTS_LABEL))
        decision_ids, *columns = fetch_integer_columns(
            decisions, "pk", "action", "action__user", "document", *indicators, run_id
        )
        return cls(*columns).select_rows(np.argsort(decision_ids))

    def select_rows(self, rows: np.ndarray) -> DecisionArrays:
        return DecisionArrays(*(column[rows] for column in self))


def get_decision_arrays(collection: Collection) -> DecisionArrays:
    """Return the active decisions of the collection's whole log."""
    follower = _get_follower(collection.documents_version)
    follower.catch_up(collection)
    return follower.decisions


class _DecisionFollower(LogFollower):
    def __init__(self, documents_version: UUID) -> None:
        super().__init__(LogPosition(0, documents_version))
        self.decisions = DecisionArrays(*np.zeros((len(DecisionArrays._fields), 0), np.int64))

    def _apply_changes(self, collection: Collection, start: LogPosition, end: LogPosition) -> None:
        new_actions = collection.actions.filter(pk__gt=start.action_id, pk__lte=end.action_id)
        [undone_ids] = fetch_integer_columns(new_actions.exclude(undoes=None), "undoes")
        action_ids = self.decisions.action_ids
        # Rows after `start` are dropped too, so that applying an action twice adds no duplicate.
        retained = self.decisions.select_rows((action_ids <= start.action_id) & ~np.isin(action_ids, undone_ids))
        added = DecisionArrays.from_actions(new_actions)
        self.decisions = DecisionArrays(*map(np.concatenate, zip(retained, added, strict=True)))


@memoize(8)
def _get_follower(documents_version: UUID) -> _DecisionFollower:
    return _DecisionFollower(documents_version)
