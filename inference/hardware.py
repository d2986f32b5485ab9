"""The cores, memory and disk that this process may use, which in a container is not all."""

import math
import os
import shutil
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Physical cores: a second thread on one adds no bandwidth and no multipliers."""
    counts = [psutil.cpu_count(logical=False) or os.cpu_count() or 1]
    if hasattr(os, "sched_getaffinity"):
        counts.append(len(os.sched_getaffinity(0)))
    if len(quota := _limit("cpu.max")) == 2:
        counts.append(math.ceil(quota[0] / quota[1]))
    return min(counts)


def are_idle(cores: int) -> bool:
    """Watches for a moment: a load average misses processes that have only just started."""
    idle = (1 - psutil.cpu_percent(0.2) / 100) * (os.cpu_count() or 1)
    return idle >= 0.85 * cores


def usable_memory() -> int:
    return min([int(psutil.virtual_memory().available), *_limit("memory.max")])


def total_memory() -> int:
    return min([int(psutil.virtual_memory().total), *_limit("memory.max")])


def free_disk(folder: Path) -> int:
    """The folder need not exist yet."""
    return shutil.disk_usage(_nearest(folder)).free


def share_a_disk(one: Path, other: Path) -> bool:
    return _nearest(one).stat().st_dev == _nearest(other).stat().st_dev


def _nearest(folder: Path) -> Path:
    return next(each for each in (folder, *folder.absolute().parents) if os.path.exists(each))  # noqa: PTH110


def _limit(name: str) -> list[int]:
    """A control group's setting; empty where there is no limit."""
    path = _CGROUP / name
    words = path.read_text().split() if path.exists() else []
    return [] if "max" in words else [int(word) for word in words]
