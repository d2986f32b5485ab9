"""Small random checkpoints, written by transformers, and ways to run them."""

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


def random_model(folder, model_type="llama", *, seed=0, shard="1GB", **config):
    torch.manual_seed(seed)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **AWKWARD | config))
    for name, parameter in model.named_parameters():
        if "norm" in name or "bias" in name:  # or they would be all ones and all zeros
            parameter.data += 0.2 * torch.randn_like(parameter)
    model.save_pretrained(folder, max_shard_size=shard)
    return model.eval().requires_grad_(False)


def load(folder, cache_dir, quantization="none", kernels=None, blocks=64, threads=2):
    return choose_backend(quantization, threads, cache_dir, kernels).load(Decoder(folder), blocks)


def all_logits(runner, tokens):
    return runner.run([Span(tokens, 0, range(-(-len(tokens) // 16)), len(tokens))]).copy()
