"""Runs that start automatically: after a set number of decisions or, by default, when enough has changed.

So does the first run of a collection that has documents and topics, but no labels from a file.
"""

import logging

from django.db import transaction

from corpus.models import Collection
from review.selectors.retraining import (
    filter_unstarted_collections,
    has_reached_decision_count,
    is_retraining_paused,
    list_changed_collections,
)
from review.selectors.runs import get_run_in_progress
from review.selectors.settings import get_repeated_settings
from review.services.training import start_run
from rubricator.core.exceptions import UserError
from rubricator.jobs.models import Job

logger = logging.getLogger(__name__)

_PRIORITY = -1  # jobs that somebody is waiting for run first


def retrain_after_decisions(collection: Collection) -> None:
    if has_reached_decision_count(collection):
        _start_automatic_run(collection)


def start_due_runs() -> None:
    for collection in [*list_changed_collections(), *filter_unstarted_collections()]:
        if not is_retraining_paused(collection):
            try:
                _start_automatic_run(collection)
            except UserError as error:  # no document or no topic is left
                logger.debug("No automatic run starts in collection %s: %s", collection.pk, error)


@transaction.atomic
def _start_automatic_run(collection: Collection) -> None:
    """Do nothing if a run is in progress, or has been published since `collection` was read."""
    collection.lock()
    run = collection.current_run
    is_unchanged = Collection.objects.filter(pk=collection.pk, current_run=run, deleted=False).exists()
    if is_unchanged and not get_run_in_progress(collection):
        overrides = get_repeated_settings(collection, run)
        Job.objects.filter(run=start_run(collection, None, overrides)).update(is_automatic=True, priority=_PRIORITY)
