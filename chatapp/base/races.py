"""Transactions that run again when another one gets in their way.

PostgreSQL runs transactions side by side, so one can be ended to break a deadlock, or find at its
commit that a row has just been made or deleted. A second run sees what the other did, and succeeds
or refuses as usual. SQLite runs them one at a time, so only what was read beforehand can be stale.
"""

import logging
from collections.abc import Callable
from functools import wraps
from sqlite3 import SQLITE_CONSTRAINT_FOREIGNKEY
from typing import ParamSpec, TypeVar

from django.db import connection, transaction

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")

_TRIES = 4
_LOST = ("40P01", "23503", "23505")  # a deadlock; a foreign key; a unique key


def is_lost(error: BaseException) -> bool:
    """Whether another transaction may be the cause. If it is not, the error comes every time."""
    return (
        getattr(error.__cause__, "sqlstate", None) in _LOST
        or getattr(error.__cause__, "sqlite_errorcode", None) == SQLITE_CONSTRAINT_FOREIGNKEY
    )


def retried(function: Callable[P, R]) -> Callable[P, R]:
    """`transaction.atomic`, for a function that itself reads all that it depends on.

    Within another transaction it runs once, since only the outermost can start afresh.
    """

    @wraps(function)
    def run(*args: P.args, **kwargs: P.kwargs) -> R:
        tries_left = 1 if connection.in_atomic_block else _TRIES

        def committed() -> None:  # A later callback's error must not repeat the work.
            nonlocal tries_left
            tries_left = 0

        while True:
            tries_left -= 1
            try:
                with transaction.atomic():
                    transaction.on_commit(committed)
                    return function(*args, **kwargs)
            except Exception as error:
                if not (tries_left and is_lost(error)):
                    raise
                logger.info("%s lost a race, and runs again.", function.__qualname__)

    return run
