"""The time of one step of the engine, from a model's sizes and a device's rates."""

import math
from collections import Counter

from inference.capacity.devices import Device
from inference.models.config import ModelConfig
from inference.models.fit import FreeMemory

# The engine's Python and HTTP, which `python -m benchmarks.capacity --overheads` measures.
STEP_SECONDS, TOKEN_SECONDS, MESSAGE_SECONDS = 0.31e-3, 0.36e-3, 5.2e-3
# For each layer on a GPU, and assumed: a graph's gaps, and Python's launches without a graph.
_GRAPH_SECONDS, _LAUNCH_SECONDS = 25e-6, 500e-6
_GRAPH_PROMPT_ROWS = 16


class Costs:
    def __init__(self, config: ModelConfig, memory: FreeMemory, device: Device) -> None:
        self._config, self._rates = config, device.rates
        self._gpu_layers = config.num_hidden_layers if device.on_card else 0
        self._head = config.vocab_size * config.hidden_size
        self._head_bytes = memory.head_bytes(config)
        self._all, self._active = config.layer_weights(), config.layer_weights(active=True)
        self._bytes_per_weight = (memory.weight_bytes(config) - self._head_bytes) / self._all
        self._windows = Counter(map(config.window, range(config.num_hidden_layers)))
        # For each token that one layer attends to.
        self._kv_bytes = 2 * config.kv_heads * config.head_size * memory.kv_bits / 8
        self._attention = 4 * config.num_attention_heads * config.head_size

    def step(self, streams: int, context: float, prompt: int = 0, position: float = 0) -> float:
        """A token for each stream, which has `context` before it, and part of a prompt."""
        bandwidth, arithmetic, attention = self._rates
        rows, attended = streams + prompt, streams * self._seen(context)
        seconds = (
            _together(self._layer_bytes(rows) / bandwidth, 2 * rows * self._active / arithmetic)
            + _together(self._head_bytes / bandwidth, 2 * streams * self._head / arithmetic)
            + attended * (self._kv_bytes / bandwidth + self._attention / attention)
            + prompt * self._seen(position + prompt / 2) * self._attention / attention
            + self._gpu_layers * _GRAPH_SECONDS
        )
        if prompt > _GRAPH_PROMPT_ROWS:
            seconds = max(seconds, self._gpu_layers * _LAUNCH_SECONDS)
        return seconds + STEP_SECONDS + streams * TOKEN_SECONDS

    def prompt_token(self, position: float) -> float:
        """What one more token of a prompt adds to a step that is busy multiplying."""
        attending = self._seen(position) * self._attention / self._rates.attention
        return 2 * self._active / self._rates.arithmetic + attending

    def _seen(self, context: float) -> float:
        """Tokens that one row attends to, summed over the layers."""
        return sum(n * min(context, window or context) for window, n in self._windows.items())

    def _layer_bytes(self, rows: int) -> float:
        """Of a mixture, only the experts that some row chose are read. Choices count as random."""
        weights = float(self._all)
        if self._active < self._all:
            passed_over = 1 - self._config.num_experts_per_tok / self._config.num_experts
            weights -= (self._all - self._active) * passed_over ** (rows - 1)
        return weights * self._bytes_per_weight


def _together(reading: float, computing: float) -> float:
    """In a product the two overlap in part: more than the longer, and less than their sum."""
    return math.hypot(reading, computing)
