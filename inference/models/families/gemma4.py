"""Gemma 4. The E sizes share KV between layers and embed each token for each; one has experts."""

from dataclasses import replace
from typing import Any

from hearth_kernels.ops import Embedding, Norm
from hearth_kernels.weights import Weight
from inference.models import parts
from inference.models.parts import Chain, Layer, Part, Residual, Stack
from inference.models.wiring import LayerWiring, Wiring


def gemma4(model: Wiring) -> Stack:
    stack = model.stack(_layer, model.hidden**0.5)
    return replace(stack, softcap=model.softcap, layer_inputs=_inputs(model))


def _inputs(model: Wiring) -> parts.LayerInputs | None:
    if not (size := model.settings.get("hidden_size_per_layer_input")):
        return None
    width = model["num_hidden_layers"] * size
    table = model.tensor(
        "embed_tokens_per_layer.weight", model["vocab_size_per_layer_input"], width
    )
    return parts.LayerInputs(
        Embedding(table, size**0.5, stand_in=model["pad_token_id"] or 0),
        replace(model.linear("per_layer_model_projection", width), sensitive=True),
        model.norm("per_layer_projection_norm", size),
    )


def _layer(at: LayerWiring) -> Layer:
    borrows = at.index >= at["num_hidden_layers"] - at["num_kv_shared_layers"]
    mlp = at.mlp(
        width=at.count("intermediate_size") * (1 + (borrows and at["use_double_wide_mlp"]))
    )
    feed_forward: Part = Chain(at.normed("pre_feedforward_layernorm"), mlp)
    if at.settings.get("enable_moe_block"):
        feed_forward = parts.Sum(
            Chain(feed_forward, at.normed("post_feedforward_layernorm_1")),
            Chain(_experts(at), at.normed("post_feedforward_layernorm_2")),
        )
    attention = _attention(at, borrows=borrows)
    return (
        Residual(at.normed("input_layernorm"), attention, at.normed("post_attention_layernorm")),
        Residual(feed_forward, at.normed("post_feedforward_layernorm")),
        *_input_gate(at),
        parts.Scaled(at.tensor("layer_scalar", 1)),
    )


def _attention(at: LayerWiring, *, borrows: bool) -> Part:
    projections, slides = [at.projection("q_proj", at.heads)], at.type == "sliding_attention"
    norms: dict[str, Any] = {"query_norm": at.norm("self_attn.q_norm", at.head_size)}
    if not borrows:
        values = "k_proj" if at["attention_k_eq_v"] and not slides else "v_proj"
        projections += [at.projection(name, at.kv_heads) for name in ("k_proj", values)]
        plain = Norm(Weight.constant(1, at.head_size), at["rms_norm_eps"])
        norms = at.head_norms() | {"value_norm": plain}
    sees_ahead = slides and at["use_bidirectional_attention"] == "vision"
    return at.attention(
        at.window, projections=projections, scale=1.0, sees_ahead=sees_ahead, **norms
    )


def _experts(at: LayerWiring) -> Part:
    total, root = at.count("num_experts"), at.hidden**0.5
    mixture = at.mixture(
        at.linear("router.proj", total),
        at.expert_matrices("experts", total, at.count("moe_intermediate_size")),
        at.count("top_k_experts"),
        scales=at.tensor("router.per_expert_scale", total),
    )
    scale = at.tensor("router.scale", at.hidden).mapped("over root", lambda values: values / root)
    norms = Norm(scale, at["rms_norm_eps"]), at.norm("pre_feedforward_layernorm_2")
    return replace(mixture, norms=norms)


def _input_gate(at: LayerWiring) -> list[Part]:
    if not (size := at.settings.get("hidden_size_per_layer_input")):
        return []
    gate = parts.LayerInputGate(
        at.linear("per_layer_input_gate", size),
        at.linear("per_layer_projection", at.hidden, size),
        at.activation,
        range(at.index * size, (at.index + 1) * size),
    )
    return [Residual(gate, at.normed("post_per_layer_input_norm"))]
