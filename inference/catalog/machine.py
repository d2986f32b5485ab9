"""This machine's memory and bandwidth. That is measured once, so that the default stays put."""

import os
import platform
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from hearth_kernels.backends import PLAIN_GPU, NoGpuError, find_gpu
from inference import hardware
from inference.catalog import records
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions

_RECORD = "bandwidth.json"
SHARE_OF_BANDWIDTH = 0.6  # that writing reaches: 0.5 to 0.8 in the benchmarks
_TWO_CORES_OVER_ONE = 1.4  # in bandwidth, cautiously
_GPU_PROBE_WIDTH = 8192


@dataclass(frozen=True)
class Device:
    memory: int
    bandwidth: float  # bytes a second; 0 where it cannot be measured

    def speed(self, size: ModelSize, memory: FreeMemory) -> float:
        """Tokens a second in one short reply: each reads the weights that it goes through."""
        head = memory.head_bytes(size)
        layers = (memory.weight_bytes(size) - head) * size.active_weights / size.layer_weights
        return SHARE_OF_BANDWIDTH * self.bandwidth / (layers + head)

    def __str__(self) -> str:
        return f"{self.memory / 1e9:.0f} GB at {self.bandwidth / 1e9:.0f} GB/s"


@dataclass(frozen=True)
class Machine:
    cores: int
    cpu: Device
    gpu: Device | None = None
    was_busy: bool = False  # when it was measured, so its bandwidth may be more
    is_new: bool = False  # it had never been measured before

    @classmethod
    def here(cls, options: EngineOptions, *, looks: int = 1, measure_again: bool = False) -> Self:
        """A measurement looks that often for idle cores. Measuring again keeps the higher one."""
        path = options.cache_dir / _RECORD
        cores = min(options.threads or hardware.usable_cores(), hardware.usable_cores())
        memory = hardware.total_memory()
        key = f"{platform.machine()}, {cores} of {os.cpu_count()} cores, {memory / 1e9:.0f} GB"
        known, busy = records.read(path), f"{key}: busy"
        is_new = key not in known
        if measure_again or is_new:
            began_idle = any(hardware.are_idle(cores) for _ in range(looks))
            known[key] = max(_cpu_bandwidth(cores), known.get(key, 0))
            known[busy] = float(not (began_idle and hardware.are_idle(cores)))
            if cores > 1 and known[busy]:  # it may never have had two cores at once
                known[key] = max(known[key], _TWO_CORES_OVER_ONE * _cpu_bandwidth(1))
            if known[key]:
                records.add(path, known)
        gpu = _gpu(path) if options.kernels in (None, PLAIN_GPU) else None
        return cls(cores, Device(memory, known[key]), gpu, bool(known.get(busy)), is_new)

    def __str__(self) -> str:
        cpu = f"{self.cores} core{'s' * (self.cores > 1)} and {self.cpu}"
        return f"{cpu}, and a GPU with {self.gpu}" if self.gpu else cpu


def _cpu_bandwidth(threads: int) -> float:
    try:
        from hearth_kernels.limits import burst_bandwidth
    except ImportError:  # the back end says so, and runs far slower than any bandwidth would tell
        return 0
    return burst_bandwidth(threads)


def _gpu(path: Path) -> Device | None:
    try:
        gpu = find_gpu()
    except NoGpuError:  # which the back end reports
        return None
    if gpu is None:
        return None
    if (bandwidth := records.read(path).get(gpu.name)) is None:
        import torch

        from hearth_kernels.gpu.probes import sustained_rates

        try:
            bandwidth = sustained_rates(gpu, _GPU_PROBE_WIDTH).bandwidth
        except torch.OutOfMemoryError:  # others hold it, so no model would fit either
            return None
        finally:
            torch.cuda.empty_cache()
        records.add(path, {gpu.name: bandwidth})
    return Device(gpu.memory, bandwidth)
