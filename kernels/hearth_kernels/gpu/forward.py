"""A network's operations on the GPU, for one batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.gpu import plain
from hearth_kernels.gpu.batch import Batch
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.matrices import Matrix, load_matrices
from hearth_kernels.ops import Attention, Exchange, Experts, Linear, Norm, Quantization
from hearth_kernels.reference import CPU
from hearth_kernels.weights import Weight


class GpuWeights:
    """As the operations of one pass, it loads each weight that they name, and computes nothing."""

    def __init__(self, gpu: Gpu, quantization: Quantization) -> None:
        self.table: Tensor | None = None
        self.matrices: dict[str, Matrix] = {}  # an expert's are under the first expert's name
        self.norms: dict[str, Tensor] = {}
        self.has_exchanges = False
        self._gpu, self._quantization = gpu, quantization

    def embed(self, table: Weight) -> None:
        self.table = table.read()

    def linear(
        self, x: None, linear: Linear, *, norm: Norm | None = None, residual: None = None
    ) -> None:
        self._load([linear], self._quantization)
        self._load_norms(norm)

    def swiglu(self, x: None, gate_and_up: Linear, *, norm: Norm) -> None:
        self.linear(x, gate_and_up, norm=norm)

    def attention(self, qkv: None, attention: Attention) -> None:
        self._load_norms(attention.query_norm, attention.key_norm)

    def experts(self, x: None, experts: Experts, *, norm: Norm, residual: None) -> None:
        self._load([experts.router], "none")
        self._load(experts.gate_and_up, self._quantization)
        self._load(experts.down, self._quantization)
        self._load_norms(norm)

    def select(self, x: None) -> None:
        pass

    def receive(self, width: int, action: Exchange) -> None:
        self.has_exchanges = True

    def exchange(self, x: None, action: Exchange) -> None:
        self.has_exchanges = True

    def _load(self, linears: Sequence[Linear], quantization: Quantization) -> None:
        """The matrix is laid out on the GPU, and waits on the host until the scraps are freed.

        PyTorch would otherwise keep it in a larger block that they had used, whose rest is lost to
        the KV cache. Over a model, that comes to as much as a tenth of the weights.
        """
        gpu = self._gpu
        matrix = load_matrices(linears, quantization, gpu.device, gpu.dtype).to(CPU)
        gpu.release_memory()
        self.matrices[linears[0].weight.name] = matrix.to(gpu.device)

    def _load_norms(self, *norms: Norm | None) -> None:
        for norm in filter(None, norms):
            self.norms[norm.weight.name] = norm.weight.read().to(self._gpu.device, torch.float32)


@dataclass(eq=False)
class Rows:
    """A sum that is left to the next norm, which reads both terms anyway.

    The residual stream is float32, since in float16 it overflows in models trained in bfloat16.
    """

    base: Tensor
    addend: Tensor | None = None

    def settled(self) -> Tensor:
        if self.addend is not None:
            self.base, self.addend = self.base + self.addend, None
        return self.base


class GpuOps:
    def __init__(
        self, batch: Batch, cache: Tensor, weights: GpuWeights, kernels: Kernels, gpu: Gpu
    ) -> None:
        self._batch, self._cache, self._weights = batch, cache, weights
        self._kernels, self._gpu = kernels, gpu

    def embed(self, table: Weight) -> Rows:
        assert self._batch.embeddings is not None
        return Rows(self._batch.embeddings)

    def linear(
        self, x: Rows, linear: Linear, *, norm: Norm | None = None, residual: Rows | None = None
    ) -> Rows:
        return _plus(self._multiply(self._normalize(x, norm), linear), residual)

    def swiglu(self, x: Rows, gate_and_up: Linear, *, norm: Norm) -> Rows:
        both = self.linear(x, gate_and_up, norm=norm).base
        return Rows(self._kernels(plain.swiglu)(both) if len(both) else plain.swiglu(both))

    def attention(self, qkv: Rows, attention: Attention) -> Rows:
        query_norm, key_norm = (
            self._weights.norms[norm.weight.name] if norm else None
            for norm in (attention.query_norm, attention.key_norm)
        )
        epsilon = attention.query_norm.epsilon if attention.query_norm else 0.0
        queries, pages = self._kernels(plain.rotate_and_store)(
            self._normalize(qkv, None),
            self._cache[:, attention.layer],
            self._batch,
            query_norm,
            key_norm,
            epsilon,
        )
        attend = self._kernels(plain.attend)
        return Rows(attend(queries, pages, self._batch, attention.window, attention.score_factor))

    def experts(self, x: Rows, experts: Experts, *, norm: Norm, residual: Rows | None) -> Rows:
        normed = self._normalize(x, norm)
        if not len(normed):
            return _plus(normed, residual)
        gate_and_up, down = self._matrix(experts.gate_and_up[0]), self._matrix(experts.down[0])
        scores = self._multiply(normed, experts.router)
        chosen, shares = self._kernels(plain.route)(
            scores, experts.active, experts.normalize, experts.first, len(down)
        )
        mix = self._kernels(plain.mix_experts, down.coding)
        return _plus(mix(normed, chosen, shares, gate_and_up, down, self._gpu.processors), residual)

    def select(self, x: Rows) -> Rows:
        return Rows(x.settled().index_select(0, self._batch.selected))

    def receive(self, width: int, action: Exchange) -> Rows:
        rows = torch.zeros(len(self._batch.positions), width, device=self._gpu.device)
        return self.exchange(Rows(rows), action)

    def exchange(self, x: Rows, action: Exchange) -> Rows:
        action(rows := x.settled().float())
        return Rows(rows)

    def _normalize(self, x: Rows, norm: Norm | None) -> Tensor:
        if norm is None or not len(x.base):
            return x.settled().to(self._gpu.dtype)
        weight = self._weights.norms[norm.weight.name]
        normalize = self._kernels(plain.normalize)
        x.base, normed = normalize(x.base, x.addend, weight, norm.epsilon, self._gpu.dtype)
        x.addend = None
        return normed

    def _matrix(self, linear: Linear) -> Matrix:
        return self._weights.matrices[linear.weight.name]

    def _multiply(self, x: Tensor, linear: Linear) -> Tensor:
        matrix = self._matrix(linear)
        if not len(x):
            return x.new_empty(0, matrix.outputs)
        if matrix.coding == "float":  # which cuBLAS does best
            return F.linear(x, matrix.codes[0], None if matrix.bias is None else matrix.bias[0])
        return self._kernels(plain.multiply, matrix.coding)(x, matrix, self._gpu.processors)


def _plus(product: Tensor, residual: Rows | None) -> Rows:
    return Rows(product) if residual is None else Rows(residual.settled(), product)
