"""Breakpoints that pause a real process, so that a fault can be injected at an exact point of even a short step.

A paused process writes a marker file with its location, and resumes when the test deletes the file.
"""

import json
import os
import signal
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from tests.support.installation import wait_until

BEFORE_FINAL_TRANSACTION = "before-final-transaction"  # the step has computed its results
BEFORE_COMMIT = "before-commit"  # the step has written all its results
AFTER_CHUNK_WRITE = "after-chunk-write"  # one chunk of a blob has been written
_LOCATIONS = (BEFORE_FINAL_TRANSACTION, BEFORE_COMMIT, AFTER_CHUNK_WRITE)
UNSAFE_FORK = "unsafe-fork"  # name of the file that reports a fork with threads or an open SQLite connection


def install_breakpoints():
    """Patch the process under test. Called by hook/sitecustomize.py."""
    from django.db.models.signals import post_save

    from rubricator.jobs.leases import StepLease

    directory, final_transaction = Path(os.environ["BREAKPOINT_DIRECTORY"]), StepLease.final_transaction

    def pause_at(location, **step_fields):
        if (directory / location).exists():
            fields = {"location": location, "pid": os.getpid(), "parent_pid": os.getppid(), **step_fields}
            temporary_path = directory / uuid4().hex
            temporary_path.write_text(json.dumps(fields))
            marker_path = temporary_path.rename(temporary_path.with_suffix(".paused"))
            while marker_path.exists() and (directory / location).exists():
                time.sleep(0.01)

    @contextmanager
    def wrap_final_transaction(lease):
        step_fields = {"step_id": lease.step.pk, "job_id": lease.step.job_id, "phase": lease.step.phase}
        pause_at(BEFORE_FINAL_TRANSACTION, **step_fields)
        with final_transaction(lease):
            yield
            pause_at(BEFORE_COMMIT, **step_fields)

    def record_unsafe_fork():
        paths = [os.path.realpath(descriptor) for descriptor in Path("/proc/self/fd").glob("*")]
        if threading.active_count() > 1 or any(".sqlite3" in path for path in paths):
            (directory / UNSAFE_FORK).write_text(f"{sys.argv} forked with {threading.enumerate()} and {paths}")

    os.register_at_fork(before=record_unsafe_fork)
    StepLease.final_transaction = wrap_final_transaction
    post_save.connect(lambda **_: pause_at(AFTER_CHUNK_WRITE), sender="corpus.Chunk", weak=False)


@dataclass
class PausedProcess:
    marker_path: Path
    location: str
    pid: int
    parent_pid: int
    step_id: int = 0
    job_id: int = 0
    phase: int = 0

    def resume(self):
        self.marker_path.unlink(missing_ok=True)

    def kill(self, pid=None):
        os.kill(pid or self.pid, signal.SIGKILL)
        if not pid:
            self.resume()


class Breakpoints:
    """The test's controller for the breakpoints of all processes started with `environment`."""

    def __init__(self, directory):
        self._directory, self._returned_markers = directory, set()
        directory.mkdir()
        python_path = os.pathsep.join(map(str, [Path(__file__).parent / "hook", Path(__file__).parents[2]]))
        self.environment = {"BREAKPOINT_DIRECTORY": str(directory), "PYTHONPATH": python_path}

    def enable(self, location):
        (self._directory / location).touch()

    def clear(self):
        for path in [*self._directory.glob("*.paused"), *(self._directory / location for location in _LOCATIONS)]:
            path.unlink(missing_ok=True)

    def assert_forks_were_safe(self):
        assert not (self._directory / UNSAFE_FORK).exists(), (self._directory / UNSAFE_FORK).read_text()

    def wait_for_hit(self, predicate=lambda paused: True, *, stop_when=lambda: False):
        """Return the next paused process that matches `predicate`, resuming others; or None once `stop_when()`."""

        def poll_markers():
            for marker_path in set(self._directory.glob("*.paused")) - self._returned_markers:
                paused = PausedProcess(marker_path, **json.loads(marker_path.read_text()))
                if predicate(paused):
                    self._returned_markers.add(marker_path)
                    return [paused]
                paused.resume()
            return [None] if stop_when() else None

        return wait_until(poll_markers)[0]

    def iter_phases(self, *, until):
        """Yield one process paused at `BEFORE_COMMIT` for each phase of the job."""
        seen_phases = set()

        def is_new_phase(paused):
            return paused.location == BEFORE_COMMIT and paused.phase not in seen_phases

        while paused := self.wait_for_hit(is_new_phase, stop_when=until):
            seen_phases.add(paused.phase)
            yield paused
