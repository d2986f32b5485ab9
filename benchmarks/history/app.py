"""A whole Hearth of the benchmark's own, reached only through its REST routes."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import httpx
import psutil

_DEADLINE_SECONDS = 600
_IDLE_SECONDS = 0.3
_IDLE_SHARE = 0.1  # of one core


@dataclass(frozen=True)
class Turn:
    message_id: str
    reply_id: str
    prompt_tokens: int
    cached_tokens: int
    first_token_ms: float | None
    recalled: list[str]


class App:
    def __init__(self, process: psutil.Process, http: httpx.Client) -> None:
        self._process = process
        self.http = http

    def call(self, method: str, path: str, **body: object) -> Any:
        response = self.http.request(method, f"/api/{path}", json=body if method != "GET" else None)
        return response.raise_for_status().json() if response.content else None

    def say(self, conversation: str, content: str, parent: Turn | None, max_tokens: int) -> Turn:
        sent = self.call(
            "POST",
            f"conversations/{conversation}/messages",
            content=content,
            parent_id=parent.reply_id if parent else None,
            temperature=0,
            max_tokens=max_tokens,
        )
        reply: dict[str, Any] = {}

        def has_ended() -> bool:
            reply.update(self.call("GET", f"messages/{sent['reply_id']}"))
            return reply["status"] not in ("queued", "streaming")

        self._wait(has_ended, "a reply", pause=0.25)
        if reply["status"] != "complete":
            sys.exit(f"A reply ended as {reply['status']}: {reply['error']}")
        figures = ("prompt_tokens", "cached_tokens", "first_token_ms", "recalled")
        return Turn(sent["message_id"], reply["id"], *(reply["trace"][name] for name in figures))

    def wait_until_ready(self) -> None:
        def is_ready() -> bool:
            with suppress(httpx.TransportError):
                return self.http.get("/health").is_success
            return False

        self._wait(is_ready, "Hearth to start", pause=0.2)

    def wait_until_idle(self) -> None:
        """Until jobs and warming are done, as they would be while a person types."""

        def is_idle() -> bool:
            before = self._cpu_seconds()
            time.sleep(_IDLE_SECONDS)
            return self._cpu_seconds() - before < _IDLE_SECONDS * _IDLE_SHARE

        self._wait(is_idle, "Hearth to be idle", pause=0)

    def empty_cache(self) -> None:
        """Ends the engine, which the supervisor then starts afresh."""
        (engine,) = [c for c in self._process.children() if "inference.server" in c.cmdline()]
        engine.kill()
        engine.wait(_DEADLINE_SECONDS)
        self.wait_until_ready()

    def _cpu_seconds(self) -> float:
        return sum(sum(child.cpu_times()[:2]) for child in self._process.children())

    def _wait(self, condition: Callable[[], bool], what: str, pause: float) -> None:
        deadline = time.monotonic() + _DEADLINE_SECONDS
        time.sleep(pause)
        while not condition():
            if time.monotonic() > deadline or self._process.status() == psutil.STATUS_ZOMBIE:
                sys.exit(f"Gave up waiting for {what}.")
            time.sleep(pause)


@contextmanager
def running(model: str, context: int) -> Iterator[App]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory(prefix="hearth-history-") as data:
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("HEARTH_") or name == "HEARTH_CACHE"
        }
        own = {"HEARTH_DATA": data, "HEARTH_MODEL": model, "HEARTH_CONTEXT": str(context)}
        hearth, environment = [sys.executable, "-m", "chatapp"], inherited | own
        printed = subprocess.check_output([*hearth, "apikey", "bench", "--admin"], env=environment)
        headers = {"Authorization": f"Bearer {printed.split()[-1].decode()}"}
        up = [*hearth, "up", "--port", str(port)]
        with (
            subprocess.Popen(up, env=environment, stdout=subprocess.DEVNULL) as process,
            httpx.Client(
                base_url=f"http://127.0.0.1:{port}", headers=headers, timeout=60, trust_env=False
            ) as http,
        ):
            try:
                app = App(psutil.Process(process.pid), http)
                app.wait_until_ready()
                yield app
            finally:
                process.terminate()
