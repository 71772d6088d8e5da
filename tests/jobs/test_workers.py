"""Real Celery workers, in subprocesses."""

import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import urlopen

import pytest

from tests.operation.helpers import run_python
from tests.support.factories import DEMO_DIRECTORY, query_job_tables
from tests.support.installation import wait_until


@pytest.mark.parametrize("process_count", [1, 2])
def test_a_command_runs_no_steps_while_a_worker_is_alive(site, process_count):
    site.start_command("worker", "--processes", process_count)
    wait_until(lambda: query_job_tables(site, "Worker.count_live_slots()") == str(process_count))
    site.run_command("import", "news", DEMO_DIRECTORY / "english.jsonl")
    site.run_command("train", "news")
    assert query_job_tables(site, "Step.objects.filter(worker__startswith=INLINE_WORKER_PREFIX).count()") == "0"
    assert len(site.read_jsonl("formulas", "news")) == 6


def test_the_server_loads_demos_listens_on_loopback_and_its_workers_exit_with_it(site):
    server, link = site.start_server("--demo", "--workers", "1")
    assert urlsplit(link).hostname == "127.0.0.1"
    with urlopen(link) as page:
        assert b"Create the site administrator" in page.read()
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.2", urlsplit(link).port), timeout=5)
    wait_until(lambda: query_job_tables(site, "Job.objects.filter(kind='train', state='done').count()") == "2")
    os.kill(server.pid, 9)
    wait_until(lambda: query_job_tables(site, "Worker.objects.count()") == "0")


@pytest.mark.skipif(bool(os.environ.get("TEST_DATABASE_URL")), reason="needs SQLite")
def test_every_worker_process_locks_the_database_itself_and_ignores_celery_variables(site):
    def list_lock_holders():
        inode = (site.directory / "data" / "rubricator.sqlite3").stat().st_ino
        locks = Path("/proc/locks").read_text()
        return set(map(int, re.findall(rf"POSIX +ADVISORY +READ +(\d+) \w+:\w+:{inode} ", locks)))

    def wait_for_children(excluded_pid=None):
        def find_children():
            pids = set(map(int, Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().split()))
            return len(pids) == 2 and excluded_pid not in pids and pids <= list_lock_holders() and pids

        return wait_until(find_children)

    site.environment |= {
        "CELERY_BROKER_URL": "memory://",
        "CELERY_BROKER_READ_URL": "unknown://",
        "CELERY_RESULT_BACKEND": "unknown://",
        "CELERY_CONFIG_MODULE": "absent_module",
        "CELERY_LOADER": "absent_module:Loader",
    }
    parent = site.start_command("worker", "--processes", 2)
    killed_pid = min(wait_for_children())
    os.kill(killed_pid, signal.SIGKILL)
    wait_for_children(excluded_pid=killed_pid)
    wait_until(lambda: query_job_tables(site, "Worker.count_live_slots()") == "2")
    site.run_command("import", "news", DEMO_DIRECTORY / "english.jsonl")
    assert query_job_tables(site, "Step.objects.filter(worker__startswith=INLINE_WORKER_PREFIX).count()") == "0"


def test_forking_is_unsafe_with_an_open_descriptor_or_a_second_thread(site):
    code = """
import threading
from rubricator.jobs.inline_worker import is_fork_safe
connection.close()
print(is_fork_safe())
if connection.vendor == "sqlite":
    cursor = connection.cursor().execute("SELECT name FROM sqlite_master UNION ALL VALUES (1), (2)")
    connection.close()
    assert not is_fork_safe()
    del cursor
    assert is_fork_safe()
threading.Thread(target=threading.Event().wait, daemon=True).start()
print(is_fork_safe())
"""
    assert run_python(site, code).split() == ["True", "False"]
