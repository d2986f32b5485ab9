"""Long runs of writes that leave room for everyone else's."""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, Self

from django.db import connection, transaction

# SQLite has one writer and no queue: a waiter tries again after pauses that, in its first
# tenth of a second, stay at or under 25 ms. So hold the lock briefly, and free it for that long.
_HOLD_SECONDS = 0.06
_REST_SECONDS = 0.03


class Batches:
    """A series of short transactions. `before_commit` runs inside each."""

    def __init__(self, before_commit: Callable[[], None]) -> None:
        self._before_commit = before_commit
        self._transaction = ExitStack()
        self._began: float | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *raised: Any) -> None:
        if kind is None:
            self.commit()
        else:
            self._transaction.__exit__(kind, *raised)

    def step(self) -> None:
        """Call before each group of writes that belong together."""
        if self._began is not None and time.monotonic() - self._began > _HOLD_SECONDS:
            self.commit()
            if connection.vendor == "sqlite":
                time.sleep(_REST_SECONDS)
        if self._began is None:
            self._transaction.enter_context(transaction.atomic())
            self._began = time.monotonic()

    def commit(self) -> None:
        with self._transaction:
            if self._began is not None:
                self._began = None
                self._before_commit()
