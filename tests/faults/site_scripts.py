"""Scripts that run inside a site: `python -m tests.faults.site_scripts FUNCTION ARGUMENT...`."""

import json
import sys

from rubricator import startup


def make_tables():
    """Do nothing: process initialization has applied the migrations."""


def disable_automatic_runs():
    """Otherwise a worker would start a run beside the one that a test injects its faults into."""
    from corpus.models import Collection
    from review.models import ReviewSettings

    ReviewSettings.objects.create(collection=Collection.objects.get(), retrain_automatically=False)


def create_users(assessor_count):
    """Create an admin and `assessor_count` assessors. Return each one's id, token and session cookies."""
    from django.conf import settings
    from django.contrib.auth.models import User
    from django.test import Client

    from corpus.models import Collection, Role
    from corpus.services.members import set_role
    from rubricator.accounts.services import create_token

    users = []
    for index in range(1 + int(assessor_count)):
        user, client = User.objects.create_user(f"person{index}", is_superuser=not index), Client()
        set_role(Collection.objects.get(), user, Role.ASSESSOR if index else Role.ADMIN)
        client.force_login(user, "django.contrib.auth.backends.ModelBackend")
        cookies = {settings.SESSION_COOKIE_NAME: client.session.session_key, settings.CSRF_COOKIE_NAME: "c" * 32}
        users.append({"id": user.pk, "token": create_token(user, "test"), "cookies": cookies})
    return users


def collect_command_outputs(name, path):
    """Return the parsed output of three commands, run in one process to save startup time."""
    from click.testing import CliRunner

    from rubricator.commands import main

    outputs = {}
    for command in (["formulas", name], ["suspects", name], ["classify", name, path]):
        result = CliRunner().invoke(main, [*command, "--format", "jsonl"], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        outputs[command[0]] = [json.loads(line) for line in result.stdout.splitlines()]
    return outputs


def send_wake_ups(message_count):
    """Send duplicates of one wake-up message, as a broker may deliver them."""
    from rubricator.jobs.celery import WAKE_UP_TASK, app

    for _ in range(int(message_count)):
        app.send_task(WAKE_UP_TASK, task_id="the-same-message")


def start_large_job():
    from rubricator.jobs import queue
    from rubricator.jobs.worker import MAX_RSS_KIB

    return queue.start_job("test", [queue.Task("tests.jobs.allocate_memory", {"kibibytes": MAX_RSS_KIB})]).pk


if __name__ == "__main__":
    startup.initialize_process()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
