"""The SQLite backend. The archive uses SQLite's value encoding, so rows need no conversion."""

import os
import shutil
import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from django.db import connection, transaction
from django.db.models import Field, Model

from rubricator.backup.archive import Row, write_atomically
from rubricator.backup.backends.base import BackupBackend, quote_name
from rubricator.data_directory import list_sidecar_files


class SQLiteBackend(BackupBackend):
    @contextmanager
    def open_snapshot(self) -> Iterator[None]:
        with connection.cursor() as cursor:
            cursor.execute("BEGIN DEFERRED")  # `atomic` would take the write lock
            try:
                yield
            finally:
                connection.connection.rollback()

    def read_rows(self, model: type[Model], fields: list[Field]) -> Generator[Row]:
        # Unary plus removes a column's declared type, which bypasses Django's converters.
        columns = ", ".join(f"+{quote_name(str(field.column))}" for field in fields)
        with connection.wrap_database_errors:
            yield from connection.connection.execute(f"SELECT {columns} FROM {quote_name(model._meta.db_table)}")

    def get_last_id(self, model: type[Model]) -> int | None:
        with connection.cursor() as cursor:
            cursor.execute("SELECT max(seq) FROM sqlite_sequence WHERE name = %s", [model._meta.db_table])
            return cursor.fetchone()[0]

    def is_in_use(self) -> bool:
        connection.close()
        # In WAL mode even an idle connection holds a shared lock, which blocks the probe's exclusive lock.
        with closing(sqlite3.connect(connection.settings_dict["NAME"], timeout=1)) as probe:
            try:
                probe.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; ROLLBACK")
            except sqlite3.DatabaseError as error:
                return error.sqlite_errorname.startswith("SQLITE_BUSY")  # a corrupt file may be replaced
        return False

    def save_raw_copy(self, path: Path) -> str:
        connection.close()
        database_path, copy_path = Path(connection.settings_dict["NAME"]), path.with_suffix(".sqlite3")
        sources, targets = ([file, *list_sidecar_files(file)] for file in (database_path, copy_path))
        for source, target in zip(sources, targets, strict=True):
            if source.exists():
                with write_atomically(target) as temp_path:
                    shutil.copyfile(source, temp_path)
        return str(copy_path)

    @contextmanager
    def replace_database(self) -> Iterator[None]:
        original_settings = connection.settings_dict
        path = Path(original_settings["NAME"])
        connection.close()
        for stale_path in path.parent.glob(f".{path.name}.*"):
            stale_path.unlink()
        with write_atomically(path) as temp_path:
            with suppress(AttributeError, OSError):  # after a restore as root, the server must still own its database
                os.chown(temp_path, path.stat().st_uid, path.stat().st_gid)
            # The temporary database is discarded on failure, so it needs no on-disk journal.
            pragmas = (
                original_settings["OPTIONS"]["init_command"] + "; PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF"
            )
            connection.settings_dict = original_settings | {"NAME": temp_path, "OPTIONS": {"init_command": pragmas}}
            try:
                yield
            finally:
                connection.close()
                connection.settings_dict = original_settings
            for sidecar_path in list_sidecar_files(path):  # or the old WAL would be replayed into the new database
                sidecar_path.unlink(missing_ok=True)

    @contextmanager
    def defer_indexes(self, tables: list[str]) -> Iterator[None]:
        with connection.constraint_checks_disabled(), transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SELECT type, name, tbl_name, sql FROM sqlite_master WHERE type = 'index' AND sql NOTNULL")
            indexes = {name: sql for _, name, table, sql in cursor.fetchall() if table in tables}
            for name in indexes:
                cursor.execute(f"DROP INDEX {quote_name(name)}")
            yield
            for sql in indexes.values():
                cursor.execute(sql)

    def load_rows(self, model: type[Model], fields: list[Field], rows: Iterable[Row], last_id: int | None) -> None:
        table = model._meta.db_table
        columns = ", ".join(quote_name(str(field.column)) for field in fields)
        query = f"INSERT INTO {quote_name(table)} ({columns}) VALUES ({', '.join('?' * len(fields))})"
        with connection.cursor() as cursor, connection.wrap_database_errors:
            connection.connection.executemany(query, rows)  # Django's executemany would keep every row in memory
            if last_id:
                cursor.execute("DELETE FROM sqlite_sequence WHERE name = %s", [table])
                cursor.execute("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table, last_id])
