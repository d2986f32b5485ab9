"""Runs spans through transformers, one after another, on the scheduler's blocks.

Each span gets a cache that is put together from its blocks, and taken apart afterwards. So
sharing, salts, eviction and preemption are the scheduler's, as they are for any model.
"""

import copy
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from transformers.cache_utils import DynamicSlidingWindowLayer

from hearth_kernels.ops import (
    BLOCK_TOKENS,
    DeviceLostError,
    Geometry,
    KvCache,
    Logits,
    Span,
    StateCache,
)
from hearth_kernels.reference import BlockCopies
from inference.transformers_backend.layout import Forward, Layout


def geometry_of(layout: Layout, vocab_size: int, context: int) -> Geometry:
    """Only the sizes are true: a row of the pool is all layers' keys and values."""
    caches = (KvCache(1, 1, -(-layout.width // 2)),) if layout.width else ()
    if not layout.state_bytes:
        return Geometry(caches, vocab_size)
    floats = int(layout.state_bytes + layout.state_bytes_per_token * context) // 4 + 1
    state = StateCache(layers=1, key_heads=0, value_heads=1, key_size=1, value_size=floats, taps=1)
    return Geometry(caches, vocab_size, state)


class TransformersRunner(BlockCopies):
    """A block of state is an object, and cannot be read as bytes."""

    def __init__(
        self, forward: Forward, layout: Layout, geometry: Geometry, blocks: Sequence[int]
    ) -> None:
        self._forward, self._layout = forward, layout
        self._pools = [
            torch.empty(
                (count, BLOCK_TOKENS, cache.values_per_token),
                dtype=layout.dtype,
                device=forward.device,
            )
            for cache, count in zip(geometry.caches, blocks, strict=False)
        ]
        self._states: dict[int, Any] = {}  # caches without their paged parts
        self.weight_bytes = sum(each.nbytes for each in forward.model.parameters())
        state_bytes = [4 * geometry.state.values_per_block] if geometry.state else []
        self.block_bytes = (*(pool[0].nbytes for pool in self._pools), *state_bytes)

    def run(self, spans: Sequence[Span]) -> Logits:
        run = self._recompute if self._layout.resumption == "never" else self._resume
        try:
            with torch.no_grad():
                return torch.cat([run(span) for span in spans]).cpu().numpy()
        except torch.AcceleratorError as error:
            raise DeviceLostError(str(error)) from error

    def _recompute(self, span: Span) -> Tensor:
        ids, slots = self._pools[0].flatten(0, 1)[:, 0], self._slots(span)
        ids[slots[span.position :]] = ids.new_tensor(span.tokens)
        return self._forward.whole(ids[slots], span.outputs)

    def _resume(self, span: Span) -> Tensor:
        saves = span.state.saves if span.state else ()
        stops = {count for count, _ in saves} | {len(span.tokens)}
        if self._layout.resumption == "tokens":  # but a text may begin with any number
            stops.update(range(1 if span.position else min(stops), len(span.tokens)))
        slots, cache, start, logits = self._slots(span), self._cache_before(span), 0, []
        for stop in sorted(stops):
            outputs = min(stop - start, max(0, stop - len(span.tokens) + span.outputs))
            begin, end = span.position + start, span.position + stop
            self._fill(cache, slots[:begin])
            rows, cache = self._forward.resumed(span.tokens[start:stop], begin, outputs, cache)
            self._drain(cache, slots[begin:end])
            for block in (block for count, block in saves if count == stop):
                is_last = (stop, block) == saves[-1] and stop == len(span.tokens)
                self._states[block] = cache if is_last else copy.deepcopy(cache)
            logits.append(rows)
            start = stop
        return torch.cat(logits)

    def _cache_before(self, span: Span) -> Any:
        if span.state is None or (source := span.state.source) is None:
            return self._forward.new_cache()
        is_replaced = any(block == source for _, block in span.state.saves)
        return self._states.pop(source) if is_replaced else copy.deepcopy(self._states[source])

    def _slots(self, span: Span) -> Tensor:
        """The pool's row for each position, up to the span's end."""
        device, end = self._forward.device, span.position + len(span.tokens)
        blocks = torch.tensor(list(span.blocks[0]) if self._pools else [], device=device)
        offsets = torch.arange(BLOCK_TOKENS, device=device)
        return (blocks[:, None] * BLOCK_TOKENS + offsets).flatten()[:end]

    def _fill(self, cache: Any, slots: Tensor) -> None:
        for part in self._layout.paged if len(slots) else ():
            layer, seen = cache.layers[part.layer], slots
            if type(layer) is DynamicSlidingWindowLayer:
                layer.cumulative_length = len(slots)
                seen = slots[max(0, len(slots) - layer.sliding_window + 1) :]
            rows = self._pools[0].flatten(0, 1)[:, part.columns].index_select(0, seen)
            heads = rows.unflatten(1, (part.heads, -1)).transpose(0, 1)[None]
            if not layer.is_initialized:
                layer.lazy_initialization(heads, heads)
            setattr(layer, part.name, heads)

    def _drain(self, cache: Any, slots: Tensor) -> None:
        for part in self._layout.paged:
            layer = cache.layers[part.layer]
            new = getattr(layer, part.name)[0, :, -len(slots) :]
            self._pools[0].flatten(0, 1)[slots, part.columns] = new.transpose(0, 1).flatten(1)
            setattr(layer, part.name, None)
