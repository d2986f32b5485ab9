"""Runs one measurement on an installation of its own."""

import argparse
import asyncio
import importlib
import os
import resource
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.load.options import Options
from chatapp.ops.startup import start_django
from tests.support.services import Redis, postgresql

MEASUREMENTS = (
    "first-token",
    "together",
    "streams",
    "slow-reader",
    "overload",
    "memory",
    "lists",
    "durability",
    "deletion",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.load", description=__doc__)
    parser.add_argument("measurement", choices=MEASUREMENTS)
    parser.add_argument("--model", default=Options.model, help="default: %(default)s")
    parser.add_argument("--scripted", action="store_true", help="first-token, memory: no model")
    parser.add_argument("--services", action="store_true", help="on PostgreSQL and Redis")
    parser.add_argument("--scale", type=float, default=1.0, help="a share of the full size")
    flags = parser.parse_args()

    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hearth-load-")))
        os.environ["HEARTH_DATA"] = str(folder / "data")
        os.environ["DJANGO_ALLOW_ASYNC_UNSAFE"] = "1"
        if flags.services:
            os.environ["HEARTH_REDIS_URL"] = stack.enter_context(Redis()).url
            os.environ["HEARTH_DATABASE_URL"] = stack.enter_context(postgresql())
        start_django()
        from chatapp.ops import schema

        schema.migrate()
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 10_000), most_files))
        module = importlib.import_module(f"benchmarks.load.{flags.measurement.replace('-', '_')}")
        options = Options(folder, flags.model, flags.scripted, flags.scale)
        asyncio.run(module.measure(options))


if __name__ == "__main__":
    main()
