"""Runs a network on the GPU: decoding as graphs, padded to a few sizes, and the rest directly."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from hearth_kernels.fusion import run_fused
from hearth_kernels.gpu.batch import Batch, Inputs
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.forward import GpuOps
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.layout import SHORT_SPAN
from hearth_kernels.gpu.loading import GpuWeights
from hearth_kernels.gpu.sampling import GpuLogits, check_sampling
from hearth_kernels.ops import BLOCK_TOKENS, KvCache, Network, Quantization, Span, StateUse
from hearth_kernels.reference import BlockCopies, empty_pools

logger = logging.getLogger(__name__)

_PROBE_POSITION = 300  # far enough in for attention to be split
_PROBE_STATES = 2  # one that all spans read and one that the first saves to: each can take 150 MB


class GpuRunner(BlockCopies):
    def __init__(
        self,
        network: Network,
        blocks: Sequence[int],
        quantization: Quantization,
        gpu: Gpu,
        kernels: Kernels,
    ) -> None:
        self._network, self._gpu, self._kernels = network, gpu, kernels
        self._geometry = geometry = network.geometry
        self._weights = weights = GpuWeights(geometry, gpu, quantization)
        self._graphs: dict[int, Callable[[], None]] = {}
        run_fused(network, weights)
        self.weight_bytes = sum(each.nbytes for runs in weights.matrices.values() for each in runs)
        self._inputs = Inputs(geometry, weights.embeddings, weights.attentions, gpu)

        pages = (_PROBE_POSITION + gpu.probe_rows) // BLOCK_TOKENS + 1
        self._probe_blocks = [
            pages if isinstance(pool, KvCache) else _PROBE_STATES for pool in geometry.pools
        ]
        self._allocate(self._probe_blocks)  # the checks need memory that the full pools take
        if kernels.uses_triton:
            self._check_kernels()
        self._allocate([max(pair) for pair in zip(blocks, self._probe_blocks, strict=True)])
        self.block_bytes = tuple(pool[0].nbytes for pool in self._pools)
        if kernels.suit_graphs and not self._weights.has_exchanges:
            self._capture_graphs()
        else:
            logger.warning("Decoding runs without CUDA graphs.")

    def run(self, spans: Sequence[Span]) -> GpuLogits:
        rows = sum(len(span.tokens) for span in spans)
        padded = min((size for size in self._graphs if size >= rows), default=None)
        with self._gpu.active():
            if padded and self._inputs.can_pad(spans):
                logits = self._replay(self._graphs[padded], spans, padded)
            else:
                logits = self._forward(self._write(spans))
            self._gpu.wait()  # steps are timed, to size the next ones
            if self._gpu.dtype == torch.float16 and not logits.isfinite().all():
                raise OverflowError(
                    f"This model's numbers outgrow float16, and {self._gpu.name} has no bfloat16. "
                    "Set HEARTH_KERNELS=cpu, or choose another model."
                )
        return GpuLogits(logits, self._kernels, self._gpu)

    def _write(self, spans: Sequence[Span], padded: int | None = None) -> Batch:
        return self._inputs.write(spans, [len(pool) for pool in self._pools], padded)

    def _forward(self, batch: Batch) -> Tensor:
        ops = GpuOps(self._geometry, batch, self._pools, self._weights, self._kernels, self._gpu)
        return run_fused(self._network, ops).settled()

    def _replay(self, graph: Callable[[], None], spans: Sequence[Span], padded: int) -> Tensor:
        self._write(spans, padded)
        graph()
        return self._logits[: sum(span.outputs for span in spans)]

    def _allocate(self, blocks: Sequence[int]) -> None:
        """The probes' blocks get a made-up past."""
        self._pools = []
        self._gpu.release_memory()
        self._pools = empty_pools(self._geometry, blocks, self._gpu.dtype, self._gpu.device)
        for pool, count in zip(self._pools, self._probe_blocks, strict=True):
            pool[-count:].normal_()

    def _probe(self, lengths: Sequence[int], *, repeatable: bool = True) -> list[Span]:
        """Consecutive spans of one sequence, in shuffled blocks at the far end of each pool."""
        chance, geometry = random.Random(sum(lengths)), self._geometry
        blocks = [
            chance.sample(range(len(pool) - count, len(pool)), count)
            for pool, count in zip(self._pools, self._probe_blocks, strict=True)
        ]
        pages, spans, position = blocks[: len(geometry.caches)], list[Span](), _PROBE_POSITION
        for length in lengths:
            tokens = chance.choices(range(geometry.vocab_size), k=length)
            places = np.array(chance.choices(range(position), k=3 * length), np.int32)
            span = Span(tokens, position, pages, min(length, 2), places=places.reshape(-1, 3))
            if geometry.state:
                shared, own = blocks[-1]
                first = StateUse(shared if repeatable else own, [(length, own)])
                span = span._replace(state=StateUse(shared, ()) if spans else first)
            spans.append(span._replace(together=[(length // 2, length)], is_long=not spans))
            position += length
        return spans

    def _check_kernels(self) -> None:
        """With this model's own shapes and weights, which also compiles all that serving needs."""
        longest = self._gpu.probe_rows - 4
        mixed = [([3, length, 1], None) for length in sorted({SHORT_SPAN + 4, longest})]
        padded = [(list(_decoding(size)), size) for size in self._gpu.graph_rows]
        for lengths, size in [*mixed, *padded]:
            with self._kernels.checking():
                self._forward(self._write(self._probe(lengths, repeatable=False), size))
        with self._kernels.checking():
            check_sampling(self._geometry.vocab_size, self._kernels, self._gpu)

    def _capture_graphs(self) -> None:
        """The largest first, so that the others fit in its memory."""
        sizes = sorted(self._gpu.graph_rows, reverse=True)
        shape = (sizes[0], self._geometry.vocab_size)
        self._logits = torch.empty(shape, dtype=self._gpu.dtype, device=self._gpu.device)
        for size in sizes:
            spans = self._probe(list(_decoding(size)))
            expected = self._forward(self._write(spans, size))
            expected = expected[: sum(span.outputs for span in spans)].to(self._gpu.dtype)
            attempt = partial(self._capture, size, spans)
            if not self._kernels.passes(f"graph of {size} rows", attempt, expected):
                self._graphs.pop(size, None)

    def _capture(self, size: int, trial: Sequence[Span]) -> Tensor:
        """Captures with one batch and replays with another, so that anything baked in shows."""
        position = _PROBE_POSITION + self._gpu.probe_rows
        later = Span([0], position, trial[0].blocks, 1, state=StateUse(None, ()))
        batch = self._write([later], size)

        def work() -> None:
            self._logits[:size].copy_(self._forward(replace(batch)))  # without what it derived

        self._graphs[size] = self._gpu.capture(work)
        return self._replay(self._graphs[size], trial, size)


def _decoding(size: int) -> Iterator[int]:
    """Lengths of spans, with and without drafts, that leave a graph of this size some padding."""
    left, length = max(1, size - 1), 1
    while left:
        yield min(length, left)
        left, length = left - min(length, left), (length + 3) % SHORT_SPAN + 1
