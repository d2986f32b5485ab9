"""Joins a matrix product with the norm before it, and with the gate or the sum after it.

Norms and products are put off until it is known what uses them. So a model must not spoil rows
whose norm it has yet to use, and a product that it adds or gates must have no other use.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Generic, Protocol

from hearth_kernels.ops import (
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Exchange,
    Experts,
    Linear,
    Network,
    Norm,
    RowOps,
    Rows,
)
from hearth_kernels.weights import Weight


class FusedOps(RowOps[Rows], Protocol[Rows]):
    def width(self, x: Rows) -> int: ...

    def product(self, x: Rows, linear: Linear, norm: Norm | None, residual: Rows | None) -> Rows:
        """`residual + linear(norm(x))`. The norm is as wide as the row, here and below."""

    def gated_product(
        self, x: Rows, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> Rows:
        """`glu(gate_and_up(norm(x)))`."""

    def mixture(
        self, x: Rows, scores: Rows, experts: Experts, norm: Norm | None, residual: Rows | None
    ) -> Rows:
        """`residual + experts(norm(x), scores)`."""


def run_fused(network: Network, ops: FusedOps[Rows]) -> Rows:
    return network.forward(Fuser(ops)).rows


class Pending(Generic[Rows]):
    """Rows that are computed when first needed, and the ways to compute them within another."""

    def __init__(
        self,
        compute: Callable[[], Rows],
        *,
        normed: tuple[Rows, Norm] | None = None,
        plus: Callable[[Rows], Rows] | None = None,
        gated: Callable[[Activation], Rows] | None = None,
    ) -> None:
        self._compute, self.normed, self.plus, self.gated = compute, normed, plus, gated

    @cached_property
    def rows(self) -> Rows:
        rows = self._compute()
        del self._compute  # and with it the inputs, whose buffers can then be used again
        self.plus = self.gated = None
        return rows

    @property
    def source(self) -> tuple[Rows, Norm | None]:
        return self.normed or (self.rows, None)


def _done(rows: Rows) -> Pending[Rows]:
    return Pending(lambda: rows)


class Fuser(Generic[Rows]):
    def __init__(self, ops: FusedOps[Rows]) -> None:
        self._ops = ops

    def norm(self, x: Pending[Rows], norm: Norm) -> Pending[Rows]:
        is_whole = self._ops.width(x.rows) == norm.weight.shape[0]
        compute = partial(self._ops.norm, x.rows, norm)
        return Pending(compute, normed=(x.rows, norm) if is_whole else None)

    def linear(self, x: Pending[Rows], linear: Linear) -> Pending[Rows]:
        rows, norm = x.source
        plus = partial(self._ops.product, rows, linear, norm)
        gated = partial(self._ops.gated_product, rows, linear, norm)
        return Pending(partial(plus, None), plus=plus, gated=gated)

    def experts(self, x: Pending[Rows], scores: Pending[Rows], experts: Experts) -> Pending[Rows]:
        rows, norm = x.source
        plus = partial(self._ops.mixture, rows, scores.rows, experts, norm)
        return Pending(partial(plus, None), plus=plus)

    def glu(self, x: Pending[Rows], activation: Activation) -> Pending[Rows]:
        if x.gated:
            return _done(x.gated(activation))
        half = self._ops.width(x.rows) // 2
        return self.gate(self.columns(x, 0, half), self.columns(x, half, 2 * half), activation)

    def add(self, x: Pending[Rows], y: Pending[Rows]) -> Pending[Rows]:
        return _done(y.plus(x.rows) if y.plus else self._ops.add(x.rows, y.rows))

    def embed(self, embedding: Embedding) -> Pending[Rows]:
        return _done(self._ops.embed(embedding))

    def gate(self, gates: Pending[Rows], x: Pending[Rows], activation: Activation) -> Pending[Rows]:
        return _done(self._ops.gate(gates.rows, x.rows, activation))

    def scale(self, x: Pending[Rows], factor: Weight) -> Pending[Rows]:
        return _done(self._ops.scale(x.rows, factor))

    def softcap(self, x: Pending[Rows], cap: float) -> Pending[Rows]:
        return _done(self._ops.softcap(x.rows, cap))

    def columns(self, x: Pending[Rows], start: int, stop: int) -> Pending[Rows]:
        return _done(self._ops.columns(x.rows, start, stop))

    def attention(self, qkv: Pending[Rows], attention: Attention) -> Pending[Rows]:
        return _done(self._ops.attention(qkv.rows, attention))

    def delta_rule(
        self, qkv: Pending[Rows], gates: Pending[Rows], rule: DeltaRule
    ) -> Pending[Rows]:
        return _done(self._ops.delta_rule(qkv.rows, gates.rows, rule))

    def select(self, x: Pending[Rows]) -> Pending[Rows]:
        return _done(self._ops.select(x.rows))

    def receive(self, width: int, action: Exchange) -> Pending[Rows]:
        return _done(self._ops.receive(width, action))

    def exchange(self, x: Pending[Rows], action: Exchange) -> Pending[Rows]:
        return _done(self._ops.exchange(x.rows, action))
