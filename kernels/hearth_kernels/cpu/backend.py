"""The C++ kernels as a back end."""

import logging
from pathlib import Path

from hearth_kernels import _native
from hearth_kernels.cpu import archive
from hearth_kernels.cpu.runner import CpuRunner
from hearth_kernels.ops import Filters, Logits, Network, Quantization

logger = logging.getLogger(__name__)

LAYOUT_VERSION = 4
"""Raise it when packing changes, and cached weights are packed again."""

BITS = {"none": 32.0, "int8": 8.0, "int4": 4.25}


class CpuBackend:
    def __init__(
        self, quantization: Quantization, threads: int, cache_dir: Path, kernels: str | None = None
    ) -> None:
        self._quantization, self._threads, self._cache_dir = quantization, threads, cache_dir
        self._kernels = _native.find_kernels(kernels) if kernels else _native.supported_kernels()[0]
        self._pool = _native.Pool(threads)
        precision = "float32" if quantization == "none" else quantization
        self.name = f"{self._kernels.name} kernels, {precision}, {threads} threads"
        self.weight_bits = BITS[quantization]
        self.kv_bits = 32 if quantization == "none" else 16

    def device_memory(self) -> None:
        return None

    def load(self, network: Network, blocks: int) -> CpuRunner:
        def pack(writer: archive.Writer) -> None:
            from hearth_kernels.cpu.packer import pack_network  # only this needs PyTorch

            logger.info("Packing the weights for this processor. Later starts skip this.")
            pack_network(network, self._quantization, self._threads, writer)
            _native.release_free_memory()

        path = self._cache_dir / "weights" / f"{network.name}.{self._quantization}"
        weights = archive.open_or_build(path, f"{LAYOUT_VERSION}:{network.fingerprint}", pack)
        return CpuRunner(network, weights, self._quantization, blocks, self._kernels, self._pool)

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        top_k = min(filters.top_k, len(logits))
        return self._kernels.sample(
            logits, filters.temperature, top_k, filters.top_p, filters.min_p, key
        )
