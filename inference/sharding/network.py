"""A decoder, cut up: each rank's layers as one network, and the output head as another.

Rank 0 alone holds the embedding and the head. So only hidden states travel, never tokens, images
or a vocabulary of logits, and the logits arise where they are sampled.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hearth_kernels.ops import MAX_ROWS, Experts, Linear, Ops, Rows
from hearth_kernels.weights import Weight
from inference.models.decoder import Decoder, Layer, Mlp
from inference.sharding.split import Split

if TYPE_CHECKING:
    from torch import Tensor

    from inference.sharding.communicator import Communicator


def typical_tokens(model: Decoder) -> Sequence[int]:
    """As many as one batch holds."""
    return model.typical_tokens()[:MAX_ROWS]


class Shard:
    """Ranks of a stage add up their results, so only the first adds residuals and biases."""

    def __init__(
        self, model: Decoder, split: Split, rank: int, communicator: "Communicator"
    ) -> None:
        self._model, self._split, self._rank, self._communicator = model, split, rank, communicator
        self._share = share = split.share(model.config, rank)
        self._is_first = rank % split.tensor == 0
        self.name = f"{model.name}.rank-{rank}-of-{split.tensor}x{split.stages}"
        self.fingerprint = f"{model.fingerprint}:{share}"
        self.geometry = replace(
            model.geometry,
            layers=len(share.layers),
            heads=len(share.heads),
            kv_heads=len(share.kv_heads),
        )
        self._layers = [self._cut(model.layers[at], i) for i, at in enumerate(share.layers)]

    def forward(self, ops: Ops[Rows]) -> Rows:
        communicator = self._communicator
        if self._rank == 0:
            x = ops.exchange(ops.embed(self._model.embedding), communicator.begin)
        else:
            x = ops.receive(self._model.config.hidden_size, communicator.begin)
        for layer in self._layers:
            mixed = ops.attention(
                ops.linear(x, layer.qkv, norm=layer.attention_norm), layer.attention
            )
            x = ops.linear(mixed, layer.out, residual=x if self._is_first else None)
            if self._split.tensor > 1:
                x = ops.exchange(x, communicator.all_reduce)
            residual = x if self._is_first else None
            if isinstance(layer.mlp, Experts):
                x = ops.experts(x, layer.mlp, norm=layer.mlp_norm, residual=residual)
            else:
                hidden = ops.swiglu(x, layer.mlp.gate_and_up, norm=layer.mlp_norm)
                x = ops.linear(hidden, layer.mlp.down, residual=residual)
            x = ops.exchange(
                x, communicator.all_reduce
            )  # even alone in its stage, as a sign of life
        if self._share.layers.stop == len(self._model.layers):
            return ops.exchange(ops.select(x), communicator.keep)
        return ops.select(ops.exchange(x, communicator.send_to_next_stage))

    def typical_tokens(self) -> Sequence[int]:
        """A back end asks just before it calibrates, which takes the other ranks' real rows."""
        self._communicator.connect(calibrating=True)
        return typical_tokens(self._model)

    def _cut(self, layer: Layer, index: int) -> Layer:
        layer = replace(layer, attention=replace(layer.attention, layer=index))
        if self._split.tensor == 1:
            return layer
        share, whole = self._share, self._model.geometry

        def of_heads(heads: range, after: int = 0) -> range:
            size = whole.head_size
            return range((after + heads.start) * size, (after + heads.stop) * size)

        queries = of_heads(share.heads)
        keys = of_heads(share.kv_heads, after=whole.heads)
        values = of_heads(share.kv_heads, after=whole.heads + whole.kv_heads)
        return replace(
            layer,
            qkv=_outputs(layer.qkv, queries, keys, values),
            out=self._inputs(layer.out, queries),
            mlp=self._cut_mlp(layer.mlp),
        )

    def _cut_mlp(self, mlp: Mlp | Experts) -> Mlp | Experts:
        if isinstance(mlp, Experts):
            ours = slice(self._share.experts.start, self._share.experts.stop)
            return replace(
                mlp, gate_and_up=mlp.gate_and_up[ours], down=mlp.down[ours], first=ours.start
            )
        gate, width = self._share.columns, self._model.config.intermediate_size
        up = range(width + gate.start, width + gate.stop)
        return Mlp(_outputs(mlp.gate_and_up, gate, up), self._inputs(mlp.down, gate))

    def _inputs(self, linear: Linear, part: range) -> Linear:
        bias = linear.bias if self._is_first else None
        return Linear(linear.weight.columns(part.start, part.stop), bias)


def _outputs(linear: Linear, *parts: range) -> Linear:
    def cut(weight: Weight) -> Weight:
        return Weight.stacked([weight.rows(part.start, part.stop) for part in parts])

    return Linear(cut(linear.weight), cut(linear.bias) if linear.bias else None)


class OutputHead:
    """From the last layer's `rows` to logits. `read` gives those rows for a text."""

    def __init__(self, model: Decoder, read: Callable[[Sequence[int]], "Tensor"]) -> None:
        self._model, self._read = model, read
        self.rows: Tensor | None = None
        self.name, self.fingerprint = f"{model.name}.head", model.fingerprint
        self.geometry = replace(model.geometry, layers=1, heads=1, kv_heads=1)  # the least KV

    def forward(self, ops: Ops[Rows]) -> Rows:
        x = ops.select(ops.receive(self._model.config.hidden_size, self._fill))
        return ops.linear(x, self._model.head, norm=self._model.final_norm)

    def typical_tokens(self) -> Sequence[int]:
        tokens = typical_tokens(self._model)
        self.rows = self._read(tokens)
        return tokens

    def _fill(self, rows: "Tensor") -> None:
        if self.rows is None:  # a back end's own checks, as it loads
            rows.normal_()
        else:
            rows.copy_(self.rows)
