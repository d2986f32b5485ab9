"""Llama, and SmolLM2. Most other families begin from its layer."""

from inference.models.parts import Layer, Part, Residual, Stack
from inference.models.wiring import LayerWiring, Wiring


def llama(model: Wiring) -> Stack:
    return model.stack(lambda at: pre_norm_layer(at, at.attention(), at.mlp()))


def pre_norm_layer(at: LayerWiring, attention: Part, mlp: Part) -> Layer:
    return (
        Residual(at.normed("input_layernorm"), attention),
        Residual(at.normed("post_attention_layernorm"), mlp),
    )
