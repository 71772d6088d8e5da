"""A pool of worker subprocesses.

Each is a new interpreter: a fork would inherit the parent's SQLite connections without their file locks.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import AbstractContextManager, suppress

MAX_DEFAULT_WORKERS = 4  # each holds a copy of the collection's index
WORKER_NICENESS = 10  # for the server's workers, so that requests stay fast during a run
_RESTART_DELAY = 3  # seconds after a worker has failed, in case its replacement cannot start either
_POLL_INTERVAL = 0.05  # seconds


def get_default_worker_count() -> int:
    return min(os.process_cpu_count() or 1, MAX_DEFAULT_WORKERS)


class WorkerPool(AbstractContextManager["WorkerPool"]):
    """Worker processes that exit with their parent, even if it is killed."""

    def __init__(self, niceness: int = WORKER_NICENESS) -> None:
        """`niceness` is relative to this process."""
        self._niceness = niceness
        self._processes: list[subprocess.Popen] = []
        self._restart_at = 0.0

    def ensure_workers(self, worker_count: int) -> None:
        """Start workers until `worker_count` are running."""
        self._reap_exited()
        while len(self._processes) < worker_count and time.monotonic() >= self._restart_at:
            self._processes.append(self._start_worker())

    def run_until_signalled(self, worker_count: int) -> None:
        """On SIGTERM or SIGINT, let the workers finish their current steps. A second SIGINT stops waiting for them."""
        received_signals: list[int] = []
        for signal_number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(signal_number, lambda signal_number, _frame: received_signals.append(signal_number))
        while not received_signals:
            self.ensure_workers(worker_count)
            time.sleep(_POLL_INTERVAL)
        for process in self._processes:
            process.terminate()
        while self._processes and signal.SIGINT not in received_signals[1:]:
            time.sleep(_POLL_INTERVAL)
            self._reap_exited()

    def __exit__(self, *_: object) -> None:
        for process in self._processes:
            try:
                process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()

    def _start_worker(self) -> subprocess.Popen:
        command = [sys.executable, "-P", "-m", "rubricator", "worker", "--processes=1", "--supervised"]
        # A new process group, so Ctrl+C does not reach it. Not a new session: Linux ignores niceness across those.
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0)
        if self._niceness and hasattr(os, "setpriority"):
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + self._niceness)
        return process

    def _reap_exited(self) -> None:
        for process in [process for process in self._processes if process.poll() is not None]:
            self._processes.remove(process)
            process.communicate()  # closes its pipe
            # Status 0 is a worker that exits to release memory, and -9 is SIGKILL, as from the out-of-memory killer.
            if process.returncode not in (0, -9):
                self._restart_at = time.monotonic() + _RESTART_DELAY
