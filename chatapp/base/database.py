"""Database work from async code.

By default Django and Channels run all of it on one shared thread, where one slow query stalls
every socket. This pool has several threads, and each keeps its connection.
"""

import asyncio
import select
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import Error, connection

from chatapp.base import outages

P = ParamSpec("P")
R = TypeVar("R")

OUTAGE_PAUSE_SECONDS = 0.5

_pool = ThreadPoolExecutor(max_workers=8, thread_name_prefix="database")


async def query(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    def call() -> R:
        try:
            _close_if_hung_up()
            return function(*args, **kwargs)
        except Error:
            connection.close()  # It may be broken, and the next call opens a new one.
            raise

    return await asyncio.get_running_loop().run_in_executor(_pool, call)


async def with_retry(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """A query that waits out an absent database or a full disk. It must be safe to run twice."""
    while True:
        try:
            return await query(function, *args, **kwargs)
        except Error as error:
            if not outages.is_waited_out(error):
                raise
        await asyncio.sleep(OUTAGE_PAUSE_SECONDS)


def _close_if_hung_up() -> None:
    """Or each thread would fail once after PostgreSQL restarts, however much later.

    An idle connection has something to read only if the server has said goodbye.
    """
    if connection.vendor == "postgresql" and connection.connection is not None:
        news = select.poll()
        if not connection.connection.closed:
            news.register(connection.connection, select.POLLIN)
        if connection.connection.closed or news.poll(0):
            connection.close()
