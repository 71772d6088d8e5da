"""Periodic callbacks on a background thread."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from django import db

from rubricator.jobs.models import HEARTBEAT_INTERVAL

logger = logging.getLogger(__name__)
_WARNING_INTERVAL = 60  # seconds between warnings during one outage


@contextmanager
def run_periodically(callback: Callable[[], object], interval: timedelta) -> Iterator[None]:
    """Call `callback` at every `interval` until the context exits. Exceptions are logged and do not stop it."""
    stop_event = threading.Event()

    def run_loop() -> None:
        next_warning_at = 0.0
        while not stop_event.wait(interval.total_seconds()):
            try:
                callback()
            except db.Error as error:
                if time.monotonic() > next_warning_at:
                    next_warning_at = time.monotonic() + _WARNING_INTERVAL
                    logger.warning("The database cannot be used: %s", error)
                db.connection.close()
                stop_event.wait((HEARTBEAT_INTERVAL - interval).total_seconds())
            except Exception:
                logger.exception("Periodic callback %r failed", callback)
        db.connection.close()

    thread = threading.Thread(target=run_loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()
