"""Initialization that every process runs before it uses the database."""

import os
import signal
import sys

lazy import django

lazy from rubricator.db.schema import ensure_connection, lock_schema
lazy from rubricator.upgrade import upgrade_database


def initialize_process(*, upgrade: bool = True) -> None:
    """Load Django, connect and, if `upgrade` is set, apply pending migrations."""
    load_django()
    with lock_schema():
        ensure_connection()  # from now on, `restore` sees that the database is in use
        if upgrade:
            upgrade_database()


def load_django() -> None:
    # Parallelism is by process, so the libraries' thread pools would only oversubscribe the CPU.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    os.environ["DJANGO_SETTINGS_MODULE"] = "rubricator.settings"

    django.setup()


def exit_on_sigterm(status: int) -> None:
    """Make SIGTERM raise `SystemExit`, so that the stack unwinds as it does for Ctrl+C."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(status))
