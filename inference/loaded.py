"""A model that is ready to run: its weights, its pools and its pace."""

import time
from collections.abc import Callable, Sequence

from hearth_kernels.ops import (
    BLOCK_TOKENS,
    MAX_ROWS,
    DeviceLogits,
    Logits,
    Runner,
    Span,
    opening_span,
)
from inference.cache.sizes import blocks_for, pool_blocks
from inference.models.decoder import Decoder
from inference.options import ModelError
from inference.pace import Pace

_ATTENTION_COST = 4  # of a multiply-add in attention, over one with integer weights
_TYPICAL_POSITION = 4096  # a window stops growing, so it counts as its share of this
_LARGE_WEIGHTS = 1e9  # one block then takes long enough to measure
# A smaller step waits for memory, or for a GPU's launches, and says little about a larger one.
_COMPUTE_BOUND_ROWS, _COMPUTE_BOUND_ROWS_ON_GPU = 16, 256


class LoadedModel:
    def __init__(
        self,
        model: Decoder,
        load: Callable[[Decoder, Sequence[int]], Runner],
        kv_tokens: int,
        *,
        on_gpu: bool,
    ) -> None:
        self.model, self._on_gpu = model, on_gpu
        self.kv_tokens = blocks_for(kv_tokens) * BLOCK_TOKENS
        self.blocks = pool_blocks(model.geometry, kv_tokens)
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
        size, weights = model.size, model.size.active_weights
        attention = _ATTENTION_COST * sum(
            work * min((cache.window or _TYPICAL_POSITION) / _TYPICAL_POSITION, 1)
            for cache, work in zip(model.geometry.caches, size.attention_works, strict=True)
        )
        self.head_share = size.head_weights / weights
        # Of a step that waits for memory, what saving one more state adds.
        state_bytes = self.runner.block_bytes[-1] if model.geometry.state else 0
        self.state_share = state_bytes / (self.runner.weight_bytes + state_bytes or 1)
        self.pace = Pace(parity=weights / max(attention, 1), seconds_per_unit=self._warm_up())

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
        geometry, is_large = self.model.geometry, self.model.size.active_weights > _LARGE_WEIGHTS
        self.runner.run([opening_span(geometry, [0])])
        on_cpu = BLOCK_TOKENS if is_large else 3 * BLOCK_TOKENS
        tokens = min(MAX_ROWS if self._on_gpu else on_cpu, self.kv_tokens)
        started = time.perf_counter()
        self.runner.run([opening_span(geometry, [0] * tokens)])
        return (time.perf_counter() - started) / tokens
