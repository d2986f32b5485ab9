"""Starting or joining Ray, closed to strangers and with nothing sent to anyone.

Ray reads some of these settings when it is imported, so that happens here, after they are made.
"""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from inference.server.command import is_loopback, stop_on_signals


class ClusterError(Exception):
    """The replicas cannot be deployed. The message says why."""


@contextmanager
def own_cluster(cpus: int) -> Iterator[tuple[str, Path]]:
    """Gives its address and the folder of its logs. It ends with the block, or with the process."""
    _configure(on_loopback=True)
    if not (os.environ.get("RAY_AUTH_TOKEN") or os.environ.get("RAY_AUTH_TOKEN_PATH")):
        os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    os.environ.setdefault("RAY_ROTATION_MAX_BYTES", str(10 << 20))  # for each log
    # On a busy machine, Serve would take a proxy that is slow to start for a dead one.
    for check in ("READY", "HEALTH"):
        os.environ.setdefault(f"RAY_SERVE_PROXY_{check}_CHECK_TIMEOUT_S", "60")
    from inference.cluster import head

    with ExitStack() as stack:
        folder = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="ray-", ignore_cleanup_errors=True)
        )
        try:
            address = stack.enter_context(head.running(cpus, folder))
        except (OSError, ValueError) as error:
            raise ClusterError(f"Ray cannot start: {error}") from error
        stack.enter_context(joined_cluster(address))
        yield address, Path(folder, "session_latest/logs/serve")


@contextmanager
def joined_cluster(address: str) -> Iterator[None]:
    _configure(on_loopback=is_loopback(address.rpartition(":")[0].strip("[]")))
    import ray

    try:
        ray.init(address, logging_level="error", log_to_driver=False)
    except (ConnectionError, ray.exceptions.RayError) as error:
        raise ClusterError(
            f"Ray at {address} cannot be joined. Check the address, and run this on one of its "
            f"nodes, with its token in RAY_AUTH_TOKEN. Ray says: {error}"
        ) from error
    stop_on_signals()  # Ray has set handlers of its own
    try:
        yield
    finally:
        ray.shutdown()


def _configure(*, on_loopback: bool) -> None:
    os.environ["RAY_AUTH_MODE"] = "token"  # whoever reaches Ray's ports can otherwise run code
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if on_loopback:
        # Despite its name this works on Linux. Ray then listens on loopback alone, and does not
        # find its own address by opening a socket towards a public name server.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
