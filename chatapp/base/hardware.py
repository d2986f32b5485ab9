"""This machine's cores, memory and GPU, found without importing torch."""

import importlib.metadata
import math
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hardware:
    cores: int
    memory: int  # bytes
    gpu_memory: int = 0


def detect(cgroup: Path = _CGROUP) -> Hardware:
    """What this process may use, which in a container is less than the machine has."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    if quota := _limit(cgroup / "cpu.max"):
        cores = min(cores, math.ceil(quota[0] / quota[1]))
    memory = min([psutil.virtual_memory().total, *_limit(cgroup / "memory.max")])
    return Hardware(cores, memory, _gpu_memory())


def _limit(path: Path) -> list[int]:
    words = path.read_text().split() if os.access(path, os.R_OK) else []
    return [int(word) for word in words] if all(map(str.isdecimal, words)) else []


def _gpu_memory() -> int:
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    if hidden or not shutil.which("nvidia-smi") or "+cpu" in importlib.metadata.version("torch"):
        return 0
    command = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True)
        return int(listing.stdout.split()[0]) << 20
    except (subprocess.SubprocessError, OSError, ValueError, IndexError):
        return 0  # A card whose driver does not answer is of no use to the engine either.
