"""Packs a network by running it once over typical text.

Each matrix is packed as the pass reaches it, when its inputs are known, and is then dropped. So
the model is never in memory whole, and the file has the weights in the order they are read in.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from hearth_kernels import _native
from hearth_kernels.cpu.archive import Writer
from hearth_kernels.cpu.matrices import MatrixPacker
from hearth_kernels.cpu.products import Product
from hearth_kernels.cpu.recorder import Recording, table_name
from hearth_kernels.fusion import run_fused
from hearth_kernels.ops import (
    Activation,
    Attention,
    DeltaRule,
    Linear,
    Network,
    Norm,
    Quantization,
    opening_span,
)
from hearth_kernels.reference import CPU, ReferenceOps, empty_pools
from hearth_kernels.weights import Quantized, Weight

_OUTPUT_ROWS = 160  # logits are wide, so the last layer sees only this many tokens
_EXPERT_ROWS = 64  # an expert that fewer tokens choose is shown others too
_TABLE_SLICE = 1 << 23  # weights
# Of the weights that are read at once: a share of the model's, since it will need more to run.
_READ_SHARE, _FEWEST_READ = 1 / 32, 1 << 25
_TABLE_COST = 0.1  # of copying a weight, over packing one


def pack_network(
    network: Network,
    quantization: Quantization,
    threads: int,
    writer: Writer,
    report: Callable[[float], None],
) -> None:
    """`report` is told the share that is done."""
    torch.set_num_threads(threads)
    with torch.inference_mode():
        run_fused(network, _Packer(network, quantization, threads, writer, report))


class _Packer(ReferenceOps):
    def __init__(
        self,
        network: Network,
        quantization: Quantization,
        threads: int,
        writer: Writer,
        report: Callable[[float], None],
    ) -> None:
        recording, geometry = Recording(network), network.geometry
        tokens = [0] if quantization == "none" else list(network.typical_tokens())
        span = opening_span(geometry, tokens, min(len(tokens), _OUTPUT_ROWS))
        # In a single pass the layers of a pool can share one, but for those whose KV is borrowed.
        self._own_layers = {key: layer for layer, key in enumerate(sorted(recording.lenders), 1)}
        geometry = replace(
            geometry,
            caches=tuple(
                replace(each, layers=1 + len(self._own_layers)) for each in geometry.caches
            ),
            state=replace(geometry.state, layers=1) if geometry.state else None,
        )
        blocks = [*map(len, span.blocks), 1][: len(geometry.pools)]
        pools = empty_pools(geometry, blocks, torch.float32, CPU)
        super().__init__(geometry, [span], pools, self._keep)

        tables = {table_name(embedding.table) for embedding, _ in recording.embeddings}
        self._costs = {
            name: size * (_TABLE_COST if name in tables else 1)
            for name, size in recording.sizes.items()
        }
        self._total, self._done = max(sum(self._costs.values()), 1), 0.0
        self._quantization, self._writer, self._report = quantization, writer, report
        self._matrices = MatrixPacker(
            quantization,
            writer,
            _native.supported_kernels()[0],
            _native.Pool(threads),
            max(int(self._total * _READ_SHARE), _FEWEST_READ),
        )

    def look_up(self, table: Weight, tokens: Tensor) -> Tensor:
        name, (count, width) = table_name(table), table.shape
        found, step = torch.empty(len(tokens), width), max(_TABLE_SLICE // width, 1)
        cost = self._costs.pop(name, 0)

        def slices() -> Iterator[NDArray[Any]]:
            for start in range(0, count, step):
                rows = table.rows(start, min(start + step, count)).stored()
                if isinstance(rows, Quantized):  # which has fewer bits than a half
                    rows = rows.floats() if self._quantization == "none" else rows.floats().half()
                is_here = (start <= tokens) & (tokens < start + step)
                found[is_here] = rows[tokens[is_here] - start].float()
                self._advance(cost * len(rows) / count)
                yield (rows.view(torch.uint16) if rows.dtype == torch.bfloat16 else rows).numpy()

        self._writer.add_table(name, slices())
        return found

    def product(
        self, x: Tensor, linear: Linear, norm: Norm | None, residual: Tensor | None
    ) -> Tensor:
        product = self._pack(x, Product(linear, norm))
        return product if residual is None else residual + product

    def gated_product(
        self, x: Tensor, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> Tensor:
        return self._pack(x, Product(gate_and_up, norm, activation))

    def softcap(self, x: Tensor, cap: float) -> Tensor:
        return x.div_(cap).tanh_().mul_(cap)  # in place, as these are logits

    def attention(self, qkv: Tensor, attention: Attention) -> Tensor:
        # A layer that borrows KV does not use these, yet the program asks for all that it names.
        for norm in filter(None, (attention.key_norm, attention.value_norm)):
            self._keep(norm.weight)
        layer = self._own_layers.get((attention.cache, attention.layer), 0)
        return super().attention(qkv, replace(attention, layer=layer))

    def delta_rule(self, qkv: Tensor, gates: Tensor, rule: DeltaRule) -> Tensor:
        return super().delta_rule(qkv, gates, replace(rule, layer=0))

    def rows_for(self, shares: Tensor) -> Tensor:
        count = max(int(shares.count_nonzero()), _EXPERT_ROWS)
        return shares.abs().argsort(descending=True, stable=True)[:count].sort().values

    def _pack(self, x: Tensor, product: Product) -> Tensor:
        cost = self._costs.pop(product.name, 0)
        return self._matrices.pack(x, product, lambda share: self._advance(cost * share))

    def _keep(self, weight: Weight) -> Tensor:
        """Every weight that the reference fetches is a small one, and is stored as it is."""
        values = weight.read().float()
        self._writer.add(weight.name, [values.numpy()])
        return values

    def _advance(self, cost: float) -> None:
        self._done += cost
        self._report(min(self._done / self._total, 1.0))
