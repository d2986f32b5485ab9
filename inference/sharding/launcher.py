"""Does on one host what torchrun does on several: starts the ranks, and starts them all again."""

import logging
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence

from inference.options import CANNOT_START
from inference.sharding.placement import RENDEZVOUS_FILE

logger = logging.getLogger(__name__)

_POLL_SECONDS = 0.1
_STEADY_SECONDS = 60  # a group that lived this long was not in a loop of crashes
_TRIES = 5
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def launch(arguments: Sequence[str], ranks: int) -> int:
    """Returns an exit code, once starting again no longer helps."""
    failures = 0
    while True:
        started = time.monotonic()
        if CANNOT_START in _run_group(arguments, ranks):
            return CANNOT_START
        failures = 1 if time.monotonic() - started > _STEADY_SECONDS else failures + 1
        if failures == _TRIES:
            logger.error(
                "The ranks have ended %d times in a row, each soon after starting.", _TRIES
            )
            return 1
        logger.warning("Starting all %d ranks again.", ranks)


def _run_group(arguments: Sequence[str], ranks: int) -> list[int]:
    """Until the first rank ends. Each ends when its standard input closes, so none outlives us."""
    command = [sys.executable, "-P", "-m", "inference.server", *arguments, "--exit-with-stdin"]
    processes: list[subprocess.Popen[bytes]] = []
    with tempfile.TemporaryDirectory(prefix="hearth-ranks-") as folder:
        shared = os.environ | {
            "PYTHONPATH": os.pathsep.join(sys.path),
            "WORLD_SIZE": str(ranks),
            "LOCAL_WORLD_SIZE": str(ranks),
            "GLOO_SOCKET_IFNAME": _LOOPBACK,
            "NCCL_SOCKET_IFNAME": _LOOPBACK,
            RENDEZVOUS_FILE: f"{folder}/store",
        }
        try:
            for rank in range(ranks):
                own = shared | {"RANK": str(rank), "LOCAL_RANK": str(rank)}
                processes.append(
                    subprocess.Popen(
                        command, env=own, stdin=subprocess.PIPE, start_new_session=True
                    )
                )
            while all(process.poll() is None for process in processes):
                time.sleep(_POLL_SECONDS)
            for rank, process in enumerate(processes):
                if (code := process.poll() or 0) < 0:
                    logger.error("Rank %d was ended by signal %d.", rank, -code)
        finally:
            for process in processes:
                process.kill()  # a hung one would heed nothing gentler
            for process in processes:
                process.communicate()
    return [process.returncode for process in processes]
