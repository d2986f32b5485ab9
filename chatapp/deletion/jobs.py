import threading
from datetime import timedelta

from django.db import OperationalError, connection

from chatapp import commits, outages
from chatapp.deletion import steps
from chatapp.jobs.registry import enqueue, job

_STEPS = 50  # of one run, so that a long erasure is not given up for the restarts that it meets
_erasing = threading.Lock()  # two at once would leave others no pause in which to write


@job("deletion.erase", every=timedelta(hours=1), frees_room=True)
def erase() -> None:
    if not _erasing.acquire(blocking=False):
        enqueue(erase, key="next", delay=timedelta(seconds=2))
        return
    try:
        if connection.vendor == "sqlite":  # or a step's pages are written out again and again
            connection.cursor().execute("PRAGMA cache_size=-32000")
            connection.cursor().execute("PRAGMA temp_store=MEMORY")
        for _ in range(_STEPS):
            with commits.giving_way():
                if not _step():
                    return
        enqueue(erase, key="next")
    finally:
        _erasing.release()


@job("deletion.sweep", every=timedelta(hours=1), frees_room=True)
def sweep() -> None:
    from chatapp.deletion import leftovers  # which imports most of what imports this

    leftovers.sweep()


def _step(rows: int = steps.ROWS) -> bool:
    """A step needs room in the database's log, so on a full disk it is made smaller."""
    try:
        return steps.take(rows)
    except OperationalError as error:
        if rows == 1 or not outages.is_of_full_disk(error):
            raise
    return _step(max(rows // 5, 1))
