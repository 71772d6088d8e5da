"""Retraining a collection whose index has been rebuilt with another analyzer."""

from contextlib import suppress

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q

from classify import phases
from corpus.models import Collection
from review.selectors.runs import get_run_in_progress
from review.selectors.settings import get_repeated_settings
from review.services.training import start_run
from rubricator.core.exceptions import UserError
from rubricator.jobs.models import Job, Step
from rubricator.jobs.queue import cancel_job

_AWAITS_SNAPSHOT = Q(job__steps__phase=phases.SNAPSHOT, job__steps__state=Step.State.WAITING)


@transaction.atomic
def start_run_on_new_index(collection: Collection, user: User | None) -> None:
    """Start a run, unless the collection is untrained or one of its runs has read or will read the new index."""
    collection.lock()
    collection.refresh_from_db()
    previous_run = get_run_in_progress(collection) or collection.current_run
    runs = collection.runs.filter(job__kind="train", job__state__in=[Job.State.RUNNING, Job.State.DONE])
    if not previous_run or runs.filter(_AWAITS_SNAPSHOT | Q(documents_version=collection.documents_version)).exists():
        return
    with suppress(UserError):  # nothing is left to train on, so the previous run stays in use
        run = start_run(collection, user, get_repeated_settings(collection, previous_run))
        Job.objects.filter(run=run).update(is_automatic=user is None)


@transaction.atomic
def discard_unstarted_automatic_runs(collection: Collection) -> None:
    """Delete the automatic runs that have not taken their snapshot, before starting a run that supersedes them."""
    runs = collection.runs.filter(_AWAITS_SNAPSHOT, job__is_automatic=True, job__state=Job.State.RUNNING)
    for run in runs:
        assert run.job_id
        cancel_job(run.job_id)
        run.delete()
