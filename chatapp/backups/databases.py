"""Replacing a whole database, so that it holds either all of the old or all of the new."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from django.apps import apps
from django.db import DatabaseError, OperationalError, connection, transaction
from filelock import FileLock

from chatapp.backups import tables
from chatapp.backups.archive import BackupError
from chatapp.base import disk

_ADVISORY_LOCK = int.from_bytes(b"hearth")

_OTHER_CLIENTS = """
    SELECT 1 FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND pid <> pg_backend_pid()
        AND backend_type = 'client backend'
"""
_FUNCTIONS = """
    SELECT oid::regprocedure::text FROM pg_proc WHERE pronamespace = current_schema()::regnamespace
"""


def prepare_sqlite() -> None:
    """Let a new file shrink when rows are deleted. It can be asked only before the first write."""
    if tables.execute("PRAGMA page_count") == [(0,)]:
        tables.execute("PRAGMA auto_vacuum=INCREMENTAL")


def is_damaged() -> bool:
    if connection.vendor != "sqlite":
        return False
    try:
        return tables.execute("PRAGMA quick_check(1)") != [("ok",)]
    except OperationalError:
        raise  # locked or unreadable, which says nothing of what it holds
    except DatabaseError:
        return True


def has_other_clients() -> bool:
    """On any machine. SQLite's are on this one, and cannot be counted."""
    return connection.vendor == "postgresql" and bool(tables.execute(_OTHER_CLIENTS))


def refuse_if_foreign() -> None:
    """SQLite's file is replaced whole, and on PostgreSQL every table that Django has made."""
    migrated = {app for app, _ in tables.migrations()}
    ours = {app.label for app in apps.get_app_configs()}
    if connection.vendor == "sqlite":
        prefixes = ("django_", *(f"{app}_" for app in ours))
        others = {n for n in connection.introspection.table_names() if not n.startswith(prefixes)}
    else:
        others = migrated - ours
    if others and not {"conversations", "turns"} <= migrated:
        raise BackupError(
            f"The database {connection.settings_dict['NAME']} is another program's (it has "
            f"{min(others)}). Check HEARTH_DATABASE_URL."
        )


def refuse_if_in_use() -> None:
    """A running Hearth, on any machine, keeps connections open."""
    if connection.vendor == "postgresql":
        is_in_use = has_other_clients()
    else:
        try:
            tables.execute("PRAGMA journal_mode=DELETE")  # only a sole connection may leave WAL
            is_in_use = False
        except DatabaseError as error:
            is_in_use = "locked" in str(error)
    if is_in_use:
        raise BackupError("The database is in use. Stop Hearth, then restore.")


def set_aside(suffix: str) -> Path:
    """Keep SQLite's files under another name, and return that of the main one."""
    connection.close()
    name = connection.settings_dict["NAME"]
    for ending in ("", "-wal"):
        if Path(f"{name}{ending}").exists():
            Path(f"{name}.{suffix}{ending}").hardlink_to(f"{name}{ending}")
    disk.sync_name(Path(name))
    return Path(f"{name}.{suffix}")


def replacing(workplace: Path) -> AbstractContextManager[None]:
    """Within, the connection is to an empty database. It is kept only if nothing is raised."""
    is_file = connection.vendor == "sqlite"
    return _in_new_file(workplace / "database") if is_file else _in_transaction()


@contextmanager
def _in_new_file(draft: Path) -> Iterator[None]:
    name = connection.settings_dict["NAME"]
    connection.close()
    connection.settings_dict["NAME"] = draft
    try:
        prepare_sqlite()
        yield
        tables.execute("PRAGMA journal_mode=WAL")
    finally:
        connection.close()
        connection.settings_dict["NAME"] = name
    for ending in ("-wal", "-shm", "-journal"):  # or they would be played onto the new file
        Path(f"{name}{ending}").unlink(missing_ok=True)
    disk.put_in_place(draft, Path(name))


@contextmanager
def _in_transaction() -> Iterator[None]:
    with transaction.atomic():
        ours = tables.prefixes()
        for table in connection.introspection.table_names():
            if table.startswith(ours):
                tables.execute(f"DROP TABLE {connection.ops.quote_name(table)} CASCADE")
        for (function,) in tables.execute(_FUNCTIONS):
            if function.startswith(ours):
                tables.execute(f"DROP FUNCTION {function} CASCADE")
        yield


@contextmanager
def alone() -> Iterator[None]:
    """Either lock is released if its process dies."""
    if connection.vendor == "sqlite":
        with FileLock(f"{connection.settings_dict['NAME']}.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [_ADVISORY_LOCK])
    try:
        yield
    finally:
        connection.close()
