"""llama.cpp's names for tensors, and those that the models were published with."""

import re

# RoPE's factors go into config.json. The rest are Ollama's towers for images and sound, and layers
# that predict further tokens.
IGNORED = re.compile(r"rope_f\w+\.weight|(v|a|mm|mtp|model\.vision_tower)\..+|.+\.attn_rot_embd.*")
OUTSIDE_LAYERS = {
    "token_embd.weight": "model.embed_tokens.weight",
    "output_norm.weight": "model.norm.weight",
    "output.weight": "lm_head.weight",
    "per_layer_token_embd.weight": "model.embed_tokens_per_layer.weight",
    "per_layer_model_proj.weight": "model.per_layer_model_projection.weight",
    "per_layer_proj_norm.weight": "model.per_layer_projection_norm.weight",
}
OLLAMA_NAMES = {
    "attn_out.weight": "attn_output.weight",
    "attn_out.bias": "attn_output.bias",
    "attn_sinks": "attn_sinks.weight",
    "ssm_dt": "ssm_dt.bias",
    "ffn_gate_inp.per_expert_scale": "ffn_down_exps.scale",
}

# A name without .weight or .bias stands for both.
_LLAMA = {
    "attn_norm": "input_layernorm",
    "attn_q": "self_attn.q_proj",
    "attn_k": "self_attn.k_proj",
    "attn_v": "self_attn.v_proj",
    "attn_output": "self_attn.o_proj",
    "ffn_norm": "post_attention_layernorm",
    "ffn_gate": "mlp.gate_proj",
    "ffn_up": "mlp.up_proj",
    "ffn_down": "mlp.down_proj",
}
_HEAD_NORMS = {"attn_q_norm": "self_attn.q_norm", "attn_k_norm": "self_attn.k_norm"}
_SECOND_NORM = {"post_attention_norm": "post_attention_layernorm"}
_GEMMA3 = {
    **_HEAD_NORMS,
    **_SECOND_NORM,
    "ffn_norm": "pre_feedforward_layernorm",
    "post_ffw_norm": "post_feedforward_layernorm",
}
_GRANITE_MOE = {"ffn_gate_inp": "block_sparse_moe.router.layer"}
_DIFFERENCES = {
    "gemma3_text": _GEMMA3,
    "gemma4_text": {
        **_GEMMA3,
        "pre_ffw_norm_2": "pre_feedforward_layernorm_2",
        "post_ffw_norm_1": "post_feedforward_layernorm_1",
        "post_ffw_norm_2": "post_feedforward_layernorm_2",
        "ffn_gate_inp": "router.proj",
        "ffn_gate_inp.scale": "router.scale",
        "ffn_down_exps.scale": "router.per_expert_scale",
        "inp_gate": "per_layer_input_gate",
        "proj": "per_layer_projection",
        "post_norm": "post_per_layer_input_norm",
        "layer_output_scale.weight": "layer_scalar",
    },
    "gpt_oss": {
        **_SECOND_NORM,
        "attn_sinks.weight": "self_attn.sinks",
        "ffn_gate_inp": "mlp.router",
    },
    "granitemoe": _GRANITE_MOE,
    "granitemoeshared": {**_GRANITE_MOE, "ffn_down_shexp": "shared_mlp.output_linear"},
    "mixtral": {"ffn_gate_inp": "block_sparse_moe.gate"},
    "phi3": {"attn_qkv": "self_attn.qkv_proj", "ffn_up": "mlp.gate_up_proj"},
    "qwen3": _HEAD_NORMS,
    "qwen3_moe": {**_HEAD_NORMS, "ffn_gate_inp": "mlp.gate"},
    "qwen3_5_text": {**_HEAD_NORMS, **_SECOND_NORM},
    "qwen3_5_moe_text": {
        **_HEAD_NORMS,
        **_SECOND_NORM,
        "ffn_gate_inp": "mlp.gate",
        "ffn_gate_inp_shexp": "mlp.shared_expert_gate",
        "ffn_gate_shexp": "mlp.shared_expert.gate_proj",
        "ffn_up_shexp": "mlp.shared_expert.up_proj",
        "ffn_down_shexp": "mlp.shared_expert.down_proj",
    },
}
_DELTA_NET = {
    "attn_qkv": "linear_attn.in_proj_qkv",
    "attn_gate": "linear_attn.in_proj_z",
    "ssm_alpha": "linear_attn.in_proj_a",
    "ssm_beta": "linear_attn.in_proj_b",
    "ssm_a": "linear_attn.A_log",
    "ssm_dt.bias": "linear_attn.dt_bias",
    "ssm_conv1d": "linear_attn.conv1d",
    "ssm_norm": "linear_attn.norm",
    "ssm_out": "linear_attn.out_proj",
}


def layer_names(model_type: str, *, recurrent: bool) -> dict[str, str]:
    return _LLAMA | _DIFFERENCES.get(model_type, {}) | (_DELTA_NET if recurrent else {})


def expert_names(model_type: str, kind: str) -> tuple[str, str]:
    """Of the stack of gates and ups, and the stack of downs. `kind` is weight or bias."""
    if model_type.startswith("granite"):
        return "block_sparse_moe.input_linear.weight", "block_sparse_moe.output_linear.weight"
    prefix = "experts" if model_type == "gemma4_text" else "mlp.experts"
    suffix = "_bias" if kind == "bias" else ""
    return f"{prefix}.gate_up_proj{suffix}", f"{prefix}.down_proj{suffix}"
