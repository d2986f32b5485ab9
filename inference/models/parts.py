"""The pieces that layers are made of. Each takes rows and gives rows."""

from dataclasses import dataclass
from typing import Generic, Protocol

from hearth_kernels.ops import (
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Exchange,
    Experts,
    Linear,
    Norm,
    Ops,
    Rows,
)
from hearth_kernels.weights import Weight


@dataclass
class Pass(Generic[Rows]):
    """One forward pass."""

    ops: Ops[Rows]
    all_reduce: Exchange | None = None  # sums the results of ranks that share a layer
    layer_inputs: Rows | None = None  # Gemma 4's second embedding, with columns for each layer

    def summed(self, x: Rows) -> Rows:
        return self.ops.exchange(x, self.all_reduce) if self.all_reduce else x


class Part(Protocol):
    def __call__(self, run: Pass[Rows], x: Rows) -> Rows: ...


Layer = tuple[Part, ...]
"""Only its first part lets a token see others."""


class Chain:
    def __init__(self, *parts: Part) -> None:
        self.parts = parts

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        for part in self.parts:
            x = part(run, x)
        return x


class Residual(Chain):
    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        return run.ops.add(x, super().__call__(run, x))


@dataclass(frozen=True)
class Sum:
    first: Part
    second: Part

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        return run.ops.add(self.first(run, x), self.second(run, x))


@dataclass(frozen=True)
class Normed:
    norm: Norm

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        return run.ops.norm(x, self.norm)


@dataclass(frozen=True)
class Scaled:
    factor: Weight

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        return run.ops.scale(x, self.factor)


@dataclass(frozen=True)
class SelfAttention:
    qkv: Linear
    attention: Attention
    out: Linear
    gate: Linear | None = None

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        ops = run.ops
        mixed = ops.attention(ops.linear(x, self.qkv), self.attention)
        if self.gate:
            mixed = ops.gate(ops.linear(x, self.gate), mixed, Activation("sigmoid"))
        return run.summed(ops.linear(mixed, self.out))


@dataclass(frozen=True)
class GatedDeltaNet:
    qkv: Linear
    gates: Linear
    rule: DeltaRule
    norm: Norm  # of each head
    output_gate: Linear
    out: Linear

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        ops = run.ops
        mixed = ops.delta_rule(ops.linear(x, self.qkv), ops.linear(x, self.gates), self.rule)
        mixed = ops.gate(ops.linear(x, self.output_gate), ops.norm(mixed, self.norm), Activation())
        return run.summed(ops.linear(mixed, self.out))


@dataclass(frozen=True)
class Mlp:
    gate_and_up: Linear
    down: Linear
    activation: Activation
    gate: Linear | None = None  # one number for each token, as a shared expert has

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        ops = run.ops
        result = ops.linear(ops.glu(ops.linear(x, self.gate_and_up), self.activation), self.down)
        if self.gate:
            result = ops.gate(ops.linear(x, self.gate), result, Activation("sigmoid"))
        return run.summed(result)


@dataclass(frozen=True)
class Mixture:
    router: Linear
    experts: Experts
    norms: tuple[Norm, Norm] | None = None  # where the router and the experts each have their own

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        ops = run.ops
        scored, given = [ops.norm(x, norm) for norm in self.norms] if self.norms else (x, x)
        return run.summed(ops.experts(given, ops.linear(scored, self.router), self.experts))


@dataclass(frozen=True)
class LayerInputs:
    """A second table and a projection of the first, which are mixed for each layer."""

    table: Embedding
    projection: Linear
    norm: Norm  # of each layer's columns

    @property
    def width(self) -> int:
        return self.projection.weight.shape[0]

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        ops, width = run.ops, self.projection.weight.shape[1]
        projected = ops.scale(ops.linear(x, self.projection), Weight.constant(width**-0.5))
        both = ops.add(ops.norm(projected, self.norm), ops.embed(self.table))
        return ops.scale(both, Weight.constant(0.5**0.5))


@dataclass(frozen=True)
class LayerInputGate:
    gate: Linear
    out: Linear
    activation: Activation
    columns: range

    def __call__(self, run: Pass[Rows], x: Rows) -> Rows:
        assert run.layer_inputs is not None
        ops = run.ops
        own = ops.columns(run.layer_inputs, self.columns.start, self.columns.stop)
        return ops.linear(ops.gate(ops.linear(x, self.gate), own, self.activation), self.out)


@dataclass(frozen=True)
class Stack:
    """A whole model, or the layers of one rank's share of it."""

    embedding: Embedding
    layers: tuple[Layer, ...]
    final_norm: Norm
    head: Linear
    softcap: float | None = None
    layer_inputs: LayerInputs | None = None

    def embed(self, run: Pass[Rows]) -> Rows:
        x = run.ops.embed(self.embedding)
        if self.layer_inputs:
            run.layer_inputs = self.layer_inputs(run, x)
        return x

    def hidden(self, run: Pass[Rows], x: Rows, *, select: bool) -> Rows:
        for layer in self.layers:
            for part in layer:
                x = part(run, x)
                if select and layer is self.layers[-1] and part is layer[0]:
                    x = run.ops.select(x)  # the other rows have left all that later tokens need
                    if run.layer_inputs is not None:
                        run.layer_inputs = run.ops.select(run.layer_inputs)
        return x

    def logits(self, ops: Ops[Rows], x: Rows) -> Rows:
        logits = ops.linear(ops.norm(x, self.final_norm), self.head)
        return ops.softcap(logits, self.softcap) if self.softcap else logits

    def forward(self, ops: Ops[Rows]) -> Rows:
        run = Pass(ops)
        return self.logits(ops, self.hidden(run, self.embed(run), select=True))
