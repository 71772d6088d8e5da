"""Assessors who review at the same time, for `page_speed --assessors`. Import it after `django.setup()`."""

import re
from concurrent.futures import ThreadPoolExecutor
from random import Random
from time import perf_counter, sleep
from uuid import uuid4

import numpy as np
from django import db
from django.contrib.auth.models import User
from django.db.models import F

from corpus.models import Role
from corpus.selectors.log_follower import get_last_action_id
from corpus.services.members import set_role
from review.models import RankingState
from tests.support.routes import RouteWalker

POLL_INTERVAL = 0.05  # seconds


def measure_concurrent_review(collection, create_client, log_path, options):
    """Print the latency of the next document, the duration of an update, and the delay until it is stored."""

    def review_documents(walker):
        rng = Random(walker.user.pk)
        while (start_at := perf_counter() + rng.expovariate(1 / options.pause)) < deadline:
            sleep(max(start_at - perf_counter(), 0))
            walker.submit_decision()
            walker.get("review-counts")  # as the page does
        db.connection.close()

    clients, walkers = [], []
    for _ in range(options.assessors):
        user = User.objects.create_user(uuid4().hex)
        set_role(collection, user, Role.ASSESSOR)
        clients.append(create_client(user))
        walkers.append(RouteWalker(collection, user, clients[-1]))
        walkers[-1].submit_decision()  # the first request of a session, and the first update, load code and arrays
    measure_update_delays(collection, perf_counter())
    log_offset, run_count = log_path.stat().st_size, collection.runs.exclude(published_at=None).count()
    deadline = perf_counter() + options.seconds
    with ThreadPoolExecutor(options.assessors) as executor:
        futures = [executor.submit(review_documents, walker) for walker in walkers]
        delays = measure_update_delays(collection, deadline)
    for future in futures:
        future.result()
    durations = re.findall(rb"was updated in ([\d.]+) s", log_path.read_bytes()[log_offset:])
    print(f"{'ms':38} {'median':>7} {'95%':>7} {'most':>7} {'times':>6}")
    print_percentiles("the next document", [time for client in clients for time in client.times["review-answer"][1:]])
    print_percentiles("an update", [1000 * float(duration) for duration in durations])
    print_percentiles("from a decision to its stored update", delays)
    print(f"Runs in progress meanwhile: {collection.runs.count() - run_count}.")


def measure_update_delays(collection, deadline):
    """Poll until `deadline` has passed and the ranking is current. Return the delay of each sampled action, in ms."""
    states, seen_times, delays = RankingState.objects.filter(run__collection__current_run=F("run")), {}, []
    while True:
        last_action_id = get_last_action_id(collection)
        covered_id = states.filter(run__collection=collection).values_list("last_action", flat=True).first() or 0
        delays += [1000 * (perf_counter() - seen_times.pop(pk)) for pk in list(seen_times) if pk <= covered_id]
        if last_action_id > covered_id:
            seen_times.setdefault(last_action_id, perf_counter())
        elif perf_counter() > deadline:
            return delays
        assert perf_counter() < deadline + 300, f"no update covered action {last_action_id} within 300 s"
        sleep(POLL_INTERVAL)


def print_percentiles(title, values):
    median, high, most = np.percentile(values, [50, 95, 100])
    print(f"{title:38} {median:7.0f} {high:7.0f} {most:7.0f} {len(values):6}")
