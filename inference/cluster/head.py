"""A Ray cluster of one node. `ray.init` would start one too, but with a process that we refuse."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from ray._private.node import Node
from ray._private.parameter import RayParams

logger = logging.getLogger(__name__)

_OBJECT_STORE_BYTES = 1 << 30  # it holds only the large bodies that are on their way
_STARTS = 4


class _Head(Node):
    def __init__(self, cpus: int, folder: str) -> None:
        settings = RayParams(
            num_cpus=cpus,
            object_store_memory=_OBJECT_STORE_BYTES,
            temp_dir=folder,
            dashboard_agent_listen_port=0,
            no_monitor=True,  # there are no nodes to add
            include_log_monitor=False,
        )
        try:
            super().__init__(settings, head=True, shutdown_at_exit=False, ray_init_cluster=True)
        except BaseException:
            self.end()
            raise

    def start_api_server(self, **_: object) -> None:
        """Without the dashboard, that process only gathers usage statistics.

        Even when they are off, it asks three clouds' metadata services where it is.
        """

    def end(self) -> None:
        self.kill_all_processes(check_alive=False, allow_graceful=True, wait=True)


@contextmanager
def running(cpus: int, folder: str) -> Iterator[str]:
    """Gives its address. Its processes end with the block, or with this process."""
    head = _start(cpus, folder)
    try:
        yield head.gcs_address
    finally:
        head.end()


def _start(cpus: int, folder: str) -> _Head:
    """Ray gives its agent a fixed 15 s, too little on a busy machine that has yet to compile it."""
    for _ in range(_STARTS):
        try:
            return _Head(cpus, folder)
        except Exception as error:  # Ray raises no narrower kind
            if "timed out during startup" not in str(error):
                raise
            logger.warning("Ray did not start in time.")
    raise TimeoutError("the machine may be too busy.")
