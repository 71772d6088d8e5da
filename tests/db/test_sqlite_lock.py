import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from django import db
from django.contrib.auth.models import User
from django.db import transaction

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(db.connection.vendor != "sqlite", reason="PostgreSQL queues its writers itself."),
]


def create_user(name, has_started):
    def signal_start(execute, *arguments):
        has_started.set()  # the write lock is the outer wrapper, so this writer is now first in the queue
        return execute(*arguments)

    try:
        db.connection.ensure_connection()
        with db.connection.execute_wrapper(signal_start):
            User.objects.create(username=name)
    finally:
        db.connection.close()


def test_a_waiting_writer_precedes_the_previous_lock_holder():
    has_started = threading.Event()
    with ThreadPoolExecutor() as pool:
        with transaction.atomic():
            User.objects.create(username="worker")
            future = pool.submit(create_user, "assessor", has_started)
            assert has_started.wait(60)
        User.objects.create(username="worker again")
        future.result()
    assert list(User.objects.order_by("pk").values_list("username", flat=True))[1] == "assessor"


def test_a_writer_times_out_and_leaves_the_queue(monkeypatch):
    monkeypatch.setitem(db.connection.settings_dict["OPTIONS"], "timeout", 0.05)
    with ThreadPoolExecutor() as pool, transaction.atomic(), pytest.raises(db.OperationalError, match="locked"):
        pool.submit(create_user, "late", threading.Event()).result()
    monkeypatch.undo()
    User.objects.create(username="next")
    assert User.objects.count() == 1
