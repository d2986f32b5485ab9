"""A model in a child process, which starts when it is needed and ends when it is not."""

import logging
import queue
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from pathlib import Path
from typing import Any, TypeVar

from multimodal.speech.errors import SpeechModelError

logger = logging.getLogger(__name__)

IDLE_SECONDS = 600
_STUCK_SECONDS = 300

Process = subprocess.Popen[bytes]
_Result = TypeVar("_Result")


class Priority(IntEnum):
    AWAITED = 0  # by a person in the chat
    SOON = 1  # a partial result, or a program's request
    BACKGROUND = 2


@dataclass(order=True)
class _Task:
    priority: Priority
    arrival: int
    work: Callable[[Process], Any] = field(compare=False)
    result: Future[Any] = field(compare=False, default_factory=Future)


class ModelProcess(ABC):
    """Making one costs nothing. It does one short task at a time, the most urgent first.

    The child must exit when its standard input closes, so that it never outlives this process.
    """

    def __init__(self, name: str, idle_seconds: float = IDLE_SECONDS) -> None:
        self.name = name
        self.downloaded: float | None = None
        """The share that has come, while the model downloads."""
        self._idle_seconds = idle_seconds
        self._process: Process | None = None
        self._tasks: queue.PriorityQueue[_Task] = queue.PriorityQueue()
        self._arrivals = count()
        self._starting = threading.Lock()
        self._thread = threading.Thread(target=self._serve, name="speech", daemon=True)

    @property
    def is_loaded(self) -> bool:
        return self._process is not None

    def load(self) -> Future[None]:
        return self._submit(lambda _: None, Priority.AWAITED)

    @abstractmethod
    def _launch(self) -> Process:
        """Fetch the model and start its process."""

    @abstractmethod
    def _greet(self, process: Process) -> None:
        """Wait until the new process works."""

    def _submit(self, work: Callable[[Process], _Result], priority: Priority) -> Future[_Result]:
        """Never blocks. `work` raises EOFError if the process has gone."""
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()
        task = _Task(priority, next(self._arrivals), work)
        self._tasks.put(task)
        return task.result

    def _fetch(self, repository: str, file: str) -> Path:
        """A file from the hub. One that is in the cache is used without a word to the network."""
        import huggingface_hub as hub
        from tqdm import tqdm

        if isinstance(cached := hub.try_to_load_from_cache(repository, file), str):
            return Path(cached)
        owner = self

        class Progress(tqdm):  # type: ignore[type-arg]
            def __init__(self, *_: Any, total: int = 0, initial: int = 0, **__: Any) -> None:
                super().__init__(disable=True, total=total, initial=initial)

            def update(self, n: float | None = 1) -> None:
                self.n += n or 0
                if self.total:  # There may be two bars, of bytes received and written.
                    owner.downloaded = max(owner.downloaded or 0, min(self.n / self.total, 1))

        try:
            return Path(hub.hf_hub_download(repository, file, tqdm_class=Progress))
        except Exception as error:  # the hub, its HTTP client and its downloader each have theirs
            cause = str(error).strip().partition("\n")[0] or type(error).__name__
            raise SpeechModelError(
                f"The speech model {self.name} is not on this machine and cannot be downloaded: "
                f"{cause}"
            ) from error
        finally:
            self.downloaded = None

    def _serve(self) -> None:
        while True:
            try:
                task = self._tasks.get(timeout=self._idle_seconds)
            except queue.Empty:
                self._unload()
                continue
            if task.result.set_running_or_notify_cancel():
                try:
                    task.result.set_result(self._run(task.work))
                except Exception as error:  # noqa: BLE001 (the future raises it again)
                    logger.warning("%s", error)
                    task.result.set_exception(error)
            del task  # or the last thing said would stay in memory

    def _run(self, work: Callable[[Process], _Result]) -> _Result:
        if self._process is not None and self._process.returncode is None:
            try:
                return self._watched(self._process, work)
            except (
                SpeechModelError
            ) as error:  # It may have died while idle, so a new one gets a try.
                logger.warning("%s", error)
        self._unload()
        process = self._launch()
        self._watched(process, self._greet)
        self._process = process
        return self._watched(process, work)

    def _watched(self, process: Process, work: Callable[[Process], _Result]) -> _Result:
        watchdog = threading.Timer(_STUCK_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            return work(process)
        except Exception as error:
            _end(process)
            if isinstance(error, EOFError | BrokenPipeError):
                raise SpeechModelError(
                    f"The speech model {self.name} stopped, as happens when memory runs out. "
                    "Try again."
                ) from error
            raise
        finally:
            watchdog.cancel()

    def _unload(self) -> None:
        if self._process is not None:
            _end(self._process)
            self._process = None


def _end(process: Process) -> None:
    with suppress(BrokenPipeError), process:  # which closes its pipes and waits for it
        process.kill()
