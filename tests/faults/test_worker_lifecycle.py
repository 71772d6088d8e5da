"""Starting, replacing and stopping workers, without faults."""

import os
import pty
import signal
from contextlib import suppress

import pytest

from rubricator.jobs.pool import WORKER_NICENESS
from tests.faults.breakpoints import BEFORE_FINAL_TRANSACTION
from tests.faults.sites import COLLECTION_NAME
from tests.support.installation import wait_until


def is_alive(pid):
    with suppress(ProcessLookupError):
        os.kill(pid, 0)
        return True


@pytest.mark.parametrize("is_server_worker", [True, False])
def test_oversized_worker_is_replaced_and_server_workers_have_lower_priority(sqlite_site, is_server_worker):
    site = sqlite_site
    site.start_server(worker_count=1) if is_server_worker else site.start_worker(2)
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    job_id, paused = site.run_script("start_large_job"), site.breakpoints.wait_for_hit()
    assert os.getpriority(os.PRIO_PROCESS, paused.pid) == min(os.nice(0) + WORKER_NICENESS * is_server_worker, 19)
    site.breakpoints.clear()
    assert site.wait_for_job(job_id) == ("done", "")
    wait_until(lambda: not is_alive(paused.pid))
    assert site.wait_for_job(site.run_script("start_large_job")) == ("done", "")


@pytest.mark.parametrize("process_count", [1, 2])
def test_terminated_worker_finishes_its_step_and_claims_no_other(sqlite_site, process_count):
    site = sqlite_site
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    worker = site.start_worker(process_count)
    site.start_command("train", COLLECTION_NAME)
    paused = site.breakpoints.wait_for_hit()
    worker.terminate()
    wait_until(lambda: all(f"Worker {name} is stopping" in site.read_log() for name in worker.names))
    site.breakpoints.clear()
    assert worker.wait(timeout=120) == 0
    assert site.wait_for_job(paused.job_id) == ("done", "")  # by the command, once no worker is alive
    step_workers = site.list_step_values(paused.job_id, "worker")
    assert sum(name.startswith(tuple(worker.names)) for name in step_workers) == 1
    assert set(site.list_step_values(paused.job_id, "attempt")) == {1}


@pytest.mark.skipif(os.process_cpu_count() < 2, reason="With one core, a command forks no workers.")
def test_command_on_terminal_forks_workers_and_sigint_cancels_its_job(sqlite_site):
    site, (master_fd, slave_fd) = sqlite_site, pty.openpty()
    site.breakpoints.enable(BEFORE_FINAL_TRANSACTION)
    site.environment["TERM"] = "xterm"
    # A shell's background jobs ignore the signal, and their children would inherit that.
    command = site.start_command(
        "train", COLLECTION_NAME, stderr=slave_fd, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    os.close(slave_fd)
    os.set_blocking(master_fd, False)
    output = bytearray()

    def read_output():
        with suppress(OSError):
            output.extend(os.read(master_fd, 1 << 16))

    child = site.breakpoints.wait_for_hit(lambda paused: paused.parent_pid == command.pid, stop_when=read_output)
    assert os.getpgid(child.pid) == command.pid  # a spawned worker would have its own process group
    wait_until(lambda: read_output() or b"%" in output)
    os.killpg(command.pid, signal.SIGINT)
    wait_until(lambda: read_output() or command.poll() is not None)
    os.close(master_fd)
    assert command.returncode != 0
    assert b"Traceback" not in output
    assert not is_alive(child.pid)
    assert site.query(f"SELECT state FROM jobs_job WHERE id = {child.job_id}") == [("cancelled",)]
