"""Small random checkpoints, written by transformers, and ways to run them."""

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from hearth_kernels.backends import choose_backend
from hearth_kernels.ops import Span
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
}


def random_model(folder, model_type="llama", *, seed=0, shard="1GB", **config):
    torch.manual_seed(seed)
    settings = AutoConfig.for_model(model_type, **AWKWARD | config)
    model = AutoModelForCausalLM.from_config(settings, experts_implementation="eager")
    for name, parameter in model.named_parameters():
        if "norm" in name or "bias" in name:  # or they would be all ones and all zeros
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size=shard)
    return model.eval().requires_grad_(False)


def load(folder, cache_dir, quantization="none", kernels=None, blocks=64, threads=2):
    return choose_backend(quantization, threads, cache_dir, kernels).load(Decoder(folder), blocks)


def all_logits(runner, tokens):
    return np.array(runner.run([Span(tokens, 0, range(-(-len(tokens) // 16)), len(tokens))]))
