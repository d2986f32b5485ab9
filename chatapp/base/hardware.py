"""The default model for this machine, chosen without importing torch."""

import importlib.metadata
import math
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import psutil

SMALL = "HuggingFaceTB/SmolLM2-360M-Instruct"
MEDIUM = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
GPU_SMALL = "Qwen/Qwen3-4B-Instruct-2507"
GPU_SMALL_FP8 = f"{GPU_SMALL}-FP8"

_GIB = 1 << 30
_CGROUP = Path("/sys/fs/cgroup")


@dataclass(frozen=True)
class Hardware:
    cores: int
    memory: int  # bytes
    gpu_memory: int = 0


@dataclass(frozen=True)
class ModelChoice:
    model: str
    fallback: str | None = None  # if `model` cannot be had


def default_model(hardware: Hardware) -> ModelChoice:
    # Machines sold with 8 GB, and cards with 12, report somewhat less.
    for_cpu = MEDIUM if hardware.cores >= 4 and hardware.memory >= 7 * _GIB else SMALL
    if hardware.gpu_memory >= 11 * _GIB:
        roomy = hardware.gpu_memory >= 14 * _GIB  # or the draft model would not fit beside it
        return ModelChoice(GPU_SMALL if roomy else GPU_SMALL_FP8, fallback=for_cpu)
    if hardware.gpu_memory >= 5 * _GIB:
        return ModelChoice(MEDIUM, fallback=SMALL)
    return ModelChoice(for_cpu)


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
