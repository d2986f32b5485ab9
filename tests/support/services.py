"""Real Redis and PostgreSQL servers on loopback, each with a folder that goes when it does."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest
import redis

from chatapp.ops.address import free_port
from tests.support.scripted_engine import DEADLINE, wait_until


class Redis:
    def __init__(self):
        if not shutil.which("redis-server"):
            pytest.skip("redis-server is not installed.")
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}/0"

    def start(self):
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL)

        def answers():
            with suppress(redis.ConnectionError), redis.Redis.from_url(self.url) as client:
                return client.ping()

        wait_until(answers, "Redis")
        return self

    def kill(self):
        self._process.kill()
        self._process.wait(DEADLINE)

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


@contextmanager
def postgresql(*flags, port=None, password=None):
    """Yields the address of an empty database. The flags go to the server."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    if found[0] is None:
        pytest.skip("PostgreSQL is not installed.")
    programs = Path(found[0]).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
    port = port or free_port()
    url = f"postgresql://hearth{f':{password}' if password else ''}@127.0.0.1:{port}/postgres"

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with tempfile.TemporaryDirectory(prefix="hearth-postgresql-") as folder:
        if user:
            shutil.chown(folder, user)
        quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        options = ["-D", folder, "-U", "hearth", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8"]
        with tempfile.NamedTemporaryFile("w", buffering=1) as secret:
            if password:
                secret.write(f"{password}\n")
                os.fchmod(secret.fileno(), 0o644)
                options += ["--auth-host=scram-sha-256", f"--pwfile={secret.name}"]
            subprocess.run([programs / "initdb", *options, "--no-sync"], check=True, **quiet)
        options = ["-D", folder, "-h", "127.0.0.1", "-p", str(port), "-k", folder, "-F"]
        server = subprocess.Popen(
            [programs / "postgres", *options, *flags], stderr=subprocess.DEVNULL, **quiet
        )
        try:
            wait_until(answers, "PostgreSQL", pause=0.05)
            yield url
        finally:
            server.send_signal(signal.SIGQUIT)
            server.wait(DEADLINE)
