"""The C++ kernels as a back end."""

import hashlib
import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from hearth_kernels import _native
from hearth_kernels.cpu import archive
from hearth_kernels.cpu.recorder import Recording
from hearth_kernels.cpu.runner import CpuRunner
from hearth_kernels.isolation import run_isolated
from hearth_kernels.ops import Filters, Logits, Network, Quantization

logger = logging.getLogger(__name__)

LAYOUT_VERSION = 5
"""Raise it when packing changes, and cached weights are packed again."""

BITS = {"none": 32.0, "int8": 8.0, "int4": 4.25}


class CpuBackend:
    def __init__(
        self,
        quantization: Quantization,
        threads: int,
        cache_dir: Path,
        kernels: str | None = None,
        on_packing: Callable[[float], None] | None = None,
    ) -> None:
        self._on_packing = on_packing
        self._quantization, self._threads, self._cache_dir = quantization, threads, cache_dir
        self._kernels = _native.find_kernels(kernels) if kernels else _native.supported_kernels()[0]
        self._pool = _native.Pool(threads)
        precision = "float32" if quantization == "none" else quantization
        self.name = f"{self._kernels.name} kernels, {precision}, {threads} threads"
        self.weight_bits = BITS[quantization]
        self.kv_bits = 32 if quantization == "none" else 16

    def device_memory(self) -> None:
        return None

    def load(self, network: Network, blocks: Sequence[int]) -> CpuRunner:
        recording = Recording(network)
        # The same weights may be wired anew by a later version.
        names = hashlib.sha256("\n".join(recording.sizes).encode()).hexdigest()
        fingerprint = f"{LAYOUT_VERSION}:{network.fingerprint}:{names}"

        def pack(partial: Path) -> None:
            logger.info("Packing the weights for this processor. Later starts skip this.")
            progress = _Progress(self._on_packing)
            settings = self._quantization, self._threads, partial, fingerprint
            run_isolated(pack_weights, network, *settings, report=progress.advance)
            progress.finish()

        path = self._cache_dir / "weights" / f"{network.name}.{self._quantization}"
        weights = archive.open_or_build(path, fingerprint, pack)
        _native.release_free_memory()  # what packing or parsing a tokenizer has left
        half = self.kv_bits == 16
        return CpuRunner(recording, weights, blocks, self._kernels, self._pool, half=half)

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        top_k = min(filters.top_k, len(logits))
        return self._kernels.sample(
            logits, filters.temperature, top_k, filters.top_p, filters.min_p, key
        )


def pack_weights(
    network: Network,
    quantization: Quantization,
    threads: int,
    path: Path,
    fingerprint: str,
    report: Callable[[float], None],
) -> None:
    from hearth_kernels.cpu.packer import pack_network  # only this needs PyTorch

    with archive.writing(path, fingerprint) as writer:
        pack_network(network, quantization, threads, writer, report)


class _Progress:
    """Passes on each hundredth, and the whole only once the file is on the disk."""

    def __init__(self, listener: Callable[[float], None] | None) -> None:
        self._listener, self._percent = listener or (lambda _: None), 0
        self._listener(0.0)

    def advance(self, share: float) -> None:
        if (percent := min(int(100 * share), 99)) > self._percent:
            self._percent = percent
            self._listener(percent / 100)

    def finish(self) -> None:
        self._listener(1.0)
