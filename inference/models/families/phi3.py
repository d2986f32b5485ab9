"""Phi-3 and Phi-4: Llama, with its matrices stored joined."""

from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Layer, Stack
from inference.models.wiring import LayerWiring, Wiring, outputs, times


def phi3(model: Wiring) -> Stack:
    return model.stack(_layer)


def _layer(at: LayerWiring) -> Layer:
    keys, values, end = (at.heads + count * at.kv_heads for count in range(3))
    joined, heads = (
        at.projection("qkv_proj", end),
        (range(keys), range(keys, values), range(values, end)),
    )
    projections = [outputs(joined, times(part, at.head_size)) for part in heads]
    mlp = at.fused_mlp("mlp.gate_up_proj", "mlp.down_proj", at.count("intermediate_size"))
    return pre_norm_layer(at, at.attention(at["sliding_window"], projections=projections), mlp)
