"""Commits that need not wait for the disk, as all others do, and commits that can wait."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

_OFF_AND_ON = {
    "sqlite": ("PRAGMA synchronous=NORMAL", "PRAGMA synchronous=FULL"),
    "postgresql": ("SET synchronous_commit TO off", "RESET synchronous_commit"),
}
_LONGEST_PAUSE_SECONDS = 0.11  # a writer that waits for SQLite's lock looks every 0.1 s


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


@contextmanager
def yielding_lock() -> Iterator[None]:
    """Around each of a run of transactions. SQLite has no queue, so others would never get in."""
    start = time.monotonic()
    yield
    time.sleep(min(time.monotonic() - start, _LONGEST_PAUSE_SECONDS))


def _set(statement: str) -> None:
    """Straight to the driver, since this runs twice for every few words of a reply."""
    connection.ensure_connection()
    with connection.wrap_database_errors:
        connection.connection.execute(statement)
