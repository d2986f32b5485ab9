"""`hearth up`: start the engine, the web process and any worker, and keep them running."""

import http.client
import json
import os
import secrets
import signal
import socket
import time
from urllib.parse import urlsplit

from chatapp.config import Config
from chatapp.ops import address, hardware, startup
from chatapp.ops.children import Child

_TICK_SECONDS = 0.2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def up(config: Config, host: str, port: int) -> None:
    """Returns after Ctrl-C or SIGTERM, once every child has gone."""
    # The supervisor owns the port, so that requests wait rather than fail while the web restarts.
    listener = address.listen(host, port)
    children: list[Child] = []
    environment = dict(os.environ, HEARTH_DATA=str(config.data))
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        if config.engine_url is None:
            children.append(_start_engine(config, environment))  # first: it takes the longest
        welcome = _prepare_database(config, listener)
        children += _start_app(config, environment, listener)
        print(f"\n{welcome}", flush=True)  # the engine may be drawing a download's bar
        _supervise(children, config, listener)
    except KeyboardInterrupt:
        return
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for child in children:
            child.ask_to_exit()
        for child in children:
            child.wait()
        listener.close()


def engine_flags(config: Config) -> list[str]:
    choice = (
        hardware.ModelChoice(config.model)
        if config.model
        else hardware.default_model(hardware.detect())
    )
    options = {
        "model": choice.model,
        "fallback-model": choice.fallback,
        "threads": config.threads,
        "quantization": config.quantization,
        "tensor-parallel": config.tensor_parallel,
        "pipeline-parallel": config.pipeline_parallel,
    }
    return [f"--{name}={value}" for name, value in options.items() if value is not None]


def _start_engine(config: Config, environment: dict[str, str]) -> Child:
    """Also puts its address in `environment`, with a key against the machine's other users."""
    port = address.free_port()
    flags = [*engine_flags(config), f"--port={port}"]
    environment["HEARTH_ENGINE_KEY"] = secrets.token_urlsafe(32)
    environment["HEARTH_ENGINE_ADMIN_KEY"] = secrets.token_urlsafe(32)
    child = Child("engine", ["inference.server", *flags, "--exit-with-stdin"], environment)
    environment["HEARTH_ENGINE_URL"] = f"http://{address.DEFAULT_HOST}:{port}"
    return child


def _prepare_database(config: Config, listener: socket.socket) -> str:
    """Migrate, and return what to tell the person at the terminal."""
    startup.start_django()
    from django.db import connection

    from chatapp.accounts import links, people
    from chatapp.ops import schema
    from chatapp.ops.models import Site

    schema.migrate()
    local, network = address.local_origin(listener), address.network_origins(listener)
    Site.change(origin=[*network, local][0])
    lines = [f"Hearth is starting at {config.origin or local}{config.base_path}/"]
    if not config.origin:
        lines += [f"  and on your network at {origin}{config.base_path}/" for origin in network]
    if people.needs_setup():
        link = links.create(None, local)
        lines += ["Create the first admin at this one-time link:", f"  {link}"]
        if network and not config.origin:
            lines.append(f"  or, from another machine, {link.replace(local, network[0])}")
    connection.close()
    return "\n".join(lines)


def _start_app(config: Config, environment: dict[str, str], listener: socket.socket) -> list[Child]:
    descriptor = listener.fileno()
    web = ["chatapp.ops.process", "web", str(descriptor)]
    children = [Child("web process", web, environment, inherit=[descriptor])]
    if config.redis_url:
        children.append(Child("job worker", ["chatapp.ops.process", "worker"], environment))
    return children


def _supervise(children: list[Child], config: Config, listener: socket.socket) -> None:
    local = address.local_origin(listener)
    ready = explained = False
    while True:
        time.sleep(_TICK_SECONDS)
        for child in children:
            child.keep_alive(has_worked=ready)
        if ready:
            continue
        ready, reason = _health(local)
        if ready:
            print(f"Hearth is ready at {config.origin or local}{config.base_path}/", flush=True)
        elif config.engine_url and reason and not explained:  # our own engine speaks for itself
            print(f"Waiting for the engine of HEARTH_ENGINE_URL. {reason}", flush=True)
            explained = True


def _health(origin: str) -> tuple[bool, str]:
    """Whether a chat would work, and if the web process says why not, the reason."""
    connection = http.client.HTTPConnection(urlsplit(origin).netloc, timeout=2)
    try:
        connection.request("GET", "/health")
        answer = connection.getresponse()
        return answer.status == 200, json.load(answer).get("reason", "")
    except (OSError, ValueError, http.client.HTTPException):
        return False, ""
    finally:
        connection.close()
