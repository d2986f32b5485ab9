"""A model that is ready to run: its weights, its KV pool and its pace."""

import time
from collections.abc import Callable, Sequence

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS, DeviceLogits, Logits, Runner, Span
from inference.cache.table import blocks_for
from inference.models.decoder import Decoder
from inference.options import ModelError
from inference.pace import Pace

_ATTENTION_COST = 4  # of a multiply-add in attention, over one with integer weights
# A smaller step waits for memory, or for a GPU's launches, and says little about a larger one.
_COMPUTE_BOUND_ROWS, _COMPUTE_BOUND_ROWS_ON_GPU = 16, 256


class LoadedModel:
    def __init__(
        self,
        model: Decoder,
        load: Callable[[Decoder, int], Runner],
        kv_tokens: int,
        *,
        on_gpu: bool,
    ) -> None:
        self.model, self._on_gpu = model, on_gpu
        self.blocks = blocks_for(kv_tokens)
        try:
            self.runner = load(model, self.blocks)
        except MemoryError as error:
            raise ModelError(
                f"Cannot load the model: {error}. Free some, or give a smaller --kv-tokens than "
                f"{kv_tokens}, or a larger HEARTH_GPU_RESERVE_MB."
            ) from error
        except OSError as error:
            raise ModelError(
                f"Cannot load the model: {error}. It needs memory for {kv_tokens} KV tokens, and a "
                "writable folder with room for its packed weights, which HEARTH_CACHE can name."
            ) from error
        shape = model.geometry
        attention = shape.layers * shape.heads * 2 * shape.head_size * _ATTENTION_COST
        self.head_share = model.head_weights / model.layer_weights
        self.pace = Pace(parity=model.layer_weights / attention, seconds_per_unit=self._warm_up())

    def run(self, spans: Sequence[Span]) -> Logits | DeviceLogits:
        started = time.perf_counter()
        logits = self.runner.run(spans)
        measured, rows = time.perf_counter() - started, sum(len(span.tokens) for span in spans)
        if rows - len(logits) >= _COMPUTE_BOUND_ROWS - 1:
            expected = sum(self.pace.seconds(span.position, len(span.tokens)) for span in spans)
            expected += len(logits) * self.head_share * self.pace.seconds_per_unit
            # However small a step is, it can show that the pace is faster than was thought.
            if not self._on_gpu or rows >= _COMPUTE_BOUND_ROWS_ON_GPU or measured < expected:
                self.pace.correct(expected, measured)
        return logits

    def _warm_up(self) -> float:
        """Bring the weights in, and take a first measure of the seconds per token."""
        self.runner.run([Span([0], 0, [0], 1)])
        blocks = range(min(blocks_for(MAX_ROWS) if self._on_gpu else 3, self.blocks))
        tokens = len(blocks) * BLOCK_TOKENS
        started = time.perf_counter()
        self.runner.run([Span([0] * tokens, 0, blocks, 1)])
        return (time.perf_counter() - started) / tokens
