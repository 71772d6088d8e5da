"""Periodic maintenance, independent of requests: deleting expired rows and resuming interrupted work."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django import db
from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore
from django.utils import timezone
from django.utils.module_loading import import_string

from rubricator.accounts.models import Link
from rubricator.jobs.periodic import run_periodically

logger = logging.getLogger(__name__)


def run_maintenance() -> None:
    SessionStore.clear_expired()
    Link.objects.filter(expires_at__lt=timezone.now()).delete()
    for path in settings.MAINTENANCE_FUNCTIONS:
        import_string(path)()


@contextmanager
def schedule_maintenance() -> Iterator[None]:
    """Run maintenance on entry, since the server may run for less than an hour, and then hourly until exit."""
    try:
        run_maintenance()
    except db.Error as error:
        logger.warning("Maintenance at startup failed: %s", error)
    with run_periodically(run_maintenance, timedelta(hours=1)):
        yield
