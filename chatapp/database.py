"""Database work from async code.

By default Django and Channels run all of it on one shared thread, where one slow query stalls
every socket. This pool has several threads, and each keeps its connection.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import ParamSpec, TypeVar

from django.db import Error, connection

P = ParamSpec("P")
R = TypeVar("R")

_pool = ThreadPoolExecutor(max_workers=8, thread_name_prefix="database")


async def query(function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    def call() -> R:
        try:
            return function(*args, **kwargs)
        except Error:
            connection.close()  # It may be broken, and the next call opens a new one.
            raise

    return await asyncio.get_running_loop().run_in_executor(_pool, call)
