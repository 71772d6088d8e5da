"""The PostgreSQL backend, which transfers rows with COPY."""

import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import UUID

from django.db import connection, transaction
from django.db.models import Field, Model

from rubricator.backup.archive import Row
from rubricator.backup.backends.base import BackupBackend, quote_name
from rubricator.db.schema import list_applied_migrations, list_available_migrations

# Column type -> (SQL expression that converts a value to the archive's encoding, the result's type).
COLUMN_CASTS = {
    **dict.fromkeys(("smallint", "integer", "bigint"), ("{}::int8", "int8")),
    **dict.fromkeys(("text", "varchar", "jsonb", "date"), ("{}::text", "text")),
    "boolean": ("{}::int4", "int4"),
    "bytea": ("{}", "bytea"),
    "double precision": ("{}", "float8"),
    "inet": ("host({})", "text"),
    "timestamp with time zone": (
        "replace(to_char({} AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US'), '.000000', '')",
        "text",
    ),
    "uuid": ("replace({}::text, '-', '')", "text"),
}


_OTHER_CONNECTIONS_SQL = """
    SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
    AND (application_name = 'rubricator' OR usename = current_user AND backend_type = 'client backend')
"""
# These two return pairs of statements: one that drops the object, and one that recreates it.
_CONSTRAINTS_SQL = """
    SELECT format('ALTER TABLE %%s DROP CONSTRAINT %%I', conrelid::regclass, conname),
        format('ALTER TABLE %%s ADD CONSTRAINT %%I %%s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = ANY(%s::regclass[]) AND contype IN ('f', 'p', 'u') ORDER BY contype
"""
_INDEXES_SQL = """
    SELECT format('DROP INDEX %%s', indexrelid::regclass), pg_get_indexdef(indexrelid)
    FROM pg_index WHERE indrelid = ANY(%s::regclass[])
"""


class PostgreSQLBackend(BackupBackend):
    @contextmanager
    def open_snapshot(self) -> Iterator[None]:
        tables = _list_application_tables()
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = 0")
            if tables:  # blocks only migrations; a table rewritten by one would look empty in this snapshot
                cursor.execute(f"LOCK TABLE {', '.join(tables)} IN ACCESS SHARE MODE")
            yield

    def read_rows(self, model: type[Model], fields: list[Field]) -> Generator[Row]:
        casts = [COLUMN_CASTS[_get_column_type(field)] for field in fields]
        values = ", ".join(
            sql.format(quote_name(str(field.column))) for field, (sql, _) in zip(fields, casts, strict=True)
        )
        query = f"COPY (SELECT {values} FROM {quote_name(model._meta.db_table)}) TO STDOUT (FORMAT BINARY)"
        with connection.cursor() as cursor, connection.wrap_database_errors, cursor.copy(query) as copy:
            copy.set_types([column_type for _, column_type in casts])
            yield from copy.rows()

    def get_last_id(self, model: type[Model]) -> int | None:
        if not model._meta.auto_field:
            return None
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, %s))", _get_sequence_arguments(model)
            )
            return cursor.fetchone()[0]

    def is_in_use(self) -> bool:
        with connection.cursor() as cursor:
            for _ in range(10):  # the connection of a process that has just exited may stay listed briefly
                cursor.execute(_OTHER_CONNECTIONS_SQL)
                if not cursor.fetchone():
                    return False
                time.sleep(0.1)
        return True

    @transaction.atomic
    def save_raw_copy(self, path: Path) -> str:
        name = path.stem.replace("-", "_")
        with connection.cursor() as cursor:
            cursor.execute(f"SET LOCAL statement_timeout = 0; CREATE SCHEMA {quote_name(name)}")
            for table in _list_application_tables():
                cursor.execute(f"CREATE TABLE {quote_name(name)}.{table} AS TABLE {table}")
        return f"the schema {name}"

    @contextmanager
    def replace_database(self) -> Iterator[None]:
        with transaction.atomic(), connection.cursor() as cursor:
            cursor.execute("SET LOCAL statement_timeout = 0")
            # Use LZ4 if available: the default TOAST compression takes most of a restore's time.
            cursor.execute(
                "SELECT set_config(name, 'lz4', true) FROM pg_settings "
                "WHERE name = 'default_toast_compression' AND 'lz4' = ANY(enumvals)"
            )
            if tables := _list_application_tables():
                cursor.execute(f"DROP TABLE {', '.join(tables)}")
            yield

    @contextmanager
    def defer_indexes(self, tables: list[str]) -> Iterator[None]:
        """Also defers constraints, so that each foreign key is validated by a single join."""
        names, create_statements = list(map(quote_name, tables)), []
        with connection.cursor() as cursor:
            for query in (_CONSTRAINTS_SQL, _INDEXES_SQL):
                cursor.execute(query, [names])
                for drop_sql, create_sql in cursor.fetchall():
                    cursor.execute(drop_sql)
                    create_statements.append(create_sql)
            yield
            for name in names:
                cursor.execute(f"ANALYZE {name}")  # or the first queries would be planned for empty tables
            for create_sql in reversed(create_statements):
                cursor.execute(create_sql)

    def load_rows(self, model: type[Model], fields: list[Field], rows: Iterable[Row], last_id: int | None) -> None:
        columns = ", ".join(quote_name(str(field.column)) for field in fields)
        query = f"COPY {quote_name(model._meta.db_table)} ({columns}) FROM STDIN"
        # Text COPY lets the server parse datetimes and JSON, but doubles bytea, so blob chunks use binary COPY.
        column_types = [_get_column_type(field) for field in fields]
        if is_binary := set(column_types) <= {"bigint", "bytea", "uuid"}:
            query += " (FORMAT BINARY)"
            rows = (_decode_uuids(row, column_types) for row in rows)
        with connection.cursor() as cursor:
            with connection.wrap_database_errors, cursor.copy(query) as copy:
                if is_binary:
                    copy.set_types(column_types)
                for row in rows:
                    copy.write_row(row)
            if last_id:
                cursor.execute(
                    "SELECT setval(pg_get_serial_sequence(%s, %s), %s)", [*_get_sequence_arguments(model), last_id]
                )


def _decode_uuids(row: Row, column_types: list[str]) -> Row:
    typed_values = zip(row, column_types, strict=True)
    return [UUID(value) if value and column_type == "uuid" else value for value, column_type in typed_values]


def _get_column_type(field: Field) -> str:
    return str(field.db_type(connection)).partition("(")[0]


def _get_sequence_arguments(model: type[Model]) -> list[str]:
    """The table and column arguments of pg_get_serial_sequence()."""
    return [quote_name(model._meta.db_table), str(model._meta.pk.column)]


def _list_application_tables() -> list[str]:
    """Quoted names of this application's tables, including a newer release's and excluding other programs'."""
    prefixes = ("django_", *{f"{app}_" for app, _ in list_applied_migrations() | list_available_migrations()})
    return [quote_name(name) for name in connection.introspection.table_names() if name.startswith(prefixes)]
