"""Failure isolation for optional methods: the error is recorded, the method's steps are skipped, the run continues."""

import logging
from collections.abc import Callable

from django import db
from django.utils.translation import gettext as _

from classify.models import Failure
from rubricator.core.exceptions import UserError
from rubricator.jobs.leases import MAX_STEP_FAILURES, LeaseLostError, StepLease

logger = logging.getLogger(__name__)


def run_optional_step(lease: StepLease, run_id: int, method_name: str, execute_step: Callable[[], None]) -> None:
    """Call `execute_step` unless the method has already failed in this run, and record its error if it raises."""
    if Failure.objects.filter(run=run_id, method=method_name).exists():
        return
    if cause := capture_step_error(lease, execute_step):
        with lease.final_transaction():
            Failure.objects.get_or_create(run_id=run_id, method=method_name, defaults={"cause": cause})


def capture_step_error(lease: StepLease, execute_step: Callable[[], None]) -> str:
    """Call `execute_step`, and return the message of its error or "". Lease and database errors propagate."""
    try:
        if lease.step.failures >= MAX_STEP_FAILURES - 1:  # one more failure of this step would fail the whole job
            raise UserError(_("Its worker stopped twice at the same step. It may have run out of memory."))
        execute_step()
    except LeaseLostError, db.Error:
        raise
    except UserError as error:
        return str(error)
    except Exception as error:
        logger.exception("%s failed", lease)
        return f"{type(error).__name__}: {error}"
    return ""
