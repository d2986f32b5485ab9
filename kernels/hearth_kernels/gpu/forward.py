"""A network's operations on the GPU, for one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.gpu import plain
from hearth_kernels.gpu.batch import Batch, embedding_key
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.kernels import Kernel, Kernels
from hearth_kernels.gpu.loading import GpuWeights
from hearth_kernels.gpu.matrices import Matrix
from hearth_kernels.ops import (
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Exchange,
    Experts,
    Geometry,
    Linear,
    Norm,
)
from hearth_kernels.weights import Weight


@dataclass(eq=False)
class Rows:
    """A sum that is left to the next norm, which reads both terms anyway.

    Sums, and norms that no product takes, are float32: in float16 they overflow in models trained
    in bfloat16, such as Gemma. A term may be part of other rows, so nothing changes one in place.
    """

    base: Tensor
    addend: Tensor | None = None
    normed: tuple[Norm, Tensor] | None = None  # for the next product that wants the same

    def settled(self) -> Tensor:
        if self.addend is not None:
            self.base, self.addend = self.base.float() + self.addend, None
        return self.base


class GpuOps:
    def __init__(
        self,
        geometry: Geometry,
        batch: Batch,
        pools: Sequence[Tensor],
        weights: GpuWeights,
        kernels: Kernels,
        gpu: Gpu,
    ) -> None:
        self._geometry, self._batch, self._pools, self._weights = geometry, batch, pools, weights
        self._kernels, self._gpu = kernels, gpu

    def width(self, x: Rows) -> int:
        return x.base.shape[1]

    def embed(self, embedding: Embedding) -> Rows:
        return Rows(self._batch.embeddings[embedding_key(embedding)])

    def norm(self, x: Rows, norm: Norm) -> Rows:
        return Rows(self._normalize(x, norm, torch.float32))

    def product(self, x: Rows, linear: Linear, norm: Norm | None, residual: Rows | None) -> Rows:
        return _plus(self._multiply(self._operand(x, norm), linear), residual)

    def gated_product(
        self, x: Rows, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> Rows:
        gates, values = self._multiply(self._operand(x, norm), gate_and_up).chunk(2, dim=1)
        return self.gate(Rows(gates), Rows(values), activation)

    def mixture(
        self, x: Rows, scores: Rows, experts: Experts, norm: Norm | None, residual: Rows | None
    ) -> Rows:
        rows = self._operand(x, norm)
        if not len(rows):
            return _plus(rows, residual)
        [gate_and_up], [down] = map(self._matrices, (experts.gate_and_up[0], experts.down[0]))
        chosen, shares = self._kernels(plain.route)(
            scores.settled().contiguous(),
            self._vector(experts.scales) if experts.scales else None,
            experts.active,
            experts.normalize,
            experts.first,
            len(down),
        )
        mixed = self._kernels(plain.mix_experts, down.coding)(
            rows, chosen, shares, gate_and_up, down, experts.activation, self._gpu.processors
        )
        return _plus(mixed, residual)

    def gate(self, gates: Rows, x: Rows, activation: Activation) -> Rows:
        gate = self._kernel(plain.gate, x)
        return Rows(gate(gates.settled(), x.settled(), activation, self._gpu.dtype))

    def add(self, x: Rows, y: Rows) -> Rows:
        return _plus(y.settled(), x)

    def scale(self, x: Rows, factor: Weight) -> Rows:
        rows = x.settled()
        return Rows(torch.mul(rows, self._vector(factor), out=rows.new_empty(rows.shape)))

    def softcap(self, x: Rows, cap: float) -> Rows:
        return Rows(self._kernel(plain.softcap, x)(x.settled().contiguous(), cap))

    def columns(self, x: Rows, start: int, stop: int) -> Rows:
        return Rows(x.settled()[:, start:stop])

    def attention(self, qkv: Rows, attention: Attention) -> Rows:
        batch = self._batch
        paging = batch.paging[attention.cache, attention.heads]
        norms = tuple(
            (self._vector(norm.weight), norm.epsilon) if norm else (None, 0.0)
            for norm in (attention.query_norm, attention.key_norm, attention.value_norm)
        )
        queries, pages = self._kernels(plain.rotate_and_store)(
            qkv.settled(),
            self._pools[attention.cache][:, attention.layer],
            batch,
            paging,
            norms,
            attention.rope,
            attention.growth,
            not attention.borrows_kv,
        )
        sinks = self._vector(attention.sinks) if attention.sinks else None
        reach = batch.reach if attention.sees_ahead else batch.positions
        attend = self._kernels(plain.attend)
        return Rows(attend(queries, pages, batch, paging, reach, sinks, attention.scale))

    def delta_rule(self, qkv: Rows, gates: Rows, rule: DeltaRule) -> Rows:
        shape, states = self._geometry.state, self._pools[-1][:, rule.layer]
        assert shape is not None
        sizes = (shape.value_heads, shape.key_size, shape.value_size)
        split = shape.value_heads * shape.key_size * shape.value_size
        convolved, _ = self._kernels(plain.convolve)(
            qkv.settled(),
            states[:, split:].unflatten(1, (shape.taps - 1, shape.channels)),
            self._batch,
            self._vector(rule.convolution),
        )
        mixed, _ = self._kernels(plain.recur)(
            convolved,
            gates.settled(),
            states[:, :split].unflatten(1, sizes),
            self._batch,
            self._vector(rule.rates),
            self._vector(rule.biases),
        )
        return Rows(mixed)

    def select(self, x: Rows) -> Rows:
        return Rows(x.settled().index_select(0, self._batch.selected))

    def receive(self, width: int, action: Exchange) -> Rows:
        action(rows := torch.zeros(len(self._batch.positions), width, device=self._gpu.device))
        return Rows(rows)

    def exchange(self, x: Rows, action: Exchange) -> Rows:
        rows = x.settled().to(torch.float32, copy=True, memory_format=torch.contiguous_format)
        action(rows)
        return Rows(rows)

    def _kernel(self, kernel: Kernel, x: Rows) -> Kernel:
        """There is no launch of no programs."""
        return self._kernels(kernel) if len(x.base) else kernel

    def _operand(self, x: Rows, norm: Norm | None) -> Tensor:
        if norm is None:
            return x.settled().to(self._gpu.dtype).contiguous()
        if x.normed is None or x.normed[0] != norm:
            x.normed = norm, self._normalize(x, norm, self._gpu.dtype)
        return x.normed[1]

    def _normalize(self, x: Rows, norm: Norm, dtype: torch.dtype) -> Tensor:
        addend = None if x.addend is None else x.addend.contiguous()
        x.base, normed = self._kernel(plain.normalize, x)(
            x.base.contiguous(), addend, self._vector(norm.weight), norm.epsilon, dtype
        )
        x.addend = None
        return normed

    def _vector(self, weight: Weight) -> Tensor:
        return self._weights.vectors[weight.name]

    def _matrices(self, linear: Linear) -> list[Matrix]:
        return self._weights.matrices[linear.weight.name]

    def _multiply(self, x: Tensor, linear: Linear) -> Tensor:
        parts = [self._multiply_by(x, matrix) for matrix in self._matrices(linear)]
        return torch.cat(parts, dim=1) if len(parts) > 1 else parts[0]

    def _multiply_by(self, x: Tensor, matrix: Matrix) -> Tensor:
        if not len(x):
            return x.new_empty(0, matrix.outputs)
        if matrix.coding == "float":  # which cuBLAS does best
            bias = None if matrix.bias is None else matrix.bias[0]
            return F.linear(x.to(matrix.codes.dtype), matrix.codes[0], bias)
        return self._kernels(plain.multiply, matrix.coding)(x, matrix, self._gpu.processors)


def _plus(term: Tensor, residual: Rows | None) -> Rows:
    return Rows(term) if residual is None else Rows(residual.settled(), term)
