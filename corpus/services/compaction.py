"""Removing deleted rows from SQLite's files, where they stay in free space and in the write-ahead log.

Only VACUUM removes all of them: `secure_delete` misses the copies that rebalancing a B-tree leaves in live pages.
"""

import time
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from corpus.models import Action
from rubricator.data_directory import COMPACTION_MARKER

# VACUUM blocks writers, so a database above this size is rewritten only after `IDLE_PERIOD` without an action.
MAX_IMMEDIATE_BYTES = 64 << 20
IDLE_PERIOD = timedelta(minutes=10)
_CHECKPOINT_TIMEOUT_MS = 100  # writers are blocked while a checkpoint waits for readers
_CHECKPOINT_ATTEMPTS = 20


def request_vacuum() -> None:
    """Create the marker file and try to compact. If that is postponed, a later `compact_if_requested` does it."""
    if connection.vendor == "sqlite" and not connection.in_atomic_block:  # VACUUM cannot run in a transaction
        _get_marker_path().touch(mode=0o600)
        compact_if_requested()


def compact_if_requested() -> None:
    marker = _get_marker_path()
    if connection.vendor != "sqlite" or not marker.exists() or _would_block_assessors():
        return
    requested_at = marker.stat().st_mtime_ns
    with connection.cursor() as cursor:
        cursor.execute("VACUUM")
    # If another deletion touched the marker during VACUUM, its request stays pending.
    if _truncate_wal() and marker.exists() and marker.stat().st_mtime_ns == requested_at:
        marker.unlink(missing_ok=True)


def _would_block_assessors() -> bool:
    used_bytes = (_run_pragma("page_count") - _run_pragma("freelist_count")) * _run_pragma("page_size")
    latest_action = Action.objects.order_by("-pk").values("pk")[:1]
    is_active = Action.objects.filter(pk__in=latest_action, at__gt=Now() - IDLE_PERIOD).exists()
    return used_bytes > MAX_IMMEDIATE_BYTES and is_active


def _truncate_wal() -> bool:
    """Return False if a long-running reader, such as a backup, still needs the write-ahead log."""
    original_timeout = _run_pragma("busy_timeout")
    _run_pragma(f"busy_timeout={_CHECKPOINT_TIMEOUT_MS}")
    try:
        for _ in range(_CHECKPOINT_ATTEMPTS):
            is_busy = _run_pragma("wal_checkpoint(TRUNCATE)")
            if not is_busy:
                return True
            time.sleep(2 * _CHECKPOINT_TIMEOUT_MS / 1000)
        return False
    finally:
        _run_pragma(f"busy_timeout={original_timeout}")


def _get_marker_path() -> Path:
    return settings.DATA_DIRECTORY / COMPACTION_MARKER


def _run_pragma(statement: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute(f"PRAGMA {statement}")
        return cursor.fetchall()[0][0]
