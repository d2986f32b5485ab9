"""A real `hearth cluster`: Ray on loopback, and replicas of the small model."""

import os
import re
import secrets
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.engines import ROOT, SMALL_MODEL, free_port
from tests.support.scripted_engine import wait_until

KEY, ADMIN_KEY = "engine-key", "admin-key"
PATIENCE = 280  # a start or an update is a dozen Python processes, on cores that other tests use


class ClusterProcess:
    def __init__(self, *flags, model=SMALL_MODEL):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._command = [sys.executable, ROOT / "manage.py", "cluster", f"--model={model}"]
        self._command += [f"--port={self.port}", *flags]
        self._token = secrets.token_hex(32)
        self._environment = os.environ | {
            "HEARTH_ENGINE_KEY": KEY,
            "HEARTH_ENGINE_ADMIN_KEY": ADMIN_KEY,
            "RAY_AUTH_TOKEN": self._token,
        }
        self.http = httpx.Client(
            base_url=self.url,
            headers={"authorization": f"Bearer {KEY}"},
            timeout=PATIENCE,
            trust_env=False,
        )

    def __enter__(self):
        self._log = tempfile.TemporaryFile("a+")
        self.process = subprocess.Popen(
            self._command, env=self._environment, stdout=self._log, stderr=subprocess.STDOUT
        )
        try:
            wait_until(self._serves, "the cluster to serve", PATIENCE, pause=0.2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        left = self.processes()
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(60)
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()
        self.http.close()
        self._log.close()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    @property
    def address(self):
        return re.search(r"Ray runs at (\S+),", self.log())[1]

    @property
    def ray_logs(self):
        return Path(re.search(r"its logs in (\S+)", self.log())[1])

    def processes(self):
        """The command and all that descends from it."""
        with suppress(psutil.NoSuchProcess):
            top = psutil.Process(self.process.pid)
            return [top, *top.children(recursive=True)]
        return []

    def replicas(self):
        """Those that take requests, by their ids."""
        answer = self.http.get("/stats").json()
        return {replica["id"]: replica for replica in answer.get("replicas", ())}

    def wait_for(self, condition, what):
        """Returns the replicas, once they meet the condition."""
        return wait_until(lambda: condition(now := self.replicas()) and now, what, PATIENCE, 0.3)

    def deploy_again(self, *flags, **variables):
        """Starts the command once more, as on a cluster that somebody else keeps."""
        return subprocess.Popen(
            [*self._command, f"--address={self.address}", *flags],
            env=self._environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def _serves(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"It exited with {self.process.returncode}:\n{self.log()}")
        return "The cluster serves" in self.log()
