"""Threads that take work in the order it comes."""

import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any, TypeVar

R = TypeVar("R")


class DaemonPool:
    """Like a pool, but of daemons, so that the process can exit in the middle of a download."""

    def __init__(self, name: str, threads: int) -> None:
        self._tasks: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
        self._starting = threading.Lock()
        self._unstarted = [
            threading.Thread(target=self._serve, name=name, daemon=True) for _ in range(threads)
        ]

    def submit(self, work: Callable[[], R]) -> Future[R]:
        with self._starting:
            while self._unstarted:
                self._unstarted.pop().start()
        result: Future[R] = Future()
        self._tasks.put((work, result))
        return result

    def _serve(self) -> None:
        while True:
            work, result = self._tasks.get()
            if not result.set_running_or_notify_cancel():
                continue
            try:
                result.set_result(work())
            except Exception as error:  # noqa: BLE001 (the future raises it again)
                result.set_exception(error)
