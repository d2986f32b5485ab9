"""Starts a server on loopback, waits until it serves, and always ends it."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from benchmarks.engine import BenchmarkError
from benchmarks.engine.client import Client

START_TIMEOUT = 1800  # seconds; a first start may download the model


@dataclass(frozen=True)
class Server:
    client: Client
    pid: int
    start_seconds: float


@contextmanager
def serving(command: Sequence[str], environment: Mapping[str, str] = {}) -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    client = Client(f"http://127.0.0.1:{port}")
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen(
            [*command, "--port", str(port)],
            env={**os.environ, **environment},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
        try:
            while not is_ready(client):
                if process.poll() is not None or time.perf_counter() - began > START_TIMEOUT:
                    log.seek(0)
                    tail = log.read()[-2000:].decode(errors="replace")
                    raise BenchmarkError(f"This did not start: {' '.join(command)}\n{tail}")
                time.sleep(0.05)
            yield Server(client, process.pid, time.perf_counter() - began)
        finally:
            process.kill()
            process.wait()


def is_ready(client: Client) -> bool:
    try:
        client.call("/health")
    except BenchmarkError:
        return False
    return True
