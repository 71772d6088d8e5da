"""Selection of the backup backend for the configured database."""

from django.db import connection

from rubricator.backup.backends.base import BackupBackend
from rubricator.backup.backends.postgresql import PostgreSQLBackend
from rubricator.backup.backends.sqlite import SQLiteBackend

BACKENDS: dict[str, type[BackupBackend]] = {"postgresql": PostgreSQLBackend, "sqlite": SQLiteBackend}


def get_backend() -> BackupBackend:
    return BACKENDS[connection.vendor]()
