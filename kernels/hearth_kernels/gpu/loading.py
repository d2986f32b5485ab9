"""Brings a network's weights to the GPU, and notes what its batches will need."""

from collections.abc import Sequence

import torch
from torch import Tensor

from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.matrices import Matrix, load_matrices, stored_alike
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
    Quantization,
)
from hearth_kernels.reference import CPU
from hearth_kernels.weights import Weight


class GpuWeights:
    """As the operations of one pass, it loads each weight that they name. Rows are their width."""

    def __init__(self, geometry: Geometry, gpu: Gpu, quantization: Quantization) -> None:
        # One below the other. Experts' are one, under the first expert's name.
        self.matrices: dict[str, list[Matrix]] = {}
        self.vectors: dict[str, Tensor] = {}  # in float32; a convolution's is [taps, channels]
        self.embeddings: set[Embedding] = set()
        self.attentions: list[Attention] = []
        self.has_exchanges = False
        self._geometry, self._gpu, self._quantization = geometry, gpu, quantization

    def width(self, x: int) -> int:
        return x

    def embed(self, embedding: Embedding) -> int:
        self.embeddings.add(embedding)
        return embedding.table.shape[1]

    def norm(self, x: int, norm: Norm | None) -> int:
        self._load_vectors(norm.weight if norm else None)
        return x

    def product(self, x: int, linear: Linear, norm: Norm | None, residual: int | None) -> int:
        self.norm(x, norm)
        dtype = torch.float32 if linear.exact else self._gpu.dtype
        self._keep(
            linear, [self._lay_out([run], dtype) for run in stored_alike(linear, self._gpu.device)]
        )
        return linear.weight.shape[0]

    def gated_product(
        self, x: int, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> int:
        return self.product(x, gate_and_up, norm, None) // 2

    def mixture(
        self, x: int, scores: int, experts: Experts, norm: Norm | None, residual: int | None
    ) -> int:
        for linears in (experts.gate_and_up, experts.down):
            self._keep(linears[0], [self._lay_out(linears, self._gpu.dtype)])
        self._load_vectors(experts.scales)
        return self.norm(x, norm)

    def attention(self, qkv: int, attention: Attention) -> int:
        size = self._geometry.caches[attention.cache].head_size
        for norm in filter(None, (attention.query_norm, attention.key_norm, attention.value_norm)):
            if norm.weight.shape != (size,):
                raise ValueError(f"{norm.weight.name} is not of the size of a head, {size}.")
            self._load_vectors(norm.weight)
        self._load_vectors(attention.sinks)
        self.attentions.append(attention)
        return attention.heads * size

    def delta_rule(self, qkv: int, gates: int, rule: DeltaRule) -> int:
        assert self._geometry.state is not None
        self._load_vectors(rule.convolution, rule.rates, rule.biases)
        return self._geometry.state.value_heads * self._geometry.state.value_size

    def gate(self, gates: int, x: int, activation: Activation) -> int:
        return x

    def add(self, x: int, y: int) -> int:
        return x

    def scale(self, x: int, factor: Weight) -> int:
        self._load_vectors(factor)
        return x

    def softcap(self, x: int, cap: float) -> int:
        return x

    def columns(self, x: int, start: int, stop: int) -> int:
        return stop - start

    def select(self, x: int) -> int:
        return x

    def receive(self, width: int, action: Exchange) -> int:
        return self.exchange(width, action)

    def exchange(self, x: int, action: Exchange) -> int:
        self.has_exchanges = True
        return x

    def _lay_out(self, linears: Sequence[Linear], dtype: torch.dtype) -> Matrix:
        return load_matrices(linears, self._quantization, self._gpu.device, dtype).to(CPU)

    def _keep(self, linear: Linear, matrices: Sequence[Matrix]) -> None:
        """A matrix is laid out on the GPU, and waits on the host until the scraps are freed.

        PyTorch would otherwise keep it in a larger block that they had used, whose rest is lost to
        the KV cache. Over a model, that comes to as much as a tenth of the weights.
        """
        self._gpu.release_memory()
        self.matrices[linear.weight.name] = [each.to(self._gpu.device) for each in matrices]

    def _load_vectors(self, *weights: Weight | None) -> None:
        for weight in filter(None, weights):
            vector = weight.read().t().contiguous()
            self.vectors[weight.name] = vector.to(self._gpu.device, torch.float32, copy=True)
