"""Bulk reads and writes that bypass the ORM's per-value overhead, and batched operations on querysets."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import batched, chain
from typing import Any, cast

from django.db import connection
from django.db.models import Case, Model, Q, QuerySet, StringAgg, TextField, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.functions import Cast
lazy import numpy as np
lazy from django.db.backends.postgresql.base import ServerBindingCursor

BATCH_SIZE = 500  # rows per query


def join_column(column: Any) -> StringAgg:
    """Aggregate a field or expression into one space-separated string, skipping nulls."""
    return StringAgg(Cast(column, TextField()), Value(" "))


def build_id_subquery(ids: Sequence[int]) -> RawSQL:
    """Return a subquery for `__in` lookups that passes any number of `ids` as one parameter."""
    if connection.vendor == "postgresql":
        return RawSQL("SELECT unnest(%s::bigint[])", ["{" + ",".join(map(str, ids)) + "}"])
    return RawSQL("SELECT value FROM json_each(%s)", [json.dumps(list(ids))])


def fetch_integer_columns(queryset: QuerySet, *columns: Any) -> list[np.ndarray]:
    """Return an int64 array for each non-null field or expression. The arrays are aligned, in arbitrary row order."""
    joined = queryset.aggregate(**{f"column_{index}": join_column(column) for index, column in enumerate(columns)})
    return [parse_integers(text or "") for text in joined.values()]


def build_indicator(*conditions: Q, **fields: object) -> Case:
    """Return an expression that is 1 where the conditions are true, and 0 elsewhere."""
    return Case(When(Q(*conditions, **fields), then=1), default=0)


def parse_integers(joined: str) -> np.ndarray:
    return np.fromstring(joined, np.int64, sep=" ")


@contextmanager
def use_server_side_binding() -> Iterator[None]:
    """Bind parameters on the PostgreSQL server. Django's client-side binding inlines bytes as hexadecimal."""
    if connection.vendor != "postgresql":
        yield
        return
    connection.ensure_connection()
    driver = connection.connection
    default_factory, driver.cursor_factory = driver.cursor_factory, ServerBindingCursor
    try:
        yield
    finally:
        driver.cursor_factory = default_factory


def bulk_insert(template: Model, field_names: Sequence[str], rows: Sequence[tuple]) -> Sequence[int]:
    """Insert copies of `template` with `field_names` set from each of `rows`, and return their ascending ids.

    Call it inside a transaction. Values reach the driver unconverted: numbers, booleans, strings or None, with JSON
    already encoded.
    """
    if not rows:
        return []
    meta, quote = template._meta, connection.ops.quote_name
    fields = {field.name: field for field in meta.concrete_fields if not field.primary_key}
    variable_fields = [fields.pop(name) for name in field_names]
    constant_values = tuple(
        field.get_db_prep_save(getattr(template, field.attname), connection) for field in fields.values()
    )
    columns = ", ".join(quote(str(field.column)) for field in (*variable_fields, *fields.values()))
    insert_rows = _copy_rows if connection.vendor == "postgresql" else _insert_rows
    with connection.cursor() as cursor, connection.wrap_database_errors:
        return insert_rows(cursor, quote(meta.db_table), columns, [row + constant_values for row in rows])


def _copy_rows(cursor: Any, table: str, columns: str, rows: list[tuple]) -> Sequence[int]:
    sequence = "(SELECT pg_get_serial_sequence(%s, 'id')::regclass)"
    cursor.execute(f"SELECT array_agg(nextval({sequence})) FROM generate_series(1, %s)", [table, len(rows)])
    ids = sorted(cursor.fetchone()[0])
    with cursor.copy(f"COPY {table} (id, {columns}) FROM STDIN") as copy:
        for pk, row in zip(ids, rows, strict=True):
            copy.write_row((pk, *row))
    return ids


def _insert_rows(cursor: Any, table: str, columns: str, rows: list[tuple]) -> Sequence[int]:
    """SQLite has a single writer, so the new ids are consecutive."""
    column_count, cursor = len(rows[0]), cursor.connection.cursor()  # raw cursor: Django's rewrites each statement
    for batch in batched(rows, cast(int, connection.features.max_query_params) // column_count):
        values = ", ".join([f"({', '.join('?' * column_count)})"] * len(batch))
        cursor.execute(f"INSERT INTO {table} ({columns}) VALUES {values}", list(chain.from_iterable(batch)))
    return range(cursor.lastrowid - len(rows) + 1, cursor.lastrowid + 1)


def delete_in_batches(queryset: QuerySet, open_transaction: Callable[[], AbstractContextManager]) -> None:
    for ids in _iter_id_batches(queryset):
        with open_transaction():
            queryset.model._default_manager.filter(pk__in=ids).only("pk").delete()


def _iter_id_batches(queryset: QuerySet) -> Iterator[tuple[int, ...]]:
    return batched(list(queryset.order_by("pk").values_list("pk", flat=True)), BATCH_SIZE)
