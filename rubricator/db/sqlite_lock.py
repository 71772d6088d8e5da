"""Fair queueing for SQLite's write lock.

SQLite's busy handler backs off between retries, so a worker that writes chunk after chunk can starve a request for
seconds. Writers therefore queue on a `flock`, and only its holder polls SQLite. The holder releases the `flock` once it
has SQLite's lock, which still provides the mutual exclusion.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any
lazy import fcntl

from django import db

_WRITE_PREFIXES = ("BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE")


def install_write_lock(connection: Any, **_: Any) -> None:
    """Receiver of the `connection_created` signal."""
    if (
        connection.vendor == "sqlite"
        and sys.platform != "win32"
        and _execute_with_write_lock not in connection.execute_wrappers
    ):
        connection.execute_wrappers.insert(0, _execute_with_write_lock)


def _execute_with_write_lock(
    execute: Callable[..., Any], sql: str, parameters: Any, many: bool, context: dict[str, Any]
) -> Any:
    raw_connection, settings = context["connection"].connection, context["connection"].settings_dict
    if many or raw_connection.in_transaction or not sql.startswith(_WRITE_PREFIXES):
        return execute(sql, parameters, many, context)
    timeout = settings["OPTIONS"].get("timeout", 5)
    deadline = time.monotonic() + timeout
    with _lock_directory(Path(settings["NAME"]).parent):
        raw_connection.execute("PRAGMA busy_timeout=1")
        try:
            while True:
                try:
                    return execute(sql, parameters, many, context)
                except db.OperationalError as error:
                    # SQLITE_BUSY_SNAPSHOT is not retried: waiting cannot resolve it.
                    if getattr(error.__cause__, "sqlite_errorname", "") != "SQLITE_BUSY" or time.monotonic() > deadline:
                        raise
        finally:
            raw_connection.execute(f"PRAGMA busy_timeout={timeout * 1000:.0f}")


@contextmanager
def _lock_directory(directory: Path) -> Iterator[None]:
    """Lock the directory itself, which needs no disk space. `filelock` is not used, because it polls."""
    with ExitStack() as stack:
        with suppress(OSError):  # without flock support, writers are not queued
            descriptor = os.open(directory, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
