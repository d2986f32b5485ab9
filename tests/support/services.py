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

from tests.support.engines import free_port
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


class PostgreSQL:
    """An empty database at `url`. The flags go to the server, and its folder is made `within`."""

    def __init__(self, *flags, port=None, password=None, within=None):
        found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
        if found[0] is None:
            pytest.skip("PostgreSQL is not installed.")
        self._programs = Path(found[0]).resolve().parent
        self._flags, self._password, self._within = flags, password, within
        self.port = port or free_port()
        login = f"hearth:{password}" if password else "hearth"
        self.url = f"postgresql://{login}@127.0.0.1:{self.port}/postgres"

    def start(self):
        folder = self._folder.name
        options = ["-D", folder, "-h", "127.0.0.1", "-p", str(self.port), "-k", folder, "-F"]
        self.process = subprocess.Popen(
            [self._programs / "postgres", *options, *self._flags],
            stderr=subprocess.DEVNULL,
            **self._quiet,
        )

        def answers():
            with suppress(psycopg.OperationalError), psycopg.connect(self.url):
                return True

        wait_until(answers, "PostgreSQL", pause=0.05)

    def kill(self):
        """As in a crash: nothing is written back, and the next start recovers from the log."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait(DEADLINE)

    def __enter__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="hearth-postgresql-", dir=self._within)
        folder = self._folder.name
        user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL does not run as root
        if user:
            shutil.chown(folder, user)
        self._quiet = {"user": user, "cwd": folder, "stdout": subprocess.DEVNULL}
        options = ["-D", folder, "-U", "hearth", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8"]
        with tempfile.NamedTemporaryFile("w", buffering=1) as secret:
            if self._password:
                secret.write(f"{self._password}\n")
                os.fchmod(secret.fileno(), 0o644)
                options += ["--auth-host=scram-sha-256", f"--pwfile={secret.name}"]
            initdb = [self._programs / "initdb", *options, "--no-sync"]
            subprocess.run(initdb, check=True, **self._quiet)
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.kill()
        self._folder.cleanup()


@contextmanager
def postgresql(*flags, **options):
    """Yields the address of an empty database."""
    with PostgreSQL(*flags, **options) as server:
        yield server.url
