"""Cancellation of a collection's jobs by its users."""

from django.utils.translation import gettext as _

from corpus.selectors.jobs import RECOMPUTE_JOB
from rubricator.core.exceptions import UserError
from rubricator.jobs import queue
from rubricator.jobs.models import Job


def cancel_collection_job(job: Job) -> None:
    """Cancel `job`, unless it is a recomputation, whose change is already committed."""
    if job.kind == RECOMPUTE_JOB:
        raise UserError(_("This change has already been made. Undo it when its documents are updated."))
    queue.cancel_job(job.pk)
