"""Gemma 3: five windowed layers to each full one, and a norm on both sides of everything."""

from dataclasses import replace

from inference.models.parts import Layer, Residual, Stack
from inference.models.wiring import LayerWiring, Wiring


def gemma3(model: Wiring) -> Stack:
    model.norms_add_one = True
    stack = model.stack(_layer, model.hidden**0.5)
    return replace(stack, softcap=model.softcap)


def _layer(at: LayerWiring) -> Layer:
    scale = at.positive("query_pre_attn_scalar") ** -0.5
    return (
        Residual(
            at.normed("input_layernorm"),
            at.attention(at.window, scale=scale, sees_ahead=True, **at.head_norms()),
            at.normed("post_attention_layernorm"),
        ),
        Residual(
            at.normed("pre_feedforward_layernorm"),
            at.mlp(),
            at.normed("post_feedforward_layernorm"),
        ),
    )
