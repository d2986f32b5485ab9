"""Runs a model's Python once, to learn its operations and the weights that they need."""

import math
import weakref
from collections import defaultdict
from collections.abc import Callable
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hearth_kernels._native import Program, RowOp
from hearth_kernels.cpu.archive import WeightArchive
from hearth_kernels.cpu.memory import allocate, padded
from hearth_kernels.cpu.products import Product, native_activation
from hearth_kernels.fusion import run_fused
from hearth_kernels.ops import (
    MAX_ROWS,
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Exchange,
    Experts,
    Linear,
    Network,
    Norm,
)
from hearth_kernels.weights import Weight

Buffer = NDArray[np.float32]
Step = Callable[[Program, WeightArchive, Buffer], None]
"""Adds an operation to a program, given the packed weights and the blocks of recurrent state."""


@dataclass(frozen=True, eq=False)
class Value:
    """Where an operation will leave its result. The buffer's columns past `width` stay zero."""

    buffer: Buffer
    width: int
    selected: bool


class Recording:
    """A buffer is used again once the model drops its value, so steps hold only buffers."""

    def __init__(self, network: Network) -> None:
        self.geometry = network.geometry
        self.steps: list[Step] = []
        self.embeddings: list[tuple[Embedding, Buffer]] = []
        self.sizes: dict[str, int] = {}  # the number of weights under each name to be packed
        self.lenders: set[tuple[int, int]] = set()  # the cache and layer of KV that is borrowed
        self._free: defaultdict[int, list[Buffer]] = defaultdict(list)
        self._kept: list[Buffer] = []
        self.result = run_fused(network, self)

    def width(self, x: Value) -> int:
        return x.width

    def embed(self, embedding: Embedding) -> Value:
        # Every table is looked up before the program runs, so no earlier step may use its buffer.
        width = embedding.table.shape[1]
        value = self._hold(_buffer(width), width, selected=False)
        self.embeddings.append((embedding, value.buffer))
        self.sizes[table_name(embedding.table)] = math.prod(embedding.table.shape)
        return value

    def norm(self, x: Value, norm: Norm) -> Value:
        output, find = self._new(x.width, x.selected), self._norm(norm)
        given = (x.width, x.selected, x.buffer, output.buffer)
        self.steps.append(
            lambda program, weights, _: program.add_rows(RowOp.NORM, *given, norm=find(weights))
        )
        return output

    def gate(self, gates: Value, x: Value, activation: Activation) -> Value:
        kind = RowOp.GATE_ALL if gates.width == 1 else RowOp.GATE
        other = _beside(x, gates, 1 if gates.width == 1 else x.width)
        output = self._new(x.width, x.selected)
        return self._rows(kind, x, output, other=other, activation=native_activation(activation))

    def add(self, x: Value, y: Value) -> Value:
        output = self._new(x.width, x.selected)
        return self._rows(RowOp.ADD, x, output, other=_beside(x, y, x.width))

    def scale(self, x: Value, factor: Weight) -> Value:
        output, find = self._new(x.width, x.selected), self._vector(factor)
        given = (x.width, x.selected, x.buffer, output.buffer)
        self.steps.append(
            lambda program, weights, _: program.add_rows(
                RowOp.SCALE, *given, number=find(weights).item()
            )
        )
        return output

    def softcap(self, x: Value, cap: float) -> Value:
        return self._rows(RowOp.SOFTCAP, x, x, number=cap)

    def columns(self, x: Value, start: int, stop: int) -> Value:
        if not 0 <= start < stop <= x.width:
            raise ValueError(f"Rows of {x.width} have no columns {start}:{stop}.")
        return self._rows(RowOp.COPY, x, self._new(stop - start, x.selected), start=start)

    def product(self, x: Value, linear: Linear, norm: Norm | None, residual: Value | None) -> Value:
        return self._product(x, Product(linear, norm), residual)

    def gated_product(
        self, x: Value, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> Value:
        return self._product(x, Product(gate_and_up, norm, activation), None)

    def mixture(
        self, x: Value, scores: Value, experts: Experts, norm: Norm | None, residual: Value | None
    ) -> Value:
        output = self._new(x.width, x.selected)
        gate_and_up = [Product(each, norm, experts.activation) for each in experts.gate_and_up]
        down = [Product(each) for each in experts.down]
        self.sizes |= {each.name: each.size for each in (*gate_and_up, *down)}
        scales = self._vector(experts.scales) if experts.scales else None
        given: dict[str, Any] = {
            "first": experts.first,
            "total": scores.width,
            "active": experts.active,
            "normalize": experts.normalize,
            "activation": native_activation(experts.activation),
            "norm_size": x.width if norm else 0,
            "norm_epsilon": norm.epsilon if norm else 0.0,
            "selected": x.selected,
            "scores": _beside(x, scores, scores.width),
            "source": x.buffer,
            "residual": _beside(x, residual, x.width) if residual else None,
            "output": output.buffer,
        }
        self.steps.append(
            lambda program, weights, _: program.add_experts(
                gate_and_up=[each.matrix_in(weights) for each in gate_and_up],
                down=[each.matrix_in(weights) for each in down],
                scales=scales(weights) if scales else None,
                **given,
            )
        )
        return output

    def attention(self, qkv: Value, attention: Attention) -> Value:
        shape, rope = self.geometry.caches[attention.cache], attention.rope
        heads = attention.heads + (0 if attention.borrows_kv else 2 * shape.kv_heads)
        output = self._new(attention.heads * shape.head_size, selected=False)
        buffers = _beside(output, qkv, heads * shape.head_size), output.buffer
        norms = attention.query_norm, attention.key_norm, attention.value_norm
        query_norm, key_norm, value_norm = map(self._norm, norms)
        sinks = self._vector(attention.sinks) if attention.sinks else None
        if attention.borrows_kv:
            self.lenders.add((attention.cache, attention.layer))
        self.steps.append(
            lambda program, weights, _: program.add_attention(
                attention.cache,
                attention.layer,
                attention.heads,
                attention.scale,
                *buffers,
                rope=astuple(rope) if rope else None,
                query_norm=query_norm(weights),
                key_norm=key_norm(weights),
                value_norm=value_norm(weights),
                sinks=sinks(weights) if sinks else None,
                borrows_kv=attention.borrows_kv,
                sees_ahead=attention.sees_ahead,
                growth=attention.growth,
            )
        )
        return output

    def delta_rule(self, qkv: Value, gates: Value, rule: DeltaRule) -> Value:
        if (shape := self.geometry.state) is None:
            raise ValueError("A recurrent layer needs a state in the geometry.")
        output = self._new(shape.value_heads * shape.value_size, selected=False)
        sizes = shape.key_heads, shape.value_heads, shape.key_size, shape.value_size
        inputs = _beside(output, qkv, shape.channels), _beside(qkv, gates, 2 * shape.value_heads)
        convolution, rates, biases = map(self._vector, (rule.convolution, rule.rates, rule.biases))
        buffers, kept = (*inputs, output.buffer), self._kept

        def step(program: Program, weights: WeightArchive, state: Buffer) -> None:
            kept.append(taps := convolution(weights).reshape(shape.channels, shape.taps).T.copy())
            program.add_delta_rule(
                state, rule.layer, *sizes, taps, rates(weights), biases(weights), *buffers
            )

        self.steps.append(step)
        return output

    def select(self, x: Value) -> Value:
        output = self._new(x.width, selected=True)
        buffers = x.buffer, output.buffer
        self.steps.append(lambda program, *_: program.add_select(*buffers))
        return output

    def receive(self, width: int, action: Exchange) -> Value:
        return self.exchange(self._new(width, selected=False), action)

    def exchange(self, x: Value, action: Exchange) -> Value:
        import torch

        buffer, selected = torch.from_numpy(x.buffer[:, : x.width]), x.selected

        def pause(count: int) -> None:
            action(rows := buffer[:count].contiguous())
            buffer[:count] = rows

        self.steps.append(lambda program, *_: program.add_pause(pause, selected))
        return x

    def _product(self, x: Value, product: Product, residual: Value | None) -> Value:
        self.sizes[product.name] = product.size
        output = self._new(product.outputs, x.selected)
        added = _beside(x, residual, output.width) if residual else None
        given = x.selected, _beside(x, x, product.inputs), added, output.buffer
        self.steps.append(
            lambda program, weights, _: product.add_to(program, product.matrix_in(weights), *given)
        )
        return output

    def _rows(self, kind: RowOp, x: Value, output: Value, **options: Any) -> Value:
        given = kind, output.width, x.selected, x.buffer, output.buffer
        self.steps.append(lambda program, *_: program.add_rows(*given, **options))
        return output

    def _vector(self, weight: Weight) -> Callable[[WeightArchive], Buffer]:
        self.sizes[weight.name] = 0  # too few to count
        return lambda weights: weights.array(weight.name)

    def _norm(self, norm: Norm | None) -> Callable[[WeightArchive], tuple[Buffer, float] | None]:
        if norm is None:
            return lambda _: None
        find = self._vector(norm.weight)
        return lambda weights: (find(weights), norm.epsilon)

    def _new(self, width: int, selected: bool) -> Value:
        free = self._free[width]  # by exact width, so that the padding stays zero
        return self._hold(free.pop() if free else _buffer(width), width, selected)

    def _hold(self, buffer: Buffer, width: int, selected: bool) -> Value:
        value = Value(buffer, width, selected)
        weakref.finalize(value, self._free[width].append, buffer)
        return value


def table_name(table: Weight) -> str:
    return f"{table.name}:table"


def _buffer(width: int) -> Buffer:
    return allocate(MAX_ROWS * padded(width) * 4).view(np.float32).reshape(MAX_ROWS, -1)


def _beside(x: Value, other: Value, width: int) -> Buffer:
    """The buffer of `other`, which must have a row of this width for each of those of `x`."""
    if other.width != width:
        raise ValueError(f"An operation needs rows of {width}, and was given {other.width}.")
    if other.selected != x.selected:
        raise ValueError("An operation mixes the selected rows with those of all tokens.")
    return other.buffer
