"""The GPU as a back end."""

import logging
from collections.abc import Sequence
from pathlib import Path

import torch

from hearth_kernels import reference
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.matrices import BITS
from hearth_kernels.gpu.runner import GpuRunner
from hearth_kernels.ops import Filters, Logits, Network, Quantization

logger = logging.getLogger(__name__)


class GpuBackend:
    def __init__(
        self, gpu: Gpu, quantization: Quantization, cache_dir: Path, *, use_triton: bool = True
    ) -> None:
        self._gpu, self._quantization = gpu, quantization
        self.kernels = Kernels(gpu, cache_dir, use_triton=use_triton)
        self.weight_bits = BITS[quantization]
        self.kv_bits = gpu.dtype.itemsize * 8

    @property
    def name(self) -> str:
        kind = "Triton" if self.kernels.uses_triton else "PyTorch"
        parts = [f"{kind} kernels on {self._gpu.name}", str(self._gpu.dtype).partition(".")[2]]
        parts += [f"{self._quantization} weights"] * (self._quantization != "none")
        parts += [f"without {name}" for name, fault in self.kernels.verdicts.items() if fault]
        return ", ".join(parts)

    def device_memory(self) -> int | None:
        return self._gpu.free_memory()

    def load(self, network: Network, blocks: Sequence[int]) -> GpuRunner:
        logger.info("Loading the weights and checking each kernel. A first start compiles them.")
        try:
            with self._gpu.active():
                return GpuRunner(network, blocks, self._quantization, self._gpu, self.kernels)
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self._gpu.name} is out of memory") from error

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        return reference.sample(torch.from_numpy(logits), filters, key)
