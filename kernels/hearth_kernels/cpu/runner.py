"""Runs a network on the C++ kernels.

The model's Python runs once, to record a program. Each step is then a single call that holds no
GIL, so neither the interpreter nor the server's thread comes between two operations.
"""

import weakref
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearth_kernels import _native
from hearth_kernels.cpu.archive import WeightArchive
from hearth_kernels.cpu.memory import allocate, padded
from hearth_kernels.ops import (
    BLOCK_TOKENS,
    MAX_ROWS,
    Attention,
    Exchange,
    Experts,
    Geometry,
    Linear,
    Logits,
    Network,
    Norm,
    Quantization,
    Span,
    given_rows,
)
from hearth_kernels.weights import Weight

Buffer = NDArray[np.float32]
Bytes = NDArray[np.uint8]

LAYOUTS = {
    "none": _native.Format.FLOAT32,
    "int8": _native.Format.INT8,
    "int4": _native.Format.INT4,
}
# Without a gap, the same head's page in every block would fall into the same sets of the caches.
_BLOCK_GAP = 4096


@dataclass(frozen=True, eq=False)
class _Value:
    """Where an operation will leave its result."""

    buffer: Buffer
    width: int
    selected: bool


class _Recorder:
    """Adds each operation to a program. A buffer is reused once the model drops its value."""

    table: Weight | None = None
    embeddings: Buffer

    def __init__(
        self, program: _native.Program, geometry: Geometry, weights: WeightArchive
    ) -> None:
        self._program, self._geometry, self._weights = program, geometry, weights
        self._free: defaultdict[int, list[Buffer]] = defaultdict(list)

    def embed(self, table: Weight) -> _Value:
        value = self._new(table.shape[1], selected=False)
        self.table, self.embeddings = table, value.buffer
        return value

    def linear(
        self, x: _Value, linear: Linear, *, norm: Norm | None = None, residual: _Value | None = None
    ) -> _Value:
        return self._product(x, linear, norm, residual, gated=False)

    def swiglu(self, x: _Value, gate_and_up: Linear, *, norm: Norm) -> _Value:
        return self._product(x, gate_and_up, norm, None, gated=True)

    def attention(self, qkv: _Value, attention: Attention) -> _Value:
        output = self._new(self._geometry.heads * self._geometry.head_size, selected=False)
        query_norm, key_norm = (
            self._weights.array(norm.weight.name) if norm else None
            for norm in (attention.query_norm, attention.key_norm)
        )
        epsilon = attention.query_norm.epsilon if attention.query_norm else 0.0
        self._program.add_attention(
            attention.layer,
            query_norm,
            key_norm,
            epsilon,
            qkv.buffer,
            output.buffer,
            attention.window or 0,
            attention.score_factor,
        )
        return output

    def experts(
        self, x: _Value, experts: Experts, *, norm: Norm, residual: _Value | None
    ) -> _Value:
        scores = self.linear(x, experts.router, norm=norm)
        output = self._new(x.width, x.selected)
        self._program.add_experts(
            gate_and_up=[self._packed(linear) for linear in experts.gate_and_up],
            down=[self._packed(linear) for linear in experts.down],
            first=experts.first,
            total=scores.width,
            active=experts.active,
            normalize=experts.normalize,
            norm_size=x.width,
            norm_epsilon=norm.epsilon,
            selected=x.selected,
            scores=scores.buffer,
            source=x.buffer,
            residual=residual.buffer if residual else None,
            output=output.buffer,
        )
        return output

    def receive(self, width: int, action: Exchange) -> _Value:
        return self.exchange(self._new(width, selected=False), action)

    def exchange(self, x: _Value, action: Exchange) -> _Value:
        import torch

        buffer = torch.from_numpy(x.buffer[:, : x.width])

        def pause(count: int) -> None:
            action(rows := buffer[:count].contiguous())
            buffer[:count] = rows

        self._program.add_pause(pause, x.selected)
        return x

    def select(self, x: _Value) -> _Value:
        output = self._new(x.width, selected=True)
        self._program.add_select(x.buffer, output.buffer)
        return output

    def _product(
        self, x: _Value, linear: Linear, norm: Norm | None, residual: _Value | None, *, gated: bool
    ) -> _Value:
        outputs = linear.weight.shape[0]
        output = self._new(outputs // 2 if gated else outputs, x.selected)
        self._program.add_linear(
            *self._packed(linear),
            norm_size=x.width if norm else 0,
            norm_epsilon=norm.epsilon if norm else 0.0,
            gated=gated,
            selected=x.selected,
            source=x.buffer,
            residual=residual.buffer if residual else None,
            output=output.buffer,
        )
        return output

    def _packed(
        self, linear: Linear
    ) -> tuple[_native.Format, Bytes, Buffer, Buffer, Buffer | None]:
        """Its layout, weights, column and row scales, and bias."""
        name, array = linear.weight.name, self._weights.array
        (precision,) = (each for each in LAYOUTS if f"{name}:{each}" in self._weights)
        return (
            LAYOUTS[precision],
            array(f"{name}:{precision}"),
            array(f"{name}:columns"),
            array(f"{name}:rows"),
            array(f"{name}:bias") if linear.bias else None,
        )

    def _new(self, width: int, selected: bool) -> _Value:
        free = self._free[width]  # by exact width, so that the padding stays zero
        if not free:
            free.append(
                allocate(MAX_ROWS * padded(width) * 4).view(np.float32).reshape(MAX_ROWS, -1)
            )
        value = _Value(free.pop(), width, selected)
        weakref.finalize(value, free.append, value.buffer)
        return value


class CpuRunner:
    def __init__(
        self,
        network: Network,
        weights: WeightArchive,
        quantization: Quantization,
        blocks: int,
        kernels: _native.Kernels,
        pool: _native.Pool,
    ) -> None:
        shape, half = network.geometry, quantization != "none"
        page_bytes = 2 * BLOCK_TOKENS * padded(shape.head_size, 16) * (2 if half else 4)
        self.block_bytes = shape.layers * shape.kv_heads * page_bytes
        self.weight_bytes = weights.mapped_bytes
        self._cache = allocate(blocks * (self.block_bytes + _BLOCK_GAP)).reshape(blocks, -1)
        self._program = _native.Program(
            kernels,
            pool,
            self._cache,
            half,
            shape.heads,
            shape.kv_heads,
            shape.frequencies,
            MAX_ROWS,
        )
        # The program points into the archive and the recorder's buffers, so both are kept.
        self._weights = weights
        self._recorder = _Recorder(self._program, shape, weights)
        self._logits = network.forward(self._recorder)

    def run(self, spans: Sequence[Span]) -> Logits:
        tokens = [token for span in spans for token in span.tokens]
        if len(tokens) > MAX_ROWS:
            raise ValueError("The batch has more rows than the buffers.")
        if table := self._recorder.table:
            embeddings = self._recorder.embeddings[:, : table.shape[1]]
            rows = self._weights.rows(f"{table.name}:table", table.shape[1], tokens)
            embeddings[: len(tokens)] = _as_floats(rows)
            for place, given in given_rows(spans):
                embeddings[place] = given
        self._program.run([(s.position, len(s.tokens), s.outputs, s.blocks) for s in spans])
        return self._logits.buffer[: sum(span.outputs for span in spans), : self._logits.width]

    def read_block(self, block: int) -> memoryview:
        return self._cache[block, : self.block_bytes].data

    def write_block(self, block: int, data: memoryview) -> None:
        self.read_block(block)[:] = data


def _as_floats(rows: NDArray[Any]) -> NDArray[Any]:
    """NumPy has no bfloat16, so those are stored as their bits: the top half of a float32's."""
    return (rows.astype(np.uint32) << 16).view(np.float32) if rows.dtype == np.uint16 else rows
