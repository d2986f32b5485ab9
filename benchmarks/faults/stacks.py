"""The two installations, with the real engine, and the ways in which each can be broken.

A fault is a context manager: it does its damage on entry, and undoes it on exit where Hearth
cannot do that itself. Only processes that were started here are ever signalled.
"""

import subprocess
import sys
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

from benchmarks.faults.disk import Disk
from tests.support.app import ROOT, App
from tests.support.engines import free_port
from tests.support.qdrant import Qdrant
from tests.support.services import PostgreSQL, Redis

Fault = Callable[[], AbstractContextManager[None]]


class Stack(ExitStack[bool | None]):
    app: Any  # for commands, and a console
    urls: list[str]

    def __init__(self, disk: Disk, logs: Path) -> None:
        super().__init__()
        self.disk, self.logs = disk, logs

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def faults(self) -> dict[str, Fault]: ...

    @abstractmethod
    def writers(self) -> list[psutil.Process]:
        """Hearth's processes that write to the data folder."""

    @abstractmethod
    def revive(self) -> list[str]:
        """Start what has exited by itself, as systemd or Docker would, and name it."""

    def full_disk(self) -> AbstractContextManager[None]:
        return self.disk.full(self.writers)


class Part:
    """One `hearth` command, which is started again with the same log."""

    def __init__(self, name: str, environment: dict[str, str], logs: Path, *words: str) -> None:
        self.name, self._environment, self._log = name, environment, logs / f"{name}.log"
        self.command = [sys.executable, str(ROOT / "manage.py"), *words]

    def start(self) -> None:
        with self._log.open("a") as log:
            self.process = subprocess.Popen(
                self.command,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def __enter__(self) -> "Part":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(10 if self.name == "up" else 0)  # which waits for its children
        self.kill()


class Embedded(Stack):
    """`hearth up`, which restarts its own children."""

    def start(self) -> None:
        self.app = App(self.logs, data=self.disk.folder / "data", port=free_port()).prepare()
        self.urls = [self.app.url]
        command = ["up", f"--port={self.app.port}"]
        self._up = self.enter_context(Part("up", self.app.environment, self.logs, *command))

    def faults(self) -> dict[str, Fault]:
        children = {kind: partial(self._child_killed, kind) for kind in ("web", "engine")}
        return {**children, "up": partial(_killed, self._up), "disk": self.full_disk}

    def writers(self) -> list[psutil.Process]:
        return [self._child("web")] if self._up.process.poll() is None else []

    def revive(self) -> list[str]:
        return _revive({"up": self._up})

    def _child(self, kind: str) -> Any:
        self.app.process = self._up.process
        return self.app.child(kind)

    @contextmanager
    def _child_killed(self, kind: str) -> Iterator[None]:
        self._child(kind).kill()
        yield


class Services(Stack):
    """What Compose runs, less nginx: people choose a web process at random instead."""

    def start(self) -> None:
        self.parts: dict[str, Any] = {
            "postgresql": self.enter_context(PostgreSQL(within=self.disk.folder)),
            "redis": self.enter_context(Redis()),
            "qdrant": self.enter_context(Qdrant()),
        }
        engine_port, ports = free_port(), [free_port(), free_port()]
        self.urls = [f"http://127.0.0.1:{port}/" for port in ports]
        self.app = App(
            self.logs,
            data=self.disk.folder / "data",
            database_url=self.parts["postgresql"].url,
            redis_url=self.parts["redis"].url,
            qdrant_url=self.parts["qdrant"].url,
            engine_url=f"http://127.0.0.1:{engine_port}",
        )
        self._run("engine", "engine", f"--port={engine_port}")
        self.app.hearth("service", "migrate")
        for number, port in enumerate(ports, 1):
            self._run(f"web{number}", "web", f"--port={port}")
        for name in ("worker", "beat"):
            self._run(name, name)

    def faults(self) -> dict[str, Fault]:
        kills = {name: partial(_killed, part) for name, part in self.parts.items()}
        return {**kills, "disk": self.full_disk}

    def writers(self) -> list[psutil.Process]:
        processes = [self.parts[name].process for name in ("web1", "web2", "worker")]
        return [psutil.Process(process.pid) for process in processes if process.poll() is None]

    def revive(self) -> list[str]:
        return _revive({name: p for name, p in self.parts.items() if hasattr(p, "process")})

    def _run(self, name: str, *words: str) -> None:
        part = Part(name, self.app.environment, self.logs, "service", *words)
        self.parts[name] = self.enter_context(part)


STACKS: dict[str, type[Stack]] = {"embedded": Embedded, "services": Services}


@contextmanager
def _killed(part: Any) -> Iterator[None]:
    part.kill()
    try:
        yield
    finally:
        part.start()


def _revive(parts: dict[str, Any]) -> list[str]:
    exited = [name for name, part in parts.items() if part.process.poll() is not None]
    for name in exited:
        parts[name].start()
    return exited
