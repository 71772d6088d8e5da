"""Upgrading the database at startup, with an automatic backup."""

import sys

from django.conf import settings
from django.db import connection

from rubricator.core.exceptions import UserError
from rubricator.data_directory import BACKUP_SUBDIRECTORY, COMPACTION_MARKER
from rubricator.db.schema import (
    MigrationKeys,
    apply_migrations,
    has_user_data,
    list_applied_migrations,
    list_available_migrations,
    reject_unknown_migrations,
)
lazy from rubricator.backup.services import create_backup

MAX_UPGRADE_BACKUPS = 3


def upgrade_database() -> None:
    """Apply the missing migrations, after a backup if the database is SQLite. The caller holds the schema lock."""
    applied_migrations = list_applied_migrations()
    if applied_migrations == list_available_migrations():
        return
    reject_unknown_migrations(applied_migrations, "The database")
    if connection.vendor == "sqlite" and has_user_data():
        _back_up_before_upgrade(applied_migrations)
        # Migrations leave rebuilt tables' rows in free pages, as earlier releases left deleted collections.
        (settings.DATA_DIRECTORY / COMPACTION_MARKER).touch(mode=0o600)
    apply_migrations()


def _back_up_before_upgrade(applied_migrations: MigrationKeys) -> None:
    directory = settings.DATA_DIRECTORY / BACKUP_SUBDIRECTORY
    directory.mkdir(mode=0o700, exist_ok=True)
    # Named by migration count, so that an upgrade that fails repeatedly overwrites only its own backup.
    path = directory / f"before-upgrade-{len(applied_migrations):04}.backup"
    print(f"Upgrading the database, after backing it up to {path}", file=sys.stderr)
    for partial_file in directory.glob(".before-upgrade-*"):
        partial_file.unlink()
    try:
        create_backup(path)
    except UserError as error:
        raise UserError(f"{error} The database was not upgraded.") from None
    earlier_backups = sorted(set(directory.glob("before-upgrade-*.backup")) - {path}, reverse=True)
    for expired_backup in earlier_backups[MAX_UPGRADE_BACKUPS - 1 :]:
        expired_backup.unlink()
