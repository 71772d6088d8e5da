"""Filtered searches, filtered queues and tasks, timed in one process on a copy of a trained data directory.

python -m tests.benchmarks.filter_speed DATA_DIRECTORY [--log 30000]

Every document of the copy gets generated metadata. Each search has a new query, so no result is cached.
"""

import argparse
import json
import os
import re
import shutil
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from datetime import datetime, timedelta
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from time import perf_counter, process_time
from uuid import uuid4

import django
import numpy as np

from tests.support.installation import Installation

DESKS = ["London", "New York", "Москва", "北京", "Paris", "Nairobi", "Tokyo", "São Paulo"]
TARGET_MS = 100
TASK_COUNT = 10


def generate_metadata(rng):
    return {
        "desk": rng.choice(DESKS),
        "author": f"Author {int(rng.paretovariate(0.5)) % 2000}",
        "date": (datetime(2015, 1, 1) + timedelta(seconds=rng.randrange(3 * 10**8))).isoformat(),
        "words": rng.randrange(20, 2000),
        "tags": [f"tag{rng.randrange(300)}" for _ in range(3)],
        "url": f"https://example.org/{rng.getrandbits(64):x}",
    }


def write_metadata(collection):
    from django.db import connection, transaction

    from corpus.models import Content

    rng, content_ids = Random(0), Content.objects.filter(imported__collection=collection).values_list("pk", flat=True)
    rows = [(json.dumps(generate_metadata(rng), ensure_ascii=False), pk) for pk in content_ids]
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.executemany("UPDATE corpus_content SET metadata_json = %s WHERE id = %s", rows)


def build_queries(round_index):
    desk, year = f'desk:"{DESKS[round_index % len(DESKS)]}"', 2015 + round_index % 9
    return {
        "a value": f'author:"Author {round_index + 1}"',
        "a range": f"date:{year}-01..{year}-{round_index % 12 + 1:02} words:>{round_index}",
        "words and fields": f"({desk} or tags:tag{round_index}) and the and not date:<{year}",
    }


class Timer:
    def __init__(self):
        self.times = defaultdict(list)  # by label: (wall-clock, processor) milliseconds

    @contextmanager
    def measure(self, label):
        start_times = np.array([perf_counter(), process_time()])
        yield
        self.times[label].append(1000 * (np.array([perf_counter(), process_time()]) - start_times))

    def print_times(self):
        print(f"{'ms':44} {'first':>7} {'median':>7} {'95%':>7} {'CPU median':>11}")
        for label, (first, *later) in self.times.items():
            (median, cpu_median), (high, _) = np.percentile(later or [first], [50, 95], axis=0)
            marker = "  over" if later and high > TARGET_MS else ""
            print(f"{label:44} {first[0]:7.0f} {median:7.0f} {high:7.0f} {cpu_median:11.0f}{marker}")


def create_tasks(collection, user):
    """The logged answers are divided among the tasks. The first has one topic, the second three, and the rest none."""
    from django.db.models import Count, F

    from corpus.models import Topic
    from formulas.selectors.search import DocumentFilter
    from review.models import ReviewEvent
    from review.models.tasks import ReviewTask, SavedFilter
    from review.services.saved_filters import save_filter
    from review.services.tasks import TaskFields, save_task

    topics, tasks = list(Topic.objects.in_use(collection).annotate(size=Count("labels")).order_by("-size")[:3]), []
    for index in range(TASK_COUNT):
        document_filter = DocumentFilter(build_queries(index)["words and fields"])
        saved_filter = save_filter(SavedFilter(collection=collection), uuid4().hex, document_filter, "")
        fields = TaskFields("", "suspects", saved_filter, {0: topics[:1], 1: topics}.get(index, []), [user], 10**5)
        tasks.append(save_task(ReviewTask(collection=collection), fields, ""))
        answers = ReviewEvent.objects.filter(collection=collection).exclude(action=None)
        answers.alias(remainder=F("pk") % TASK_COUNT).filter(remainder=index).update(task=tasks[-1])
    return tasks


def measure_queue(client, timer, collection, label, query, round_count):
    from django.urls import reverse

    response = client.get(reverse("review", args=[collection.pk], query=query))
    for _ in range(round_count):
        if not (match := re.search(r"review/documents/(\d+)/", response.text)):
            return
        form = {
            name: re.findall(rf'type="hidden" name="{name}" value="(\w+)"', response.text)
            for name in ("version", "request_key", "run", "asked", "check")
        }
        url = reverse("review-answer", args=[collection.pk, match[1]], query=query)
        with timer.measure(f"answer: {label}"):
            response = client.post(url, form | {"do": "apply", "changed": form["asked"][:1]}, HTTP_HX_REQUEST="true")
        assert response.status_code == 200, response.text


def measure_requests(options):
    from django.contrib.auth.models import User
    from django.core.management import call_command
    from django.test import Client
    from django.urls import reverse

    from corpus.models import Collection
    from corpus.selectors.snapshots import get_document_set
    from formulas.selectors.metadata import summarize_fields
    from rubricator.accounts.services import create_token
    from tests.benchmarks.long_log import extend_log

    call_command("migrate", verbosity=0)
    collection, user = Collection.objects.exclude(current_run=None).earliest("pk"), User.objects.create_superuser("_")
    write_metadata(collection)
    extend_log(collection, user, options.log)
    headers = {"Host": "localhost", "Authorization": f"Bearer {create_token(user, 'benchmark')}"}
    client, timer = Client(headers=headers), Timer()
    client.force_login(user, "django.contrib.auth.backends.ModelBackend")
    print(f"{len(get_document_set(collection))} documents")
    with timer.measure("loading the metadata"):
        summarize_fields(collection)

    def measure_get(label, route_name, **query):
        with timer.measure(label):
            assert client.get(reverse(route_name, args=[collection.pk], query=query)).status_code == 200, label

    for round_index in range(options.rounds):
        measure_get("search: a word, for comparison", "documents", q="the")
        for label, query in build_queries(round_index).items():
            measure_get(f"search: {label}", "documents", q=query)
        for route_name in ("api:list_documents", "api:list_suspects"):
            measure_get(
                route_name, route_name, q=f"desk:London words:>{round_index} and not tags:{route_name}", limit=20
            )
        measure_get("Team with no task, for comparison", "review-team")
    tasks, filter_query = create_tasks(collection, user), {"q": "desk:London date:>=2018"}
    for label, query in {
        "no filter, for comparison": {},
        "a filter": filter_query,
        "a filter, Unlabelled": filter_query | {"queue": "unlabelled"},
        "a task": {"task": tasks[2].pk},
        "a task with 1 topic": {"task": tasks[0].pk},
        "a task with 3 topics": {"task": tasks[1].pk},
    }.items():
        measure_queue(client, timer, collection, label, query, options.rounds)
    for _ in range(options.rounds):
        measure_get(f"Team with {TASK_COUNT} tasks", "review-team")
    timer.print_times()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_directory", type=Path, help="its first trained collection is used")
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--log", type=int, default=0, metavar="COUNT", help="first add this many answers in tasks")
    options = parser.parse_args()
    with TemporaryDirectory() as directory, ExitStack() as stack:
        site = Installation(Path(directory), stack)
        shutil.copytree(options.data_directory, site.environment["RUBRICATOR_DATA"])
        os.environ.clear()
        os.environ.update(
            site.environment, DJANGO_SETTINGS_MODULE="rubricator.settings", RUBRICATOR_LOG_LEVEL="warning"
        )
        django.setup()
        measure_requests(options)


if __name__ == "__main__":
    main()
