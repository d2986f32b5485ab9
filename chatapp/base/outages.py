"""What this process cannot reach just now, and which errors are an outage rather than a fault."""

import errno
import logging
import sqlite3
from typing import Literal

from django.db import Error, InterfaceError, OperationalError

from chatapp.base.errors import DatabaseDownError, DiskFullError, RefusalError

logger = logging.getLogger(__name__)

Outage = Literal["database", "disk", "redis", "jobs", "search"]

_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# SQLite calls a quota that is used up a failed write.
_SQLITE_NO_SPACE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE, sqlite3.SQLITE_IOERR_SHMSIZE)
_POSTGRESQL_NO_SPACE = "53100"
_POSTGRESQL_AWAY = ("08", "53300", "57P")  # no connection; too many; shutting down or starting

_current: set[Outage] = set()


def current() -> list[Outage]:
    return sorted(_current)


def report(outage: Outage, cause: object = None) -> None:
    """Say how a part stands: with a cause it is out, and without one it works. Logs each change."""
    if cause is not None and outage not in _current:
        _current.add(outage)
        logger.warning("An outage began (%s). %s", outage, cause, extra={"outage": outage})
    elif cause is None and outage in _current:
        _current.discard(outage)
        logger.warning("An outage ended (%s).", outage, extra={"outage": outage})


def explain(error: BaseException) -> RefusalError | None:
    """What to tell a person, if the error is of a full disk or of a database that is away."""
    if is_of_full_disk(error):
        return DiskFullError("The server's disk is full, so this was not saved. Tell your admin.")
    if _is_of_absent_database(error):
        return DatabaseDownError("Hearth cannot reach its database. Try again in a moment.")
    return None


def is_waited_out(error: BaseException) -> bool:
    """Whether the database is away or full. Replies and jobs then wait, and count no failed try."""
    return isinstance(error, Error) and explain(error) is not None


def is_of_full_disk(error: BaseException) -> bool:
    if isinstance(error, OperationalError):
        return (
            getattr(error.__cause__, "sqlite_errorcode", None) in _SQLITE_NO_SPACE
            or getattr(error.__cause__, "sqlstate", None) == _POSTGRESQL_NO_SPACE
        )
    return isinstance(error, OSError) and error.errno in _NO_SPACE


def _is_of_absent_database(error: BaseException) -> bool:
    if not isinstance(error, OperationalError | InterfaceError):
        return False
    state = getattr(error.__cause__, "sqlstate", "")  # None if the server never answered
    return state is None or state.startswith(_POSTGRESQL_AWAY)
