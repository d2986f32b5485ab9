"""Rows as lines of JSON that either database can take.

Writing asks the database what it holds and uses no model, so it works at any migration, even one
that this version does not know. Reading uses the models as they were at that migration.
"""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from itertools import islice
from typing import IO, Any

from django.db import connection, models, transaction
from django.db.migrations.recorder import MigrationRecorder

_ROWS_AT_ONCE = 100
# The search tables are SQLite's alone, and its triggers fill them as messages are inserted.
_DERIVED = ("django_migrations", "conversations_search")


@contextmanager
def snapshot() -> Iterator[None]:
    """Every query within sees one moment, and no writer waits for it."""
    if connection.vendor == "postgresql":
        with transaction.atomic():
            execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")
            yield
        return
    execute("BEGIN DEFERRED")  # `atomic` would take the write lock
    try:
        yield
    finally:
        connection.rollback()


def execute(statement: str) -> list[Any]:
    with connection.cursor() as cursor:
        cursor.execute(statement)
        return list(cursor.fetchall()) if cursor.description else []


def migrations() -> list[tuple[str, str]]:
    return sorted(MigrationRecorder(connection).applied_migrations())


def prefixes() -> tuple[str, ...]:
    """How the names of Hearth's tables and functions begin. The database may hold others."""
    return ("django_", *{f"{app}_" for app, _ in migrations()})


def stored() -> list[str]:
    ours, names = prefixes(), connection.introspection.table_names()
    return [name for name in names if name.startswith(ours) and not name.startswith(_DERIVED)]


def select(table: str, columns: str, condition: str = "TRUE") -> list[Any]:
    """No rows, if the table does not exist at this migration."""
    if table not in connection.introspection.table_names():
        return []
    return execute(f"SELECT {columns} FROM {table} WHERE {condition}")  # noqa: S608


def has_people() -> bool:
    return bool(select("accounts_user", "id"))


def write(table: str, output: IO[bytes]) -> int:
    """The columns' names, then a line for each row. Returns how many rows."""
    count = 0
    with connection.chunked_cursor() as cursor:
        cursor.execute(f"SELECT * FROM {connection.ops.quote_name(table)}")  # noqa: S608
        output.write(_line([column[0] for column in cursor.description]))
        while rows := cursor.fetchmany(_ROWS_AT_ONCE):
            output.write(b"".join(map(_line, rows)))
            count += len(rows)
    return count


def read(model: type[models.Model], lines: Iterator[bytes]) -> int:
    """Replace a table's rows with those that `write` gave. Returns how many rows."""
    quote = connection.ops.quote_name
    columns = json.loads(next(lines, b"[]"))
    fields = {field.column: field for field in model._meta.local_concrete_fields}
    if set(columns) != fields.keys():
        raise ValueError("its columns are not those of its migrations")
    decoders = [_decoder(fields[column]) for column in columns]
    table, names = quote(model._meta.db_table), ", ".join(map(quote, columns))
    insert = f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"  # noqa: S608
    count = 0
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table}")  # noqa: S608 (migrations add rows of their own)
        while batch := list(islice(lines, _ROWS_AT_ONCE)):
            cursor.executemany(insert, [_row(line, decoders) for line in batch])
            count += len(batch)
    return count


def _line(values: Iterable[object]) -> bytes:
    return json.dumps(values, default=_encode, ensure_ascii=False).encode() + b"\n"


def _encode(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return base64.b64encode(value).decode()
    if isinstance(value, datetime):
        return (value if value.tzinfo else value.replace(tzinfo=UTC)).isoformat()
    return str(value)


def _row(line: bytes, decoders: list[Callable[[Any], Any]]) -> list[Any]:
    pairs = zip(decoders, json.loads(line), strict=True)
    return [None if value is None else decode(value) for decode, value in pairs]


def _decoder(field: "models.Field[Any, Any]") -> Callable[[Any], Any]:
    if isinstance(field, models.JSONField):
        return str  # both databases give and take its text, which keeps null apart from NULL
    return lambda value: field.get_db_prep_save(field.to_python(value), connection)
