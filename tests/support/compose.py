"""docker-compose.yml without Docker: each container's own command, as a process on loopback.

Commands, environments, health checks and nginx.conf are used as written, but for their paths,
hosts and ports. A path in a volume that the service does not mount is an error.
"""

import json
import os
import re
import shutil
import socketserver
import struct
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from graphlib import TopologicalSorter
from ipaddress import IPv4Address
from pathlib import Path

import psycopg
import pytest
from huggingface_hub.constants import HF_HOME

from bootstrap import ROOT
from bootstrap.checks import COMPOSE
from tests.support.engines import free_port
from tests.support.programs import run
from tests.support.qdrant import Qdrant
from tests.support.scripted_engine import wait_until
from tests.support.services import postgresql

_DOCKERS_NAME_SERVER = "127.0.0.11:53"
_PLACES = re.compile(
    rf"(?P<dns>{re.escape(_DOCKERS_NAME_SERVER)})"
    r"|(?<![\w/.])(?P<path>/hearth/[\w.-]+|/tmp\b)"
    r"|\b(?P<own>0\.0\.0\.0|127\.0\.0\.1)\b"
    r"|\b(?P<peer>postgres|redis|qdrant|engine)(?=:\d)"
    r"|\b(?P<port>5432|6333|6379|8000|8001|8443)\b"
)


def _outside():
    ours = ("HEARTH_", "COMPOSE_", "PYTHONPATH", "DJANGO_")
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)}


def _compose():
    if COMPOSE.exists():
        return [COMPOSE]
    plugin = ["docker", "compose"]
    if shutil.which("docker") and not subprocess.call([*plugin, "version"]):
        return plugin
    pytest.skip("Docker Compose is not installed, and ./run test needs micromamba to fetch it.")


def configure(folder, *overrides, **settings):
    """The services as `docker-compose config` resolves them, in a copy with these settings."""
    files = ["docker-compose.yml", *overrides]
    (folder / "deploy/tls").mkdir(parents=True)
    for name in [*files, "deploy/nginx.conf"]:
        shutil.copy(ROOT / name, folder / name)
    if settings:
        (folder / ".env").write_text("".join(f"{k}={v}\n" for k, v in settings.items()))
    flags = [f"--file={name}" for name in files]
    text = run(*_compose(), *flags, "config", "--format=json", cwd=folder, env=_outside())
    return json.loads(text.replace("$$", "$"))["services"]


class Container:
    def __init__(self, stack, name, address):
        self.stack, self.name, self.address = stack, name, address
        self.service = stack.services[name]
        self.folder = stack.folder / f"{name}-{address}"
        self.folder.mkdir()
        # Other images have users of their own, who must be able to read what `setup` wrote.
        self.user = "nobody" if "image" in self.service and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self.mounts = {"/tmp": self.folder}
        for mount in self.service["volumes"]:
            self.mounts[mount["target"]] = stack.volume(mount)
        for target, source in self.mounts.items():
            if source.is_file():
                self.mounts[target] = self.folder / source.name
                self.mounts[target].write_text(self.here(source.read_text()))
        declared = self.service.get("environment", {}).items()
        self.environment = _outside() | {key: self.here(value) for key, value in declared}
        self.environment["PATH"] = stack.path
        self.process = None

    def here(self, text):
        def translate(found):
            return {
                "dns": lambda _: self.stack.name_server,
                "path": lambda path: str(self.mounts[path]),
                "own": lambda _: self.address,
                "peer": lambda _: "127.0.0.1",
                "port": lambda port: str(self.stack.ports[int(port)]),
            }[found.lastgroup](found.group())

        return _PLACES.sub(translate, text)

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    @property
    def _options(self):
        return {"env": self.environment, "cwd": self.folder, "user": self.user}

    def execute(self, *command):
        return run(*command, **self._options)

    def is_healthy(self):
        assert self.process is None or self.process.poll() is None, self.log
        kind, *words = map(self.here, self.service["healthcheck"]["test"])
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else words
        done = subprocess.run(command, capture_output=True, check=False, **self._options)
        return done.returncode == 0

    def wait_until_healthy(self):
        wait_until(self.is_healthy, f"{self.name} to be healthy", timeout=600, pause=0.5)

    @contextmanager
    def running(self):
        command = [self.here(word) for word in self.service["command"]]
        with (self.folder / "log").open("w") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.process = subprocess.Popen(command, **streams, **self._options)
        try:
            yield
        finally:
            self.process.terminate()
            try:
                self.process.wait(30)
            finally:
                self.process.kill()
                print(f"--- {self.name}\n{self.log}")

    @contextmanager
    def as_postgres(self):
        """What that image's entry point does."""
        password = Path(self.environment["POSTGRES_PASSWORD_FILE"]).read_text()
        flags, port = self.service["command"][1:], self.stack.ports[5432]
        with postgresql(*flags, port=port, password=password) as url:
            with psycopg.connect(url, autocommit=True) as connection:
                connection.execute(f"CREATE DATABASE {self.environment['POSTGRES_USER']}")
            yield

    def as_qdrant(self):
        key = (self.mounts["/hearth/secrets"] / "qdrant_key").read_text()
        return Qdrant(self.stack.ports[6333], key)


class Stack(ExitStack):
    def __init__(self, folder, services, installation):
        super().__init__()
        self.folder, self.services = folder, services
        self.path = f"{installation}/bin:{os.environ['PATH']}:/usr/sbin"
        if not shutil.which("nginx", path=self.path):
            pytest.skip("nginx is not installed.")
        self.ports = {port: free_port() for port in (5432, 6333, 6379, 8000, 8001)}
        (published,) = services["nginx"]["ports"]
        self.ports[published["target"]] = int(published["published"])
        self.containers = {}

    def volume(self, mount):
        if mount["type"] == "bind":
            return Path(mount["source"])
        kept = {"models": HF_HOME, "cache": os.environ["HEARTH_CACHE"]}  # by the other tests too
        path = Path(kept.get(mount["source"], self.folder / "volumes" / mount["source"]))
        path.mkdir(parents=True, exist_ok=True)
        return path

    def up(self):
        self.name_server = self.enter_context(_name_server(self.containers))
        needs = {name: each.get("depends_on", {}) for name, each in self.services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, need in needs[name].items():
                self._await(other, need["condition"])
            replicas = self.services[name].get("deploy", {}).get("replicas", 1)
            self.containers[name] = [
                Container(self, name, f"127.0.0.{number + 1}") for number in range(replicas)
            ]
            for container in self.containers[name]:
                self.enter_context(getattr(container, f"as_{name}", container.running)())
        for name, service in self.services.items():
            if "healthcheck" in service:
                self._await(name, "service_healthy")

    def _await(self, name, condition):
        for container in self.containers[name]:
            if condition == "service_healthy":
                container.wait_until_healthy()
            elif condition == "service_completed_successfully":
                assert container.process.wait(600) == 0, container.log


@contextmanager
def _name_server(containers):
    """Like Docker's, it answers a service's name with the address of each of its containers."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            query, sender = self.request
            name = query[13 : 13 + query[12]].decode()
            addresses = [IPv4Address(each.address) for each in containers.get(name, [])]
            header = query[:2] + struct.pack("!5H", 0x8180, 1, len(addresses), 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 600, 4)  # the name asked for, A, IN
            records = b"".join(record + address.packed for address in addresses)
            sender.sendto(header + query[12:] + records, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
