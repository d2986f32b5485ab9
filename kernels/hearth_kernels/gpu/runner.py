"""Runs a network on the GPU: decoding as graphs, padded to a few sizes, and the rest directly."""

import logging
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from hearth_kernels.gpu.batch import SHORT_SPAN, Batch, Inputs
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.forward import GpuOps, GpuWeights
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.sampling import GpuLogits, check_sampling
from hearth_kernels.ops import BLOCK_TOKENS, Network, Quantization, Span
from hearth_kernels.reference import BlockCopies, empty_cache

logger = logging.getLogger(__name__)

_PROBE_POSITION = 300  # far enough in for attention to be split


class GpuRunner(BlockCopies):
    def __init__(
        self,
        network: Network,
        blocks: int,
        quantization: Quantization,
        gpu: Gpu,
        kernels: Kernels,
    ) -> None:
        self._network, self._gpu, self._kernels = network, gpu, kernels
        self._weights = GpuWeights(gpu, quantization)
        self._graphs: dict[int, Callable[[], None]] = {}
        self._probe_blocks = (_PROBE_POSITION + gpu.probe_rows) // BLOCK_TOKENS + 1
        network.forward(self._weights)
        self.weight_bytes = sum(matrix.nbytes for matrix in self._weights.matrices.values())
        self._inputs = Inputs(network.geometry, self._weights.table, gpu)

        self._allocate(self._probe_blocks)  # the checks need memory that the full cache takes
        if kernels.uses_triton:
            self._check_kernels()
        self._allocate(max(blocks, self._probe_blocks))
        self.block_bytes = self._cache[0].nbytes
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
                logits = self._forward(self._inputs.write(spans, len(self._cache)))
            self._gpu.wait()  # steps are timed, to size the next ones
        return GpuLogits(logits, self._kernels, self._gpu)

    def _forward(self, batch: Batch) -> Tensor:
        ops = GpuOps(batch, self._cache, self._weights, self._kernels, self._gpu)
        return self._network.forward(ops).settled()

    def _replay(self, graph: Callable[[], None], spans: Sequence[Span], padded: int) -> Tensor:
        self._inputs.write(spans, len(self._cache), padded)
        graph()
        return self._logits[: sum(span.outputs for span in spans)]

    def _allocate(self, blocks: int) -> None:
        """The probes' blocks get a made-up past."""
        gpu = self._gpu
        gpu.release_memory()
        self._cache = empty_cache(self._network.geometry, blocks, gpu.dtype, gpu.device)
        self._cache[-self._probe_blocks :].normal_()

    def _probe(self, lengths: Sequence[int]) -> list[Span]:
        """Consecutive spans of one sequence, in shuffled blocks at the far end of the cache."""
        chance, last = random.Random(sum(lengths)), len(self._cache)
        blocks = chance.sample(range(last - self._probe_blocks, last), self._probe_blocks)
        spans, position = [], _PROBE_POSITION
        for length in lengths:
            tokens = chance.choices(range(self._network.geometry.vocab_size), k=length)
            spans.append(Span(tokens, position, blocks, min(length, 2)))
            position += length
        return spans

    def _check_kernels(self) -> None:
        """With this model's own shapes and weights, which also compiles all that serving needs."""
        longest = self._gpu.probe_rows - 4
        mixed = [([1, length, 3], None) for length in sorted({SHORT_SPAN + 4, longest})]
        padded = [(list(_decoding(size)), size) for size in self._gpu.graph_rows]
        for lengths, size in [*mixed, *padded]:
            with self._kernels.checking():
                self._forward(self._inputs.write(self._probe(lengths), len(self._cache), size))
        with self._kernels.checking():
            check_sampling(self._network.geometry.vocab_size, self._kernels, self._gpu)

    def _capture_graphs(self) -> None:
        """The largest first, so that the others fit in its memory."""
        sizes = sorted(self._gpu.graph_rows, reverse=True)
        shape = (sizes[0], self._network.geometry.vocab_size)
        self._logits = torch.empty(shape, dtype=self._gpu.dtype, device=self._gpu.device)
        for size in sizes:
            spans = self._probe(list(_decoding(size)))
            expected = self._forward(self._inputs.write(spans, len(self._cache), size))
            expected = expected[: sum(span.outputs for span in spans)]
            attempt = partial(self._capture, size, spans)
            if not self._kernels.passes(f"graph of {size} rows", attempt, expected):
                self._graphs.pop(size, None)

    def _capture(self, size: int, trial: Sequence[Span]) -> Tensor:
        """Captures with one batch and replays with another, so that anything baked in shows."""
        later = Span([0], _PROBE_POSITION + self._gpu.probe_rows, trial[0].blocks, 1)
        batch = self._inputs.write([later], len(self._cache), size)

        def work() -> None:
            self._logits[:size].copy_(self._forward(replace(batch)))  # without its cached angles

        self._graphs[size] = self._gpu.capture(work)
        return self._replay(self._graphs[size], trial, size)


def _decoding(size: int) -> Iterator[int]:
    """Lengths of spans, with and without drafts, that leave a graph of this size some padding."""
    left, length = max(1, size - 1), 1
    while left:
        yield min(length, left)
        left, length = left - min(length, left), (length + 3) % SHORT_SPAN + 1
