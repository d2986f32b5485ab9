"""SmolLM3: Llama, with no RoPE in every fourth layer."""

from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Layer, Stack
from inference.models.wiring import LayerWiring, Wiring


def smollm3(model: Wiring) -> Stack:
    return model.stack(_layer)


def _layer(at: LayerWiring) -> Layer:
    rope = at.rope if at["no_rope_layers"][at.index] else None  # 1 means RoPE, despite the name
    return pre_norm_layer(at, at.attention(at.window, rope=rope), at.mlp())
