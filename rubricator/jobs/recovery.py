"""Recovery from dead workers and lost messages, run by the server, every worker and waiting commands.

Each worker holds a file lock, which the operating system releases however the process ends. Processes that share its
data directory therefore detect its exit at once, while other machines wait for its leases to expire.
"""

import logging
import socket
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

from django.conf import settings
from django.db import transaction
from django.db.models.functions import Now
from django.utils import translation
from django.utils.translation import gettext as _
from filelock import FileLock

from rubricator.jobs import queue
from rubricator.jobs.leases import StepLease
from rubricator.jobs.models import HEARTBEAT_INTERVAL, HEARTBEAT_TIMEOUT, Step, Worker

logger = logging.getLogger(__name__)

MONITOR_INTERVAL = min(timedelta(seconds=0.25), HEARTBEAT_INTERVAL)
STEP_RETENTION = timedelta(days=1)  # after the job has finished; the job row is not deleted
_DELETE_BATCH_SIZE = 900


def generate_worker_name() -> str:
    return f"{socket.gethostname()[:60]}-{uuid4().hex[:8]}"


@contextmanager
def hold_liveness_lock(worker_name: str) -> Iterator[str]:
    """The lock file is not deleted on exit, so that the next check requeues any step that is still claimed."""
    with ExitStack() as stack:
        with suppress(OSError):  # on a full disk, recovery relies on lease expiry
            stack.enter_context(FileLock(_get_lock_directory() / worker_name))
        yield worker_name


def iter_exited_workers() -> Iterator[str]:
    """Yield the names of exited workers, deleting each lock file after the caller has processed it."""
    for path in _get_lock_directory().glob("*"):
        with suppress(OSError), FileLock(path, blocking=False):  # raises TimeoutError if the lock is held
            yield path.name
            path.unlink()


def _get_lock_directory() -> Path:
    return settings.DATA_DIRECTORY / "workers"


class RecoveryMonitor:
    """Call it every `MONITOR_INTERVAL`. Local exits are checked on each call, and the rest once per heartbeat.

    Expired leases are requeued only after `HEARTBEAT_TIMEOUT` of uninterrupted database access: no lease can be
    renewed during an outage, so an expiry just after one does not imply a dead worker.
    """

    def __init__(self, send_heartbeat: Callable[[], object] = bool) -> None:
        self._send_heartbeat, self._next_full_check_at = send_heartbeat, 0.0
        # Wall-clock time, because the monotonic clock stops while the machine is suspended.
        self._connected_since = self._last_checked_at = time.time()

    def __call__(self) -> None:
        if time.monotonic() >= self._next_full_check_at:
            self._next_full_check_at = time.monotonic() + HEARTBEAT_INTERVAL.total_seconds()
            self._send_heartbeat()
            self._run_full_check()
        elif requeue_orphaned_steps():
            queue.wake_workers()

    def _run_full_check(self) -> None:
        requeue_orphaned_steps()
        for step in Step.objects.expired().select_related("job"):
            with transaction.atomic():  # a long wait for SQLite's write lock also counts as a gap
                if self._check_connection_stable() and Step.objects.expired().filter(pk=step.pk).exists():
                    fail_orphaned_step(step)
        self._check_connection_stable()
        queue.wake_workers()
        delete_old_steps()

    def _check_connection_stable(self) -> bool:
        """Record this check, and return whether checks have run without a gap for `HEARTBEAT_TIMEOUT`."""
        now = time.time()
        if now - self._last_checked_at > HEARTBEAT_TIMEOUT.total_seconds():
            self._connected_since = now
        self._last_checked_at = now
        return now - self._connected_since > HEARTBEAT_TIMEOUT.total_seconds()


def requeue_orphaned_steps() -> bool:
    """Record a failure for each step claimed by an exited local worker. Return whether there was any."""
    has_orphans = False
    for worker_name in iter_exited_workers():
        if Worker.objects.filter(name=worker_name).exists() and Worker.objects.filter(name=worker_name).delete()[0]:
            logger.warning("Worker %s has died", worker_name)
        for step in Step.objects.filter(state=Step.State.CLAIMED, worker=worker_name).select_related("job"):
            fail_orphaned_step(step)
            has_orphans = True
    return has_orphans


def fail_orphaned_step(step: Step) -> None:
    with translation.override(step.job.language):
        reason = _("The worker died or stopped answering. It may have run out of memory.")
        StepLease(step).mark_failed(reason, retry=True)


def delete_old_steps() -> None:
    old_steps = Step.objects.filter(job__closed=True, job__finished_at__lt=Now() - STEP_RETENTION)
    if step_ids := list(old_steps.values_list("pk", flat=True)[:_DELETE_BATCH_SIZE]):
        Step.objects.filter(pk__in=step_ids).delete()
