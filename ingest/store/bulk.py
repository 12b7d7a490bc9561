"""Reading and writing many rows at once, alike on SQLite and Postgres."""

import json
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from operator import attrgetter
from typing import Any, TypeVar

from django.db import connections, models
from django.db.models.expressions import RawSQL

from ingest.models import Repository

T = TypeVar("T")

# A writer that waits for SQLite looks again this often.
_SQLITE_RETRY_SECONDS = 0.1
_MANY_ROWS, _LONG_BYTES = 5, 2**15


def batches(items: Iterable[T], size: int = 900) -> Iterator[list[T]]:
    """The default suits an `IN` list: some builds of SQLite allow only 999 parameters."""
    listed = list(items)
    return (listed[start : start + size] for start in range(0, len(listed), size))


def among(numbers: Iterable[int]) -> RawSQL:
    """For `__in`: any number of integers as one parameter. Its column is `value`."""
    listed = json.dumps(list(map(int, numbers)))
    if connections["default"].vendor == "sqlite":
        return RawSQL("SELECT value FROM json_each(%s)", [listed])
    return RawSQL("SELECT unnest(%s::bigint[]) AS value", [f"{{{listed[1:-1]}}}"])


def binary_rows(rows: "models.QuerySet[Any, Any]") -> list[tuple[Any, ...]]:
    """Runs a `values_list` in Postgres's binary format, three times as fast for long bytes.

    Django's field converters are skipped, so select only numbers, texts and bytes.
    """
    connection: Any = connections["default"]
    if connection.vendor != "postgresql":
        return list(rows)
    sql, parameters = rows.query.sql_with_params()
    # Django's own cursor has no binary format, but opening it checks the connection.
    with connection.cursor(), connection.wrap_database_errors:
        return list(connection.Database.Cursor(connection.connection).execute(sql, parameters, binary=True))


def lock(repository: Repository) -> None:
    """Makes this transaction the repository's only writer of facts. On SQLite it already is."""
    if connections["default"].features.has_select_for_update:
        list(Repository.objects.filter(pk=repository.pk).select_for_update(no_key=True).values_list("pk").order_by())


@contextmanager
def making_way() -> Iterator[None]:
    """Around each of many writes in a row. SQLite keeps no line of writers, so without a pause no other gets a turn."""
    began = time.monotonic()
    yield
    if connections["default"].vendor == "sqlite":
        time.sleep(min(time.monotonic() - began, _SQLITE_RETRY_SECONDS))


def upsert(rows: Sequence[models.Model], key: Sequence[str], update: Sequence[str] = ()) -> None:
    """Inserts rows; where `key` is taken, sets only `update`. Several times quicker than `bulk_create`."""
    if not rows:
        return
    connection, meta = connections["default"], rows[0]._meta
    quote = connection.ops.quote_name
    fields = [field for field in meta.concrete_fields if not field.primary_key]
    table, names = quote(meta.db_table), ", ".join(quote(str(field.column)) for field in fields)
    changes = ", ".join(f"{quote(name)} = excluded.{quote(name)}" for name in update)
    conflict = f"ON CONFLICT ({', '.join(map(quote, key))}) DO " + (f"UPDATE SET {changes}" if changes else "NOTHING")
    with connection.cursor() as cursor:
        if connection.vendor == "postgresql" and _are_many_and_short(rows, fields):
            # Postgres would parse and plan a statement for each row. One statement may update a row only once.
            rows = list({attrgetter(*key)(row): row for row in rows}.values()) if update else rows
            records = [{field.column: getattr(row, field.attname) for field in fields} for row in rows]
            source = f"SELECT {names} FROM json_populate_recordset(NULL::{table}, %s)"
            cursor.execute(f"INSERT INTO {table} ({names}) {source} {conflict}", [json.dumps(records, default=_text)])
        else:
            source = f"VALUES ({', '.join(['%s'] * len(fields))})"
            values = list(zip(*(_column(rows, field) for field in fields), strict=True))
            cursor.executemany(f"INSERT INTO {table} ({names}) {source} {conflict}", values)


def _are_many_and_short(rows: Sequence[models.Model], fields: "list[models.Field[Any, Any]]") -> bool:
    """Long ones gain nothing from sharing a statement, which would hold them all in memory several times."""
    binary = [field.attname for field in fields if isinstance(field, models.BinaryField)]
    size = sum(len(getattr(row, name) or b"") for name in binary for row in rows)
    return len(rows) >= _MANY_ROWS and size < _LONG_BYTES * len(rows)


def _column(rows: Sequence[models.Model], field: "models.Field[Any, Any]") -> list[Any]:
    values, connection = [getattr(row, field.attname) for row in rows], connections["default"]
    is_adapted = isinstance(field, models.JSONField | models.DateField)
    return [field.get_db_prep_save(value, connection) for value in values] if is_adapted else values


def _text(value: bytes | memoryview | date) -> str:
    """As Postgres reads what JSON has no type for."""
    return value.isoformat() if isinstance(value, date) else f"\\x{value.hex()}"
