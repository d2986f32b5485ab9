"""Mistral and Mistral Small, Ministral, and Mixtral."""

from hearth_kernels.ops import Linear
from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Layer, Stack
from inference.models.wiring import LayerWiring, Wiring, stacked


def mistral(model: Wiring) -> Stack:
    def layer(at: LayerWiring) -> Layer:
        window = at.window if at.settings.get("layer_types") else at["sliding_window"]
        return pre_norm_layer(at, at.attention(window), at.mlp())

    return model.stack(layer)


def ministral3(model: Wiring) -> Stack:
    """Its attention sharpens as a text outgrows the length that it was first trained on."""

    def layer(at: LayerWiring) -> Layer:
        rope, rate, growth = at.rope_settings, "llama_4_scaling_beta", None
        if rope.settings.get(rate) not in (None, 0):
            growth = rope.positive(rate), rope.count("original_max_position_embeddings")
        return pre_norm_layer(at, at.attention(at["sliding_window"], growth=growth), at.mlp())

    return model.stack(layer)


def mixtral(model: Wiring) -> Stack:
    def layer(at: LayerWiring) -> Layer:
        def expert(index: int) -> tuple[Linear, Linear]:
            name, width = f"block_sparse_moe.experts.{index}", at.count("intermediate_size")
            gate, up, down = at.mlp_matrices(name, width, ("w1", "w3", "w2"))
            return stacked(gate, up), down

        router = at.linear("block_sparse_moe.gate", at.count("num_local_experts"))
        experts = at.mixture(router, expert, at.count("num_experts_per_tok"))
        return pre_norm_layer(at, at.attention(at["sliding_window"]), experts)

    return model.stack(layer)
