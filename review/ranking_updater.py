"""A thread in each worker process that keeps the rankings current and starts the automatic runs.

It needs no job and no message: a ranking is due while its `RankingState` is behind the log, so decisions coalesce and
no wake-up can be lost. It runs beside the worker's step, so a long step does not delay it.
"""

import logging
import time
from datetime import timedelta

from django.db.models import Exists, F, OuterRef, Q, QuerySet
from django.db.models.functions import Coalesce, Now

from corpus.models import Action, Run
from review.models import RankingState
from review.selectors.few_shot import compute_description_digest
from review.services.ranking_updates import get_ranking_state, update_ranking
from review.services.retraining import start_due_runs
from rubricator.db.compiled import compile_query
from rubricator.db.errors import is_disk_full, is_outage
from rubricator.jobs.models import Worker

logger = logging.getLogger(__name__)

_IDLE_RATIO = 0.5  # the pause after an update, as a fraction of its duration: it limits the share of a core
_MAX_IDLE_TIME = 2  # seconds
_RUN_CHECK_INTERVAL = 5  # seconds
_DESCRIPTION_CHECK_INTERVAL = 2  # seconds
_MAX_RETRY_DELAY = 600  # seconds


class RankingUpdater:
    """Call it repeatedly. One worker owns each run's updates, so that only one process loads the run's arrays."""

    def __init__(self, worker_name: str) -> None:
        self._worker_name = worker_name
        is_owned = Q(ranking_state__worker=worker_name)
        is_claimable = Q(ranking_state=None) | _build_claimable_filter("ranking_state__")
        self._fetch_stale_runs = compile_query(lambda: filter_stale_runs().filter(is_owned | is_claimable))
        self._next_update_at = self._next_run_check_at = self._next_description_check_at = 0.0

    def __call__(self) -> None:
        if time.monotonic() >= self._next_description_check_at:
            self._next_description_check_at = time.monotonic() + _DESCRIPTION_CHECK_INTERVAL
            self.detect_changed_descriptions()
            schedule_warm_up()
        if (started_at := time.monotonic()) >= self._next_update_at:
            self.update_stale_rankings()
            self._next_update_at = time.monotonic() + min(_IDLE_RATIO * (time.monotonic() - started_at), _MAX_IDLE_TIME)
        if time.monotonic() >= self._next_run_check_at:
            self._next_run_check_at = time.monotonic() + _RUN_CHECK_INTERVAL
            start_due_runs()

    def detect_changed_descriptions(self) -> None:
        """Make an update due where a topic's name, guideline or saved formula has changed: the log does not show it."""
        states = _filter_few_shot_states().filter(Q(worker=self._worker_name) | _build_claimable_filter())
        for state in states.select_related("run__collection"):
            if compute_description_digest(state.run.collection) != state.description_digest:
                RankingState.objects.filter(run=state.run).update(due_at=Now())

    def update_stale_rankings(self) -> None:
        for run in self._fetch_stale_runs():
            if not self._claim_run(run):
                continue
            started_at = time.monotonic()
            try:
                update_ranking(run)
                logger.debug("The ranking of run %s was updated in %.3f s", run.pk, time.monotonic() - started_at)
            except Exception as error:
                if is_outage(error) or is_disk_full(error):
                    raise
                logger.exception("Updating the ranking of run %s failed", run.pk)
                RankingState.objects.filter(run=run, worker=self._worker_name).update(worker="")

    def _claim_run(self, run: Run) -> bool:
        """Return whether this worker owns the updates of `run`.

        Each claim without a successful update doubles the delay before the next. The delay is stored in advance, so it
        also applies if the update kills the process.
        """
        state = get_ranking_state(run)
        if state.worker == self._worker_name:
            return True
        delay = timedelta(seconds=min(2**state.claim_count - 1, _MAX_RETRY_DELAY))
        unclaimed = RankingState.objects.filter(_build_claimable_filter(), run=run, claim_count=state.claim_count)
        return bool(
            unclaimed.update(worker=self._worker_name, claim_count=state.claim_count + 1, claimable_at=Now() + delay)
        )


def schedule_warm_up() -> None:
    """Have a worker claim and refit the latest few-shot run, so that its first answer finds the features in memory."""
    latest_run = _filter_few_shot_states().order_by("-run").values("run")[:1]
    unowned = RankingState.objects.filter(_build_claimable_filter(), run__in=latest_run, due_at=None)
    if unowned.exists():  # an UPDATE would take SQLite's write lock on every call
        unowned.update(due_at=Now(), suggestion_digest="")


def _filter_few_shot_states() -> QuerySet[RankingState]:
    states = RankingState.objects.filter(run__collection__current_run=F("run"), run__collection__deleted=False)
    return states.exclude(description_digest="")


def filter_stale_runs() -> QuerySet[Run]:
    """Return the current runs whose stored update does not cover the log and the documents in use, or is due."""
    runs = Run.objects.filter(collection__current_run=F("pk"), collection__deleted=False).alias(
        covered_action=Coalesce("ranking_state__last_action", "last_action"),
        covered_version=Coalesce("ranking_state__documents_version", "documents_version"),
    )
    later_actions = Action.objects.filter(collection=OuterRef("collection"), pk__gt=OuterRef("covered_action"))
    has_other_documents = ~Q(collection__documents_version=F("covered_version"))
    return runs.filter(Exists(later_actions) | has_other_documents | Q(ranking_state__due_at__lte=Now()))


def _build_claimable_filter(prefix: str = "") -> Q:
    """Return a filter on the `RankingState` at `prefix`: it has no live owner, and its retry delay has passed."""
    has_live_owner = Exists(Worker.filter_live().filter(name=OuterRef(f"{prefix}worker")))
    return ~has_live_owner & (Q(**{f"{prefix}claimable_at": None}) | Q(**{f"{prefix}claimable_at__lte": Now()}))
