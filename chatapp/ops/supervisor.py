"""`hearth up`: start the engine, the web process and any worker, and keep them running."""

import http.client
import json
import os
import secrets
import signal
import ssl
import time

from chatapp.base.config import SERVED_PEM, Config
from chatapp.ops import address, endpoint, instance, startup
from chatapp.ops.children import Child
from chatapp.ops.endpoint import Endpoint

_TICK_SECONDS = 0.2
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def up(config: Config, options: endpoint.Options) -> None:
    """Returns after Ctrl-C or SIGTERM, once every child has gone."""
    # The supervisor owns the port, so that requests wait rather than fail while the web restarts.
    with instance.lock(config), address.listen(options.host, options.port) as listener:
        _run(config, endpoint.choose(config, options, listener))


def _run(config: Config, served: Endpoint) -> None:
    children: list[Child] = []
    environment = dict(os.environ, HEARTH_DATA=str(config.data))
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    try:
        if config.engine_url is None:
            children.append(_start_engine(config, environment))  # first: it takes the longest
        welcome = _prepare_database(config, served)
        children += _start_app(config, environment, served)
        print(f"\n{welcome}", flush=True)  # the engine may be drawing a download's bar
        _supervise(children, config, served)
    except KeyboardInterrupt:
        return
    finally:
        for number in _STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for child in children:
            child.close_input()
        for child in children:
            child.wait()


def engine_flags(config: Config) -> list[str]:
    options = {
        "model": config.model,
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


def _prepare_database(config: Config, served: Endpoint) -> str:
    """Migrate, and return what to tell the person at the terminal."""
    startup.start_django()
    from django.db import connection

    from chatapp.accounts import links, people
    from chatapp.accounts.models import Site
    from chatapp.ops import schema

    schema.migrate()
    local, network = served.local, served.network
    Site.change(origin=[*network, local][0])
    lines = [f"Hearth is starting at {config.origin or local}{config.base_path}/"]
    if not config.origin:
        lines += [f"  and on your network at {origin}{config.base_path}/" for origin in network]
    lines += [served.notice] if served.notice else []
    if people.needs_setup():
        link = links.create(None, local)
        lines += ["Create the first admin at this one-time link:", f"  {link}"]
        if network and not config.origin:
            lines.append(f"  or, from another machine, {link.replace(local, network[0])}")
    connection.close()
    return "\n".join(lines)


def _start_app(config: Config, environment: dict[str, str], served: Endpoint) -> list[Child]:
    descriptor = served.listener.fileno()
    web = ["chatapp.ops.process", "web", str(descriptor)]
    tls = {SERVED_PEM: str(served.pem or "")}
    children = [Child("web process", web, environment | tls, inherit=[descriptor])]
    if config.redis_url:
        children.append(Child("job worker", ["chatapp.ops.process", "worker"], environment))
    return children


def _supervise(children: list[Child], config: Config, served: Endpoint) -> None:
    ready = explained = False
    while True:
        time.sleep(_TICK_SECONDS)
        for child in children:
            child.keep_alive(has_worked=ready)
        if ready:
            continue
        ready, reason = _health(served)
        if ready:
            origin = config.origin or served.local
            print(f"Hearth is ready at {origin}{config.base_path}/", flush=True)
        elif config.engine_url and reason and not explained:  # our own engine speaks for itself
            print(f"Waiting for the engine of HEARTH_ENGINE_URL. {reason}", flush=True)
            explained = True


def _health(served: Endpoint) -> tuple[bool, str]:
    """Whether a chat would work, and if the web process says why not, the reason."""
    host, port = address.local_host(served.listener), served.listener.getsockname()[1]
    connection = http.client.HTTPConnection(host, port, timeout=2)
    if served.pem:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE  # it is our own socket
        connection = http.client.HTTPSConnection(host, port, timeout=2, context=context)
    try:
        connection.request("GET", "/health")
        answer = connection.getresponse()
        return answer.status == 200, json.load(answer).get("reason", "")
    except (OSError, ValueError, http.client.HTTPException):
        return False, ""
    finally:
        connection.close()
