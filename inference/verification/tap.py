"""Our wiring with a tap between its layers, which works on any back end.

Each layer is given transformers' input, so an error is its own, and not the sum of earlier ones.
"""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from hearth_kernels.ops import Ops, Rows
from inference.models.decoder import Decoder
from inference.models.parts import Chain, Pass
from inference.verification.trace import Trace

_LEAST_CHANGE = 0.05  # of a row's length: the row's own rounding would swamp a smaller change


class Tapped:
    """`errors` is [boundaries, tokens], each as a share of what the layer changes in that row."""

    def __init__(self, decoder: Decoder, trace: Trace, on_layer: Callable[[int], None]) -> None:
        self._decoder, self._trace, self._on_layer = decoder, trace, on_layer
        self.name, self.fingerprint = decoder.name, decoder.fingerprint
        self.geometry = decoder.geometry
        self.tokens = range(0)  # those of the next batch. A back end's own trials have none.
        self.errors = torch.full((trace.boundaries, len(trace.tokens)), torch.inf)

    def typical_tokens(self) -> Sequence[int]:
        return self._decoder.typical_tokens()

    def forward(self, ops: Ops[Rows]) -> Rows:
        stack, run = self._decoder.stack, Pass(ops)
        x = ops.exchange(stack.embed(run), partial(self._tap, 0))
        for boundary, layer in enumerate(stack.layers, 1):
            x = ops.exchange(Chain(*layer)(run, x), partial(self._tap, boundary))
        return stack.logits(ops, ops.select(x))

    def _tap(self, boundary: int, rows: Tensor) -> None:
        if not self.tokens:
            return
        expected = self._trace.rows(boundary, self.tokens)
        change = length = expected.norm(dim=1)
        if boundary:  # a layer may also scale its input, which is not its work
            given = torch.nn.functional.normalize(self._trace.rows(boundary - 1, self.tokens))
            change = (expected - given * (expected * given).sum(1, keepdim=True)).norm(dim=1)
        own = rows[: len(expected)]
        errors = (own.cpu() - expected).norm(dim=1) / change.maximum(_LEAST_CHANGE * length + 1e-20)
        self.errors[boundary, self.tokens.start : self.tokens.stop] = errors.nan_to_num(torch.inf)
        own.copy_(expected)
        self._on_layer(boundary)
