"""The flags of `hearth cluster`: its own, and the engine's."""

import argparse
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from inference.http.access import Keys
from inference.server.command import number, parse_flags

_MAX_REPLICAS = 1024


@dataclass(frozen=True)
class Layout:
    address: str | None  # of Ray's head. None: a cluster of our own, on this machine
    host: str
    port: int
    keys: Keys
    replicas: int
    max_replicas: int
    target_load: int
    threads: int | None  # of each replica, as are the next two
    gpus: int | None
    ranks: int
    capacity: int  # the requests that a replica takes before it answers 429
    engine_flags: Sequence[str]
    at_random: bool


def parse_layout(argv: Sequence[str]) -> Layout:
    own = _own_flags()
    parser = argparse.ArgumentParser(
        prog="hearth cluster",
        description="Serve replicas of the engine on Ray Serve, behind the engine's protocol.",
        epilog="From --model on, the flags are those of `hearth engine`, for each replica.",
        parents=[own],
        allow_abbrev=False,
    )
    keys = Keys.from_environment()
    flags = parse_flags(argv, has_key=keys.engine is not None, parser=parser)
    if keys.fault:
        parser.error(keys.fault)
    if flags.port == 0:
        parser.error("--port cannot be 0, as every node listens on the same one")
    if (flags.max_replicas or flags.replicas) < flags.replicas:
        parser.error(f"--max-replicas must be at least --replicas, which is {flags.replicas}")
    if flags.gpus and flags.gpus != flags.split.ranks:
        parser.error(f"--gpus must be 0, or one for each rank, which makes {flags.split.ranks}")
    # Defaults that come from this environment, which other nodes do not share.
    settings = {"context": flags.context, "gpu-reserve-mb": flags.gpu_reserve_mb}
    settings["model-impl"] = None if flags.model_impl == "auto" else flags.model_impl
    engine_flags = own.parse_known_args(argv)[1]
    engine_flags += [f"--{name}={value}" for name, value in settings.items() if value is not None]
    return Layout(
        address=flags.address,
        host=flags.host,
        port=flags.port,
        keys=keys,
        replicas=flags.replicas,
        max_replicas=flags.max_replicas or flags.replicas,
        target_load=flags.target_load,
        threads=flags.threads,
        gpus=flags.gpus,
        ranks=flags.split.ranks,
        capacity=flags.max_running + flags.max_queued,
        engine_flags=engine_flags,
        at_random=flags.random_routing,
    )


def _own_flags() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    add = parser.add_argument
    add_count = partial(add, type=number(1, _MAX_REPLICAS), metavar="N")
    add(
        "--address",
        type=_address,
        metavar="HOST:PORT",
        help="the head of a Ray cluster that this machine is in (default: start one here)",
    )
    add_count("--replicas", default=2, help="default: %(default)s")
    add_count("--max-replicas", help="how far to scale under load (default: --replicas)")
    add_count(
        "--target-load",
        default=16,
        help="running and queued requests per replica, to scale towards (default: %(default)s)",
    )
    add_count(
        "--gpus",
        type=number(0),
        help="per replica (default: one for each rank, if the cluster has any)",
    )
    add("--random-routing", action="store_true", help=argparse.SUPPRESS)  # for the benchmark
    return parser


def _address(text: str) -> str:
    if not re.fullmatch(r"(\[[0-9a-fA-F:]+\]|[\w.-]+):[0-9]{1,5}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a host and port, such as 10.0.0.1:6379")
    return text
