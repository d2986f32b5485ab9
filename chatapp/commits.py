"""A commit is on the disk when it returns, except where it says that it need not be."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

_OFF_AND_ON = {
    "sqlite": ("PRAGMA synchronous=NORMAL", "PRAGMA synchronous=FULL"),
    "postgresql": ("SET synchronous_commit TO off", "RESET synchronous_commit"),
}


@contextmanager
def unsynced() -> Iterator[None]:
    """For work that is simply done again if a power cut undoes it, such as taking a lease.

    These commits outlive a killed process, and reach the disk with the next ordinary one. Within
    a transaction this does nothing, since the commit is then the caller's.
    """
    if connection.in_atomic_block:
        yield
        return
    off, on = _OFF_AND_ON[connection.vendor]
    _set(off)
    try:
        yield
    finally:
        _set(on)


def _set(statement: str) -> None:
    """Straight to the driver, since this runs twice for every few words of a reply."""
    connection.ensure_connection()
    with connection.wrap_database_errors:
        connection.connection.execute(statement)
