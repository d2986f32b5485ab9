"""Packs a network by running it once over typical text.

Each matrix is packed as the pass reaches it, when its inputs are known, and is then dropped. So
the model is never in memory whole, and the file has the weights in the order they are read in.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels.cpu.archive import Writer
from hearth_kernels.cpu.memory import padded
from hearth_kernels.cpu.quantize import (
    PANEL,
    ErrorFeedback,
    balance,
    pack_float32,
    pack_int4,
    pack_int8,
    pad_to,
)
from hearth_kernels.ops import (
    BLOCK_TOKENS,
    Attention,
    Linear,
    Network,
    Norm,
    Quantization,
    Span,
)
from hearth_kernels.reference import CPU, ReferenceOps, empty_cache
from hearth_kernels.weights import Weight

_SLICE_WEIGHTS = 1 << 22  # how many are held as float32 at a time
_OUTPUT_ROWS = 160  # logits are wide, so the last layer sees only this many tokens
_EXPERT_ROWS = 64  # an expert that fewer tokens choose is shown others too
_MASSIVE = 20
_SINK_TOKENS = 4  # the first tokens have huge activations that say nothing about the others


def pack_network(
    network: Network, quantization: Quantization, threads: int, writer: Writer
) -> None:
    torch.set_num_threads(threads)
    tokens = [0] if quantization == "none" else network.typical_tokens()
    with torch.inference_mode():
        network.forward(_Packer(network, list(tokens), quantization, writer))


class _Packer(ReferenceOps):
    def __init__(
        self, network: Network, tokens: list[int], quantization: Quantization, writer: Writer
    ) -> None:
        blocks = padded(len(tokens), BLOCK_TOKENS) // BLOCK_TOKENS
        span = Span(tokens, 0, range(blocks), min(len(tokens), _OUTPUT_ROWS))
        cache = empty_cache(network.geometry, blocks, torch.float32, CPU)
        cache = cache[:, :1].expand_as(cache)  # a single pass, so the layers can share one
        super().__init__(network.geometry, [span], cache, lambda weight: weight.read().float())
        self._tokens, self._quantization, self._writer = tokens, quantization, writer

    def embed(self, table: Weight) -> Tensor:
        stored = table.read()
        bits = stored.view(torch.uint16) if stored.dtype == torch.bfloat16 else stored
        self._writer.add(f"{table.name}:table", [bits.numpy()], mapped=False)
        return F.embedding(torch.tensor(self._tokens), stored).float()

    def linear(
        self, x: Tensor, linear: Linear, *, norm: Norm | None = None, residual: Tensor | None = None
    ) -> Tensor:
        product = self._pack(x, linear, norm, gated=False)
        return product if residual is None else residual + product

    def swiglu(self, x: Tensor, gate_and_up: Linear, *, norm: Norm) -> Tensor:
        product = self._pack(x, gate_and_up, norm, gated=True)
        gate, up = torch.unflatten(product, 1, (-1, 2, PANEL // 2)).unbind(2)
        return (F.silu(gate) * up).flatten(1)[:, : gate_and_up.weight.shape[0] // 2]

    def attention(self, qkv: Tensor, attention: Attention) -> Tensor:
        for norm in filter(None, (attention.query_norm, attention.key_norm)):
            self._writer.add(norm.weight.name, [self.fetch(norm.weight).numpy()])
        return super().attention(qkv, attention)

    def score_experts(self, x: Tensor, router: Linear, norm: Norm) -> Tensor:
        """Unquantized: it is small, and a close call that tips changes the whole row."""
        return self._pack(x, router, norm, gated=False, exact=True)

    def rows_for(self, shares: Tensor) -> Tensor:
        count = max(int(shares.count_nonzero()), _EXPERT_ROWS)
        return shares.argsort(descending=True, stable=True)[:count].sort().values

    def _pack(
        self, x: Tensor, linear: Linear, norm: Norm | None, *, gated: bool, exact: bool = False
    ) -> Tensor:
        """Write one matrix and return its product with x, in the packed order of rows."""
        name, (outputs, inputs) = linear.weight.name, linear.weight.shape
        x, quantization = self.normalize(x, norm), "none" if exact else self._quantization
        if quantization == "int4" and (linear.sensitive or _has_massive_rows(x)):
            quantization = "int8"
        slices = _in_packed_order(linear.weight.read(), gated).split(
            padded(_SLICE_WEIGHTS // inputs, PANEL)
        )
        factors = torch.ones(inputs)
        if quantization != "none":
            energy = torch.stack([rows.float().square().sum(0) for rows in slices]).sum(0)
            factors = balance(x[_SINK_TOKENS:].square().sum(0), energy)

        pack = pack_float32 if quantization == "none" else pack_int8
        if quantization == "int4":
            pack = partial(
                pack_int4, feedback=ErrorFeedback(pad_to(x / factors, len(x), padded(inputs)))
            )

        products, row_scales = [], []

        def panels() -> Iterator[NDArray[Any]]:
            for stored in slices:
                rows = stored.float()
                products.append(x @ rows.T)
                scaled = pad_to(rows * factors, len(rows), padded(inputs))
                packed, scales = pack(scaled)
                row_scales.append(scales.numpy())
                yield packed.numpy()

        column_scale = (self.fetch(norm.weight) if norm else 1) / factors
        self._writer.add(f"{name}:columns", [pad_to(column_scale[None], 1, padded(inputs)).numpy()])
        self._writer.add(f"{name}:{quantization}", panels())
        self._writer.add(f"{name}:rows", row_scales)
        product = torch.cat(products, dim=1)
        if linear.bias:
            bias = _in_packed_order(self.fetch(linear.bias)[:, None], gated).flatten()
            self._writer.add(f"{name}:bias", [bias.numpy()])
            product += bias
        return product if gated else product[:, :outputs]


def _has_massive_rows(x: Tensor) -> bool:
    """A few matrices build the huge activations that attention rests on. Four bits spoil them."""
    norms = x.norm(dim=1)
    return bool(norms.max() > _MASSIVE * norms.median())


def _in_packed_order(matrix: Tensor, gated: bool) -> Tensor:
    """Pad the rows. In a gated matrix, put each 16 gate rows just before their 16 up rows."""
    parts = [
        part if len(part) == padded(len(part)) else pad_to(part, padded(len(part)), part.shape[1])
        for part in matrix.chunk(2 if gated else 1)
    ]
    if not gated:
        return parts[0]
    return torch.stack([part.unflatten(0, (-1, PANEL // 2)) for part in parts], 1).flatten(0, 2)
