"""Runs a network on the C++ kernels.

The model's Python has run once, to record a program. Each step is then a single call that holds no
GIL, so neither the interpreter nor the server's thread comes between two operations.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearth_kernels import _native
from hearth_kernels.cpu.archive import WeightArchive
from hearth_kernels.cpu.memory import allocate, padded
from hearth_kernels.cpu.recorder import Recording, table_name
from hearth_kernels.ops import (
    BLOCK_TOKENS,
    MAX_ROWS,
    KvCache,
    Logits,
    Span,
    StateCache,
    given_rows,
)

# Without a gap, the same head's page in every block would fall into the same sets of the caches.
_BLOCK_GAP = 4096


class CpuRunner:
    def __init__(
        self,
        recording: Recording,
        weights: WeightArchive,
        blocks: Sequence[int],
        kernels: _native.Kernels,
        pool: _native.Pool,
        *,
        half: bool,
    ) -> None:
        geometry = recording.geometry
        self.weight_bytes = weights.mapped_bytes
        self.block_bytes = tuple(_block_bytes(shape, half) for shape in geometry.pools)
        self._pools = [
            _blocks(count, padded(size) + _BLOCK_GAP)
            for count, size in zip(blocks, self.block_bytes, strict=True)
        ]
        # The program points into the archive and the recording's buffers, so both are kept.
        self._weights, self._recording = weights, recording
        self._program = _native.Program(kernels, pool, MAX_ROWS)
        for shape, memory in zip(geometry.caches, self._pools, strict=False):
            self._program.add_cache(
                memory, half, shape.kv_heads, shape.head_size, shape.window or 0
            )
        state = self._pools[-1].view(np.float32) if geometry.state else np.empty(0, np.float32)
        for step in recording.steps:
            step(self._program, weights, state)

    def run(self, spans: Sequence[Span]) -> Logits:
        self._look_up(spans)
        self._program.run(
            [
                (
                    s.position,
                    len(s.tokens),
                    s.outputs,
                    s.blocks,
                    s.state,
                    s.places,
                    s.together,
                    s.is_long,
                )
                for s in spans
            ]
        )
        logits = self._recording.result
        return logits.buffer[: sum(span.outputs for span in spans), : logits.width]

    def read_block(self, pool: int, block: int) -> memoryview:
        return self._pools[pool][block, : self.block_bytes[pool]].data

    def write_block(self, pool: int, block: int, data: memoryview) -> None:
        self.read_block(pool, block)[:] = data

    def _look_up(self, spans: Sequence[Span]) -> None:
        tokens = [token for span in spans for token in span.tokens]
        if len(tokens) > MAX_ROWS:
            raise ValueError("The batch has more rows than the buffers.")
        given = list(given_rows(spans))
        for embedding, buffer in self._recording.embeddings:
            wanted, width = tokens.copy(), embedding.table.shape[1]
            if embedding.stand_in is not None:
                for place, rows in given:
                    wanted[place] = [embedding.stand_in] * len(rows)
            found = _as_floats(self._weights.rows(table_name(embedding.table), width, wanted))
            np.multiply(found, embedding.factor, out=buffer[: len(tokens), :width], dtype="f4")
            if embedding.stand_in is None:
                for place, rows in given:
                    buffer[place, :width] = rows


def _block_bytes(shape: KvCache | StateCache, half: bool) -> int:
    if isinstance(shape, StateCache):
        return 4 * shape.values_per_block
    page = 2 * BLOCK_TOKENS * padded(shape.head_size, 16) * (2 if half else 4)
    return shape.layers * shape.kv_heads * page


def _blocks(count: int, size: int) -> NDArray[np.uint8]:
    return allocate(max(count, 1) * size).reshape(-1, size)[:count]


def _as_floats(rows: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no bfloat16, so those are stored as their bits: the top half of a float32's."""
    return (rows.astype(np.uint32) << 16).view(np.float32) if rows.dtype == np.uint16 else rows
