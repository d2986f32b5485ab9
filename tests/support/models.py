"""Small random checkpoints, written by transformers, and ways to run them."""

import copy

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import opening_span
from inference.models.decoder import Decoder

# No width is a multiple of what the kernels pad to.
AWKWARD = {
    "vocab_size": 301,
    "hidden_size": 72,
    "intermediate_size": 150,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "initializer_range": 0.15,
}
_LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
_YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 4.0,
    "original_max_position_embeddings": 256,
}
_SLIDING, _FULL = "sliding_attention", "full_attention"
_GRANITE = {
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.2,
    "residual_multiplier": 0.6,
    "logits_scaling": 2.0,
}
_GEMMA4 = {
    "model_type": "gemma4_text",
    "head_dim": 16,
    "global_head_dim": 32,
    "sliding_window": 19,
    "layer_types": [_SLIDING, _FULL],
    "hidden_size_per_layer_input": 0,
    "final_logit_softcapping": 5.0,
}
_QWEN3_5 = {
    "num_hidden_layers": 3,
    "layer_types": ["linear_attention", _FULL, "linear_attention"],
    "head_dim": 48,
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 24,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e4, "mrope_section": [2, 2, 2]},
}
FAMILIES = {
    "tied and sharded": {"tie_word_embeddings": True, "shard": "100KB"},
    "with biases": {"attention_bias": True, "mlp_bias": True},
    "llama 3": {"rope_parameters": _LLAMA3_ROPE, "head_dim": 64},
    "stretched": {"rope_parameters": {"rope_type": "linear", "rope_theta": 1e4, "factor": 4.0}},
    "mistral": {"model_type": "mistral", "sliding_window": 13},
    "qwen2": {
        "model_type": "qwen2",
        "use_sliding_window": True,
        "sliding_window": 9,
        "max_window_layers": 1,
    },
    "qwen3": {"model_type": "qwen3", "head_dim": 128, "rope_parameters": _YARN},
    "mixtral": {"model_type": "mixtral", "num_local_experts": 3, "sliding_window": 17},
    "qwen3 moe": {
        "model_type": "qwen3_moe",
        "num_experts": 5,
        "num_experts_per_tok": 3,
        "moe_intermediate_size": 40,
        "mlp_only_layers": [0],
    },
    "smollm3": {
        "model_type": "smollm3",
        "no_rope_layers": [1, 0],
        "pad_token_id": 0,
        "tie_word_embeddings": True,
    },
    "granite 3": {"model_type": "granite", **_GRANITE},
    "granite 3 moe": {"model_type": "granitemoe", "num_local_experts": 4, **_GRANITE},
    "granite 3 shared": {
        "model_type": "granitemoeshared",
        "num_local_experts": 3,
        "shared_intermediate_size": 50,
        **_GRANITE,
    },
    "granite 4": {
        "model_type": "granitemoehybrid",
        "layer_types": ["attention"] * 2,
        "position_embedding_type": "rope",
        "num_local_experts": 0,
        "num_experts_per_tok": 0,
        "shared_intermediate_size": 90,
        "mamba_n_heads": 4,
        **_GRANITE,
    },
    "phi 3": {"model_type": "phi3", "sliding_window": 21, "pad_token_id": 0},
    "phi 4 mini": {
        "model_type": "phi3",
        "pad_token_id": 0,
        "original_max_position_embeddings": 32,
        "rope_parameters": {
            "rope_type": "longrope",
            "rope_theta": 1e4,
            "partial_rotary_factor": 0.5,
            "short_factor": [1.0, 1.1, 1.2],
            "long_factor": [1.5, 4.0, 9.0],
        },
    },
    "ministral": {
        "model_type": "ministral",
        "head_dim": 16,
        "sliding_window": 11,
        "layer_types": [_FULL, _SLIDING],
    },
    "ministral 3": {
        "model_type": "ministral3",
        "head_dim": 16,
        "rope_parameters": _YARN
        | {"factor": 64.0, "original_max_position_embeddings": 16, "llama_4_scaling_beta": 0.3}
        | {"mscale": 1.0, "mscale_all_dim": 1.0},
    },
    "gemma 3": {
        "model_type": "gemma3_text",
        "head_dim": 24,
        "query_pre_attn_scalar": 30,
        "sliding_window": 19,
        "layer_types": [_SLIDING, _FULL],
        "rope_parameters": {
            _SLIDING: {"rope_type": "default", "rope_theta": 1e3},
            _FULL: {"rope_type": "linear", "rope_theta": 1e5, "factor": 8.0},
        },
    },
    "gemma 4 e": {
        **_GEMMA4,
        "num_hidden_layers": 5,
        "layer_types": [_SLIDING, _FULL, _SLIDING, _SLIDING, _FULL],
        "num_kv_shared_layers": 2,
        "use_double_wide_mlp": True,
        "hidden_size_per_layer_input": 20,
        "vocab_size_per_layer_input": 301,
    },
    "gemma 4": {**_GEMMA4, "attention_k_eq_v": True, "num_global_key_value_heads": 1},
    "gemma 4 moe": {
        **_GEMMA4,
        "enable_moe_block": True,
        "num_experts": 5,
        "top_k_experts": 2,
        "moe_intermediate_size": 40,
    },
    "gemma 4 unified": {
        **{name: value for name, value in _GEMMA4.items() if "per_layer" not in name},
        "model_type": "gemma4_unified_text",
    },
    "gpt-oss": {
        "model_type": "gpt_oss",
        "hidden_size": 96,  # MXFP4 has groups of 32
        "intermediate_size": 160,
        "head_dim": 16,
        "sliding_window": 19,
        "num_local_experts": 4,
        "num_experts_per_tok": 2,
        "swiglu_limit": 1.5,
        "rope_parameters": _YARN | {"truncate": False},
    },
    "qwen3.5": {"model_type": "qwen3_5_text", **_QWEN3_5},
    "qwen3.5 moe": {
        "model_type": "qwen3_5_moe_text",
        "num_experts": 5,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 40,
        "shared_expert_intermediate_size": 50,
        **_QWEN3_5,
    },
}
_CONSTANT_AT_FIRST = ("norm", "bias", "scale", "scalar", "sinks")


def random_model(folder, model_type="llama", *, seed=0, shard="1GB", **config):
    torch.manual_seed(seed)
    settings = AutoConfig.for_model(model_type, **copy.deepcopy(AWKWARD | config))
    model = AutoModelForCausalLM.from_config(settings, experts_implementation="eager")
    perturb(model)
    model.save_pretrained(folder, max_shard_size=shard)
    return model.eval().requires_grad_(False)


def perturb(model):
    """Or a norm that was left out, or taken for another, would change nothing."""
    for name, tensor in model.state_dict().items():
        if any(part in name for part in _CONSTANT_AT_FIRST):
            tensor.add_(0.2 * torch.randn_like(tensor))
        elif name.endswith("A_log"):  # so that the state lasts for many tokens
            tensor.sub_(4)


def load(folder, cache_dir, quantization="none", kernels=None, blocks=64, threads=2):
    model = Decoder(folder)
    backend = choose_backend(quantization, threads, cache_dir, kernels)
    runner = backend.load(model, [blocks] * len(model.geometry.pools))
    runner.test_geometry = model.geometry
    return runner


def all_logits(runner, tokens, geometry=None):
    span = opening_span(geometry or runner.test_geometry, tokens, len(tokens))
    return np.array(runner.run([span]))
