"""Each part runs in the foreground, and whatever started it restarts it."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from chatapp.base import config
from chatapp.ops import address, process, startup, supervisor


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="hearth service", description="Run one part of Hearth.")
    parts = parser.add_subparsers(required=True, metavar="PART")

    def part(run: Callable[..., None]) -> argparse.ArgumentParser:
        added = parts.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        added.set_defaults(run=run)
        return added

    add = part(setup).add_argument
    add("--secrets", type=Path, required=True, help="the folder for passwords and keys")
    add("--tls", type=Path, required=True, help="the folder for nginx's certificate")
    add("--own-tls", type=Path, required=True, help="may hold your cert.pem and key.pem")
    add("--postgres", required=True, metavar="HOST:PORT")
    add("--redis", required=True, metavar="HOST:PORT")
    part(migrate)
    for server, port in [(part(web), address.DEFAULT_PORT), (part(engine), 8001)]:
        server.add_argument("--host", default=address.DEFAULT_HOST, help="default: %(default)s")
        server.add_argument("--port", type=address.port, default=port, help="default: %(default)s")
    for celery in (part(worker), part(beat)):
        celery.add_argument("--pulse", type=Path, help="a file to touch while Redis answers")
    options = vars(parser.parse_args(arguments))
    options.pop("run")(**options)


def setup(secrets: Path, tls: Path, own_tls: Path, postgres: str, redis: str) -> None:
    """Generate the secrets and the certificate that are missing."""
    from chatapp.ops.containers import nginx, passwords

    try:
        passwords.provide(secrets, postgres=postgres, redis=redis)
        print(nginx.provide_certificate(config.load().origin, tls, own_tls))
    except OSError as error:
        raise config.ConfigError(
            f"User {os.getuid()} cannot use {error.filename}: {error.strerror}."
        ) from error


def migrate() -> None:
    """Bring the database up to date, and print the first admin's link."""
    startup.start_django()
    from chatapp.accounts import links, people
    from chatapp.ops import schema

    schema.migrate()
    print("The database is up to date.")
    if people.needs_setup():
        link = links.create(None, address.DEFAULT_ORIGIN)
        print(f"Create the first admin at this one-time link:\n  {link}")


def web(host: str, port: int) -> None:
    """Serve the page and the API, and write replies."""
    _start_with_redis()
    process.serve(address.listen(host, port).detach(), keep_schedule=False)


def worker(pulse: Path | None) -> None:
    """Run jobs."""
    _start_with_redis()
    from chatapp.base.jobs.worker import work

    work(pulse)


def beat(pulse: Path | None) -> None:
    """Keep the schedule of the jobs that repeat."""
    _start_with_redis()
    from chatapp.base.jobs.worker import keep_time

    keep_time(pulse)


def engine(host: str, port: int) -> None:
    """Run the engine, with the model that `hearth up` would choose."""
    settings = config.load()
    keys = {
        "HEARTH_ENGINE_KEY": settings.engine_key or "",
        "HEARTH_ENGINE_ADMIN_KEY": settings.engine_admin_key or "",
    }
    flags = [*supervisor.engine_flags(settings), f"--host={host}", f"--port={port}"]
    command = [sys.executable, "-P", "-m", "inference.server", *flags]
    os.execve(sys.executable, command, os.environ | keys)  # noqa: S606


def _start_with_redis() -> None:
    if not config.load().redis_url:
        raise config.ConfigError(
            "The parts reach each other through Redis. Set HEARTH_REDIS_URL, or use `hearth up`."
        )
    startup.start_django()
