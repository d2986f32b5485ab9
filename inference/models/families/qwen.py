"""Qwen2 and Qwen2.5, and Qwen3, dense or with experts."""

from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Layer, Mixture, Stack
from inference.models.wiring import QKV, LayerWiring, Wiring


def qwen2(model: Wiring) -> Stack:
    model.biased = QKV
    return model.stack(lambda at: pre_norm_layer(at, at.attention(at.window), at.mlp()))


def qwen3(model: Wiring) -> Stack:
    return model.stack(
        lambda at: pre_norm_layer(at, at.attention(at.window, **at.head_norms()), at.mlp())
    )


def qwen3_moe(model: Wiring) -> Stack:
    def layer(at: LayerWiring) -> Layer:
        is_due = (at.index + 1) % at.count("decoder_sparse_step") == 0
        is_sparse = is_due and at["num_experts"] and at.index not in at["mlp_only_layers"]
        mlp = routed_experts(at, normalize=at["norm_topk_prob"]) if is_sparse else at.mlp()
        return pre_norm_layer(at, at.attention(at["sliding_window"], **at.head_norms()), mlp)

    return model.stack(layer)


def routed_experts(at: LayerWiring, *, normalize: bool) -> Mixture:
    total = at.count("num_experts")
    matrices = at.expert_matrices("mlp.experts", total, at.count("moe_intermediate_size"))
    router = at.linear("mlp.gate", total)
    return at.mixture(router, matrices, at.count("num_experts_per_tok"), normalize=normalize)
