"""Qwen3.5 and Qwen3.6, dense or with experts: Gated DeltaNet, with attention now and then."""

from dataclasses import replace

from hearth_kernels.ops import DeltaRule, Linear, Norm, Rope, StateCache
from inference.models.families.llama import pre_norm_layer
from inference.models.families.qwen import routed_experts
from inference.models.parts import GatedDeltaNet, Layer, SelfAttention, Stack, Sum
from inference.models.wiring import LayerWiring, Wiring, outputs, rows, stacked, times
from inference.options import ModelError


def qwen3_5(model: Wiring) -> Stack:
    model.norms_add_one = True
    return model.stack(_layer)


def _layer(at: LayerWiring) -> Layer:
    mixer = _delta_net(at) if at.type == "linear_attention" else _attention(at)
    if at["model_type"] != "qwen3_5_moe_text":
        return pre_norm_layer(at, mixer, at.mlp())
    shared = at.mlp("mlp.shared_expert", at.count("shared_expert_intermediate_size"))
    shared = replace(shared, gate=replace(at.linear("mlp.shared_expert_gate", 1), exact=True))
    return pre_norm_layer(at, mixer, Sum(shared, routed_experts(at, normalize=True)))


def _attention(at: LayerWiring) -> SelfAttention:
    both, size = at.projection("q_proj", 2 * at.heads), at.head_size

    def half(name: str, which: int) -> Linear:
        """Each head's queries are followed by its gate."""
        picked = [row for row in range(2 * at.heads * size) if row // size % 2 == which]
        bias = both.bias.picked(name, picked) if both.bias else None
        return Linear(both.weight.picked(name, picked), bias)

    keys, values = (at.projection(name, at.kv_heads) for name in ("k_proj", "v_proj"))
    return at.attention(
        projections=(half("queries", 0), keys, values),
        gate=half("gates", 1),
        rope=_rope(at),
        **at.head_norms(),
    )


def _rope(at: LayerWiring) -> Rope:
    """The frequencies take turns to follow time, height and width."""
    sections = at["rope_parameters"].get("mrope_section", (11, 11, 10))
    if not all(isinstance(each, int) for each in sections):
        raise ModelError(f"In config.json, mrope_section is {sections!r}, not whole numbers.")
    pairs = range(len(at.rope.frequencies))
    return replace(at.rope, axes=tuple(i % 3 if i < 3 * sections[i % 3] else 0 for i in pairs))


def _delta_net(at: LayerWiring) -> GatedDeltaNet:
    names = (
        "num_key_heads",
        "num_value_heads",
        "key_head_dim",
        "value_head_dim",
        "conv_kernel_dim",
    )
    whole = StateCache(0, *(at.count(f"linear_{name}") for name in names))
    if whole.value_heads % whole.key_heads:
        raise ModelError("linear_num_key_heads does not divide linear_num_value_heads.")
    keys = at.share.even(whole.key_heads, "recurrent key heads")
    heads = times(keys, whole.value_heads // whole.key_heads)
    key_width, value_width = whole.key_heads * whole.key_size, whole.value_heads * whole.value_size
    channels = (
        times(keys, whole.key_size),
        times(keys, whole.key_size, after=key_width),
        times(heads, whole.value_size, after=2 * key_width),
    )
    taps = at.tensor("linear_attn.conv1d.weight", whole.channels, 1, whole.taps).squeezed()
    rates = at.tensor("linear_attn.A_log", whole.value_heads).mapped("exp", lambda log: log.exp())
    gates = (at.linear(f"linear_attn.in_proj_{name}", whole.value_heads) for name in "ba")
    values = times(heads, whole.value_size)
    return GatedDeltaNet(
        qkv=outputs(at.linear("linear_attn.in_proj_qkv", whole.channels), *channels),
        gates=replace(stacked(*(outputs(each, heads) for each in gates)), exact=True),
        rule=DeltaRule(
            layer=at.keep_state(replace(whole, key_heads=len(keys), value_heads=len(heads))),
            convolution=rows(taps, *channels),
            rates=rows(rates, heads),
            biases=rows(at.tensor("linear_attn.dt_bias", whole.value_heads), heads),
        ),
        # The one norm whose weights are stored as they are used.
        norm=Norm(at.tensor("linear_attn.norm.weight", whole.value_size), at["rms_norm_eps"]),
        output_gate=outputs(at.linear("linear_attn.in_proj_z", value_width), values),
        out=at.inputs(at.linear("linear_attn.out_proj", at.hidden, value_width), values),
    )
