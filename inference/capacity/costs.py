"""The time of one step of the engine, from a model's sizes and a device's rates."""

import math
from collections.abc import Sequence

from inference.capacity.devices import Device
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize

# The engine's Python and HTTP, which `python -m benchmarks.capacity --overheads` measures.
STEP_SECONDS, TOKEN_SECONDS, MESSAGE_SECONDS = 0.31e-3, 0.36e-3, 5.2e-3
# For each layer on a GPU, and assumed: a graph's gaps, and Python's launches without a graph.
_GRAPH_SECONDS, _LAUNCH_SECONDS = 25e-6, 500e-6
_GRAPH_PROMPT_ROWS = 16


class Costs:
    def __init__(self, size: ModelSize, memory: FreeMemory, device: Device) -> None:
        self._size, self._rates, geometry = size, device.rates, size.geometry
        self._gpu_layers = sum(pool.layers for pool in geometry.pools) if device.on_card else 0
        self._head, self._head_bytes = size.head_weights, memory.head_bytes(size)
        self._all, self._active = size.layer_weights, size.active_weights
        self._bytes_per_weight = (memory.weight_bytes(size) - self._head_bytes) / self._all
        # For each cache, and each token that a row attends to.
        self._kv_bytes = [cache.values_per_token * memory.kv_bits / 8 for cache in geometry.caches]
        self._attention = [2 * work for work in size.attention_works]
        # Read and written, in float32.
        self._state_bytes = 8 * geometry.state.values_per_block if geometry.state else 0

    def step(self, streams: int, context: float, prompt: int = 0, position: float = 0) -> float:
        """A token for each stream, which has `context` before it, and part of a prompt."""
        bandwidth, arithmetic, attention = self._rates
        rows = streams + prompt
        seconds = (
            _together(self._layer_bytes(rows) / bandwidth, 2 * rows * self._active / arithmetic)
            + _together(self._head_bytes / bandwidth, 2 * streams * self._head / arithmetic)
            + streams * (self._seen(context, self._kv_bytes) + self._state_bytes) / bandwidth
            + streams * self._seen(context, self._attention) / attention
            + prompt * self._seen(position + prompt / 2, self._attention) / attention
            + self._gpu_layers * _GRAPH_SECONDS
        )
        if prompt > _GRAPH_PROMPT_ROWS:
            seconds = max(seconds, self._gpu_layers * _LAUNCH_SECONDS)
        return seconds + STEP_SECONDS + streams * TOKEN_SECONDS

    def prompt_token(self, position: float) -> float:
        """What one more token of a prompt adds to a step that is busy multiplying."""
        attending = self._seen(position, self._attention) / self._rates.attention
        return 2 * self._active / self._rates.arithmetic + attending

    def _seen(self, context: float, costs: Sequence[float]) -> float:
        """The cost of all the tokens that one row attends to, from that of one in each cache."""
        pairs = zip(self._size.geometry.caches, costs, strict=True)
        return sum(cost * min(context, cache.window or context) for cache, cost in pairs)

    def _layer_bytes(self, rows: int) -> float:
        """Of a mixture, only the experts that some row chose are read. Choices count as random."""
        weights = float(self._all)
        if self._active < self._all:
            passed_over = (self._all - self._active) / self._size.expert_weights
            weights -= (self._all - self._active) * passed_over ** (rows - 1)
        return weights * self._bytes_per_weight


def _together(reading: float, computing: float) -> float:
    """In a product the two overlap in part: more than the longer, and less than their sum."""
    return math.hypot(reading, computing)
