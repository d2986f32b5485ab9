"""How large a model is, from its config alone: its wiring is run on no weights, and counted."""

import math
from dataclasses import dataclass
from typing import Self

from hearth_kernels.ops import Attention, Embedding, Experts, Geometry, Linear
from inference.models.checkpoint import PlannedTensors
from inference.models.config import ModelConfig
from inference.models.parts import Pass, Stack
from inference.models.registry import wire
from inference.models.share import Share


@dataclass(frozen=True)
class ModelSize:
    geometry: Geometry
    context_length: int
    hidden_size: int
    layer_weights: int  # in the matrices of all layers
    active_weights: int  # in those that one token goes through
    expert_weights: int  # the part of `layer_weights` that is in routed experts
    head_weights: int
    table_weights: int  # in embeddings, which are read a row at a time
    # For each KV cache, the multiply-adds of a token with each position that it sees.
    attention_works: tuple[int, ...]
    stored_weights: int = 0  # the part of `layer_weights` that comes quantized
    stored_bits: float | None = None  # for each of those
    cpu_keeps_codes: bool = False
    gpu_bits: float | None = None  # in place of `stored_bits`, if a GPU takes more

    @classmethod
    def of(cls, config: ModelConfig, share: Share | None = None) -> Self:
        """Raises UnwiredError if we have no wiring for it."""
        stack, wiring = wire(config, PlannedTensors(), share or Share())
        return cls.counted(stack, wiring.geometry, config, wiring.share)

    @classmethod
    def counted(cls, stack: Stack, geometry: Geometry, config: ModelConfig, share: Share) -> Self:
        tally, quantized = _Tally(geometry), config.quantization_config
        run = Pass[int](tally, layer_inputs=0)
        stack.hidden(run, stack.embed(run) if share.has_ends else 0, select=False)
        stored = tally.weights if quantized else 0
        if quantized and quantized.quant_method == "mxfp4":
            stored = tally.in_experts
        return cls(
            geometry=geometry,
            context_length=config.context_length,
            hidden_size=config.hidden_size,
            layer_weights=tally.weights,
            active_weights=tally.active,
            expert_weights=tally.in_experts,
            head_weights=_weights(stack.head) if share.has_ends else 0,
            table_weights=tally.in_tables,
            attention_works=tuple(tally.attention_works),
            stored_weights=stored,
            stored_bits=quantized.stored_bits if quantized else None,
            cpu_keeps_codes=bool(quantized and quantized.is_kept_on_cpu),
            gpu_bits=quantized.gpu_bits if quantized else None,
        )

    @property
    def vocab_size(self) -> int:
        return self.geometry.vocab_size

    @property
    def attention_work(self) -> int:
        """Of a token with a position that is near enough for every layer to see."""
        return sum(self.attention_works)


def _weights(*linears: Linear) -> int:
    return sum(math.prod(linear.weight.shape) for linear in linears)


class _Tally:
    """Operations that count what they are given. Their rows mean nothing."""

    def __init__(self, geometry: Geometry) -> None:
        self._caches = geometry.caches
        self.weights = self.active = self.in_experts = self.in_tables = 0
        self.attention_works = [0] * len(geometry.caches)

    def embed(self, embedding: Embedding) -> int:
        self.in_tables += math.prod(embedding.table.shape)
        return 0

    def linear(self, x: int, linear: Linear) -> int:
        self.weights += _weights(linear)
        self.active += _weights(linear)
        return x

    def experts(self, x: int, scores: int, experts: Experts) -> int:
        held = _weights(*experts.gate_and_up, *experts.down)
        self.weights += held
        self.in_experts += held
        self.active += held // len(experts.down) * min(experts.active, len(experts.down))
        return x

    def attention(self, qkv: int, attention: Attention) -> int:
        size = self._caches[attention.cache].head_size
        self.attention_works[attention.cache] += 2 * attention.heads * size
        return qkv

    def _weightless(self, *_: object, **__: object) -> int:
        return 0

    norm = gate = glu = add = scale = softcap = columns = _weightless
    delta_rule = select = receive = exchange = _weightless
