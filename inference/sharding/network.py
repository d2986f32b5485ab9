"""A decoder, cut up: each rank's layers as one network, and the output head as another.

Rank 0 alone holds the embedding and the head. So only hidden states travel, never tokens, images
or a vocabulary of logits, and the logits arise where they are sampled.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS, Exchange, Geometry, KvCache, Ops, Rows
from inference.models.decoder import Decoder
from inference.models.parts import Pass
from inference.models.registry import wire
from inference.sharding.split import Split

if TYPE_CHECKING:
    from torch import Tensor

    from inference.sharding.communicator import Communicator


def typical_tokens(model: Decoder) -> Sequence[int]:
    """As many as one batch holds."""
    return model.typical_tokens()[:MAX_ROWS]


class Shard:
    """The model's own forward pass, over the layers and parts of them that a rank holds."""

    def __init__(
        self, model: Decoder, split: Split, rank: int, communicator: "Communicator"
    ) -> None:
        self._model, self._communicator = model, communicator
        self._share = share = split.share(model.config, rank)
        self._is_last = rank >= split.ranks - split.tensor
        self._stack, wiring = wire(model.config, model.checkpoint, share)
        self.name = f"{model.name}.rank-{rank}-of-{split.tensor}x{split.stages}"
        self.fingerprint, self.geometry = f"{model.fingerprint}:{share}", wiring.geometry

    def forward(self, ops: Ops[Rows]) -> Rows:
        communicator, stack = self._communicator, self._stack
        run = Pass(ops, communicator.all_reduce)  # even alone in its stage, as a sign of life
        if self._share.has_ends:
            x = self._pass_on(run, stack.embed(run), communicator.begin)
        else:
            x = ops.receive(self._model.config.hidden_size, communicator.begin)
            if stack.layer_inputs:
                run.layer_inputs = ops.receive(stack.layer_inputs.width, communicator.begin)
        x = stack.hidden(run, x, select=False)
        if self._is_last:
            return ops.exchange(ops.select(x), communicator.keep)
        return ops.select(self._pass_on(run, x, communicator.send_to_next_stage))

    def typical_tokens(self) -> Sequence[int]:
        """A back end asks just before it calibrates, which takes the other ranks' real rows."""
        self._communicator.connect(calibrating=True)
        return typical_tokens(self._model)

    @staticmethod
    def _pass_on(run: Pass[Rows], x: Rows, action: Exchange) -> Rows:
        x = run.ops.exchange(x, action)
        if run.layer_inputs is not None:
            run.layer_inputs = run.ops.exchange(run.layer_inputs, action)
        return x


class OutputHead:
    """From the last layer's `rows` to logits. `read` gives those rows for a text."""

    def __init__(self, model: Decoder, read: Callable[[Sequence[int]], "Tensor"]) -> None:
        self._model, self._read = model, read
        self.rows: Tensor | None = None
        self.name, self.fingerprint = f"{model.name}.head", model.fingerprint
        self.geometry = Geometry(
            (KvCache(1, 1, BLOCK_TOKENS),), model.config.vocab_size
        )  # unused KV

    def forward(self, ops: Ops[Rows]) -> Rows:
        x = ops.select(ops.receive(self._model.config.hidden_size, self._fill))
        return self._model.stack.logits(ops, x)

    def typical_tokens(self) -> Sequence[int]:
        tokens = typical_tokens(self._model)
        self.rows = self._read(tokens)
        return tokens

    def _fill(self, rows: "Tensor") -> None:
        if self.rows is None:  # a back end's own checks, as it loads
            rows.normal_()
        else:
            rows.copy_(self.rows)
