"""Real engine processes for tests."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx

from tests.support.scripted_engine import wait_until

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
VISION_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
ROOT = Path(__file__).parents[2]
_PORTS = range(21_000, 27_000)  # above those of Ray's workers, and below the ephemeral ones


def free_port():
    """A port that stays free while its server starts, or is down between two starts.

    It is none that the system hands out, to a listener on port 0 or to a client. Other test
    processes pass it over, since this one holds the UDP port of the same number until it ends.
    """
    for port in _PORTS:
        with suppress(OSError), ExitStack() as claim:
            claim.enter_context(socket.socket(type=socket.SOCK_DGRAM)).bind(("127.0.0.1", port))
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", port))
            atexit.register(claim.pop_all().close)
            return port
    raise OSError(f"No port from {_PORTS[0]} to {_PORTS[-1]} is free.")


def official_client(url, key="none"):
    """It checks every response against the types that are generated from the specification."""
    import openai  # slow to import, and most users of this module do without

    return openai.OpenAI(
        base_url=f"{url}/v1",
        api_key=key,
        max_retries=0,
        timeout=120,
        _strict_response_validation=True,
    )


class EngineProcess:
    """`with EngineProcess("--kv-tokens", "512") as engine:` is ready to serve at `engine.url`."""

    def __init__(self, *flags, model=SMALL_MODEL, env=None):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._arguments = ["--model", str(model), "--port", str(self.port), *flags]
        self._env = env or {}

    def start(self, wait=True):
        """Start, or start again on the same port."""
        self._log = tempfile.TemporaryFile("a+")  # noqa: SIM115 - closed by stop()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "inference.server", *self._arguments, "--exit-with-stdin"],
            cwd=ROOT,
            env=os.environ | self._env,
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=subprocess.STDOUT,
        )
        if wait:
            try:
                wait_until(self._ready, "the engine to be ready", timeout=600, pause=0.1)
            except BaseException:
                self.stop()
                raise
        return self

    def stop(self):
        self.process.kill()
        self.process.wait()
        self.process.stdin.close()
        self._log.close()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def stats(self):
        return httpx.get(f"{self.url}/stats", timeout=60, trust_env=False, verify=False).json()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def _ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"The engine exited with {self.process.returncode}:\n{self.log()}")
        try:
            return httpx.get(f"{self.url}/health", trust_env=False, verify=False).is_success
        except httpx.TransportError:
            return False
