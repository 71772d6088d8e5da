"""Ranking updates with a real server, real workers and the command."""

import subprocess
import sys
from uuid import uuid4

from tests.operation.helpers import create_http_session, run_python, start_server
from tests.support.installation import wait_until

# A step that occupies the worker's main thread, and competes for the GIL, until the process ends.
BUSY_WORKER = """
import sys
from rubricator import startup
startup.initialize_process()
from rubricator.jobs import worker
from rubricator.jobs.queue import Task, start_job
from rubricator.jobs.registry import register_task

@register_task("rubricator.occupy_worker")
def occupy_worker(lease):
    print("busy", file=sys.__stdout__, flush=True)  # Celery redirects sys.stdout
    while True:
        pass

start_job("test", [Task("rubricator.occupy_worker")])
worker.run_workers(1, supervised=False)
"""


def list_scores(items):
    return [(item["id"], item["score"]) for item in items]


def test_the_api_and_the_command_follow_decisions_with_a_busy_a_killed_or_no_worker(trained_site):
    def fetch_items():
        return session.get(f"{url}/suspects?limit=1000").json()["items"]

    def list_suspects():
        return list_scores(fetch_items())

    def contradict_first_suspect():
        """Return the other documents' scores from before the decision."""
        item, *others = fetch_items()
        topics = {topic: (topic in item["labels"]) == (item["score"] > 0.5) for topic in ("Grain", "Ships", "Money")}
        body = {"document": item["id"], "version": item["version"], "request_key": uuid4().hex, "topics": topics}
        assert session.post(f"{url}/decisions", json=body).status_code == 200
        return list_scores(others)

    site, session = trained_site, create_http_session()
    site.run_command("user", "add", "ada")
    session.headers["Authorization"] = f"Bearer {site.run_command('user', 'token', 'ada').stdout.strip()}"
    url = f"{start_server(site)[1]}/api/v1/collections/1"

    stale_scores = contradict_first_suspect()
    assert list_suspects() == stale_scores
    updated_scores = list_scores(site.read_jsonl("suspects", "News"))
    assert updated_scores != stale_scores
    wait_until(lambda: list_suspects() == updated_scores, timeout=30)

    command = [sys.executable, "-c", BUSY_WORKER]
    with subprocess.Popen(command, env=site.environment, stdout=subprocess.PIPE, text=True) as worker:
        try:
            assert any("busy" in line for line in worker.stdout)
            stale_scores = contradict_first_suspect()
            wait_until(lambda: list_suspects() != stale_scores, timeout=30)
        finally:
            worker.kill()

    run_python(site, "from rubricator.jobs.queue import *; cancel_job(Job.objects.get(kind='test').pk)")
    stale_scores = contradict_first_suspect()
    site.start_command("worker", "--processes", 1)
    wait_until(lambda: list_suspects() != stale_scores, timeout=60)
    assert list_suspects() == list_scores(site.read_jsonl("suspects", "News"))
