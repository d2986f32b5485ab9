"""Granite 3 and 4, dense or with experts: Llama, with four multipliers. Not its Mamba layers."""

from dataclasses import replace

from hearth_kernels.weights import Weight
from inference.models.families.llama import pre_norm_layer
from inference.models.parts import Chain, Layer, Mixture, Part, Scaled, Stack, Sum
from inference.models.wiring import LayerWiring, Wiring
from inference.options import UnwiredError


def granite(model: Wiring) -> Stack:
    stack = model.stack(_layer, model.positive("embedding_multiplier"))
    divisor = model.positive("logits_scaling")
    weight = stack.final_norm.weight.mapped(f"1/{divisor}", lambda values: values / divisor)
    return replace(stack, final_norm=replace(stack.final_norm, weight=weight))


def _layer(at: LayerWiring) -> Layer:
    if at.type != "full_attention":
        raise UnwiredError("The native kernels lack this Granite's Mamba layers.")
    rope = at.rope if at.settings.get("position_embedding_type", "rope") == "rope" else None
    attention = at.attention(scale=at.positive("attention_multiplier"), rope=rope)
    damped = Scaled(Weight.constant(at.positive("residual_multiplier")))
    return pre_norm_layer(at, Chain(attention, damped), Chain(_feed_forward(at), damped))


def _feed_forward(at: LayerWiring) -> Part:
    if at["model_type"] == "granite":
        return at.mlp()
    if not (width := at.settings.get("shared_intermediate_size")):
        return _experts(at)
    shared = at.fused_mlp("shared_mlp.input_linear", "shared_mlp.output_linear", width)
    return Sum(shared, _experts(at)) if at["num_local_experts"] else shared


def _experts(at: LayerWiring) -> Mixture:
    total, width = at.count("num_local_experts"), at.count("intermediate_size")
    names = ("input_linear.weight", "output_linear.weight")
    return at.mixture(
        at.linear("block_sparse_moe.router.layer", total),
        at.expert_matrices("block_sparse_moe", total, width, names),
        at.count("num_experts_per_tok"),
    )
