"""A GGUF file's settings, as the config.json that transformers would read."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

from inference.gguf.header import Header
from inference.options import ModelError

Config = dict[str, Any]
ReadVector = Callable[[str], list[float]]

_SLIDING, _FULL = "sliding_attention", "full_attention"
_MOST_LAYERS = 1024
# Bits for each weight in the C++ kernels' blocks. Any other type is rounded as floats are.
HELD_BITS = {
    "Q4_0": 4.5,
    "Q4_1": 5.0,
    "Q5_0": 5.5,
    "Q5_1": 6.0,
    "Q8_0": 8.5,
    "Q2_K": 5.125,
    "Q3_K": 4.5625,
    "Q4_K": 4.625,
    "Q5_K": 5.625,
    "Q6_K": 6.5625,
    "IQ4_NL": 4.5,
    "IQ4_XS": 4.3125,
    "MXFP4": 4.25,
}
# And on a GPU, where any other type takes up to 16.
GPU_BITS = HELD_BITS | {
    "Q2_K": 6.0,
    "Q3_K": 5.0,
    "Q4_K": 5.0,
    "Q5_K": 6.0,
    "Q6_K": 7.0,
    "IQ4_NL": 8.5,
    "IQ4_XS": 8.5,
}


def config_of(header: Header, read_vector: ReadVector) -> Config:
    _check_supported(header)
    try:
        config = _shared(header, read_vector)
        return config | _ARCHITECTURES[header.architecture](header, config)
    except (TypeError, ValueError, LookupError, ZeroDivisionError) as error:
        raise header.damaged(f"its settings do not make sense ({error})") from error


def _check_supported(header: Header) -> None:
    title, kind = header.title, header.metadata.get("general.type", "model")
    if kind != "model" or header.architecture == "clip":
        raise ModelError(
            f"{title} is not a language model but an addition to one ({kind}, "
            f"{header.architecture}). Name the model's own file."
        )
    if header.architecture not in _ARCHITECTURES:
        raise ModelError(
            f"{title} has the architecture {header.architecture}. From GGUF, Hearth reads "
            f"{', '.join(sorted(_ARCHITECTURES))}. For any other, use the model's safetensors."
        )
    if header.get("attention.causal") is False or header.get("pooling_type"):
        raise ModelError(f"{title} embeds or ranks text, and writes none. Choose a chat model.")
    if any(key.startswith("prism.hadamard.") for key in header.metadata):
        raise _lacking(header, "weights that were rotated before rounding")
    if not header.tensors:
        raise ModelError(f"{title} holds a vocabulary and no weights. Name the model's own file.")


def _shared(header: Header, read_vector: ReadVector) -> Config:
    layers = header["block_count"] - header.get("nextn_predict_layers", default=0)
    if not 0 < layers <= _MOST_LAYERS:
        raise header.damaged(f"it claims {layers} layers")
    vocab_size, hidden = header.shape("token_embd.weight")
    heads = _largest(header["attention.head_count"])
    head_size = header.get("attention.key_length") or hidden // heads
    config = {
        "vocab_size": vocab_size,
        "hidden_size": hidden,
        "intermediate_size": _width(header, "ffn_down.weight", "ffn_down_exps.weight"),
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": _largest(header.get("attention.head_count_kv", default=heads)),
        "head_dim": head_size,
        "max_position_embeddings": header["context_length"],
        "rms_norm_eps": header.get("attention.layer_norm_rms_epsilon", default=1e-6),
        "tie_word_embeddings": "output.weight" not in header.tensors,
        "rope_parameters": _rope(header, head_size, read_vector),
        **dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id")),
    }
    return config | _quantization(header)


def _rope(header: Header, head_size: int, read_vector: ReadVector) -> Config:
    rope = {"rope_type": "default", "rope_theta": header.get("rope.freq_base", default=1e4)}
    if (turning := header.get("rope.dimension_count") or head_size) != head_size:
        rope["partial_rotary_factor"] = turning / head_size
    factor = header.get("rope.scaling.factor", "rope.scale_linear") or 1.0
    kind = header.get("rope.scaling.type", default="yarn" if _is_gpt_oss(header) else "linear")
    trained = header.get("rope.scaling.original_context_length") or header["context_length"]
    attention_factor = header.get("rope.scaling.yarn_attn_factor", "rope.scaling.attn_factor")
    if "rope_factors_long.weight" in header.tensors or "rope_freqs.weight" in header.tensors:
        # Llama 3's scaling is stored as a divisor for each frequency, which is what LongRoPE takes.
        names = [f"rope_factors_{length}.weight" for length in ("short", "long")]
        short, long = (
            read_vector(n if n in header.tensors else "rope_freqs.weight") for n in names
        )
        return rope | {
            "rope_type": "longrope",
            "short_factor": short,
            "long_factor": long,
            "factor": header["context_length"] / trained,
            "attention_factor": attention_factor or 1.0,
            "original_max_position_embeddings": trained,
        }
    if kind == "none" or factor == 1:
        return rope
    if kind == "linear":
        return rope | {"rope_type": kind, "factor": factor}
    if kind != "yarn":
        raise _lacking(header, f"RoPE scaling of the kind {kind}")
    if all_dims := header.get("rope.scaling.yarn_log_multiplier", "rope.scaling.mscale_all_dim"):
        rope |= {"mscale": 1.0, "mscale_all_dim": all_dims}
    if attention_factor:
        rope["attention_factor"] = attention_factor
    return rope | {
        "rope_type": kind,
        "factor": factor,
        "original_max_position_embeddings": trained,
        "beta_fast": header.get("rope.scaling.yarn_beta_fast", "rope.scaling.beta_fast") or 32.0,
        "beta_slow": header.get("rope.scaling.yarn_beta_slow", "rope.scaling.beta_slow") or 1.0,
        "truncate": header.get("rope.scaling.yarn_truncate", default=not _is_gpt_oss(header)),
    }


def _llama(header: Header, config: Config) -> Config:
    if header.get("expert_count"):
        return {"model_type": "mixtral", "sliding_window": None, **_experts(header)}
    return {"model_type": "llama", **_biases(header)}


def _mistral3(header: Header, config: Config) -> Config:
    if not (growth := header.get("attention.temperature_scale", "rope.scaling_beta")):
        return {"model_type": "mistral", "sliding_window": None}
    rope = config["rope_parameters"] | {
        "llama_4_scaling_beta": growth,
        "original_max_position_embeddings": header["rope.scaling.original_context_length"],
    }
    return {"model_type": "ministral3", "sliding_window": None, "rope_parameters": rope}


def _smollm3(header: Header, config: Config) -> Config:
    layers = range(config["num_hidden_layers"])
    turns = header.get("attention.rope_pattern") or [(n + 1) % 4 > 0 for n in layers]
    return {"model_type": "smollm3", "no_rope_layers": [int(each) for each in turns]}


def _granite(header: Header, config: Config) -> Config:
    if any(".ssm_" in name for name in header.tensors):
        raise _lacking(header, "Mamba layers")
    if header.get("rope.scaling.finetuned") is False:
        raise _lacking(header, "a Granite without RoPE")
    settings = {
        "model_type": "granite",
        "attention_multiplier": header.get("attention.scale") or config["head_dim"] ** -0.5,
        "embedding_multiplier": header.get("embedding_scale") or 1.0,
        "residual_multiplier": header.get("residual_scale") or 1.0,
        "logits_scaling": header.get("logit_scale") or 1.0,
        **_biases(header),
    }
    if header.get("expert_count"):
        settings |= {"model_type": "granitemoe", **_experts(header)}
    if shared := _width(header, "ffn_down_shexp.weight"):
        settings |= {"model_type": "granitemoeshared", "shared_intermediate_size": shared}
    return settings


def _phi3(header: Header, config: Config) -> Config:
    trained = header.get("rope.scaling.original_context_length") or header["context_length"]
    return {
        "model_type": "phi3",
        "sliding_window": header.get("attention.sliding_window") or None,
        "original_max_position_embeddings": trained,
    }


def _qwen3_moe(header: Header, config: Config) -> Config:
    return {
        "model_type": "qwen3_moe",
        "moe_intermediate_size": _width(header, "ffn_down_exps.weight"),
        "norm_topk_prob": True,
        **_experts(header, "num_experts"),
    }


def _qwen3_5(header: Header, config: Config) -> Config:
    heads, layers = header["ssm.time_step_rank"], range(config["num_hidden_layers"])
    sections = header.get("rope.dimension_sections", "rope.mrope_section", default=[11, 11, 10])
    rope = {"partial_rotary_factor": 1.0, "mrope_section": sections[:3], "mrope_interleaved": True}
    settings = {
        "model_type": "qwen3_5_text",
        "layer_types": [
            "linear_attention" if f"blk.{n}.ssm_a" in header.tensors else _FULL for n in layers
        ],
        "linear_conv_kernel_dim": header["ssm.conv_kernel"],
        "linear_key_head_dim": header["ssm.state_size"],
        "linear_num_key_heads": header["ssm.group_count"],
        "linear_num_value_heads": heads,
        "linear_value_head_dim": header["ssm.inner_size"] // heads,
        "rope_parameters": rope | config["rope_parameters"],
    }
    if not header.get("expert_count"):
        return settings
    return settings | {
        "model_type": "qwen3_5_moe_text",
        "moe_intermediate_size": _width(header, "ffn_down_exps.weight"),
        "shared_expert_intermediate_size": _width(header, "ffn_down_shexp.weight"),
        **_experts(header, "num_experts"),
    }


def _gpt_oss(header: Header, config: Config) -> Config:
    return {"model_type": "gpt_oss", **_windows(header, config, 2), **_experts(header)}


def _gemma3(header: Header, config: Config) -> Config:
    settings = _gemma(header, config, config["rope_parameters"])
    # Ollama's files leave out the scaling that every size but the smallest has.
    if header["context_length"] >= 131072 and not header.get("rope.scaling.factor"):
        settings["rope_parameters"][_FULL] |= {"rope_type": "linear", "factor": 8.0}
    # No file has this setting, which differs from the head's size only in the 27B.
    is_27b = config["num_hidden_layers"] == 62
    scalar = (
        config["hidden_size"] // config["num_attention_heads"] if is_27b else config["head_dim"]
    )
    return settings | {"model_type": "gemma3_text", "query_pre_attn_scalar": scalar}


def _gemma4(header: Header, config: Config) -> Config:
    divisors = config["rope_parameters"].get("long_factor")  # huge for the pairs that stay
    turning = sum(each < 1e9 for each in divisors) / len(divisors) if divisors else 0.25
    rope = {"rope_type": "proportional", "partial_rotary_factor": turning}
    settings = _gemma(header, config, rope)
    full, kv_heads = settings["layer_types"].index(_FULL), header["attention.head_count_kv"]
    kv_heads = kv_heads if isinstance(kv_heads, list) else [kv_heads] * (full + 1)
    width, size = config["intermediate_size"], header["attention.key_length"]
    last_down = f"blk.{config['num_hidden_layers'] - 1}.ffn_down.weight"
    has = [f"blk.{full}.attn_{part}.weight" in header.tensors for part in "kv"]
    settings |= {
        "model_type": "gemma4_text",
        "head_dim": header["attention.key_length_swa"],
        "global_head_dim": size,
        "num_key_value_heads": kv_heads[0],
        "num_global_key_value_heads": kv_heads[full],
        "attention_k_eq_v": has == [True, False],
        "num_kv_shared_layers": header.get("attention.shared_kv_layers", default=0),
        "use_double_wide_mlp": header.shape(last_down)[1] == 2 * width,
        "hidden_size_per_layer_input": header.get("embedding_length_per_layer_input", default=0),
    }
    if settings["hidden_size_per_layer_input"]:
        settings["vocab_size_per_layer_input"] = header.shape("per_layer_token_embd.weight")[0]
    if experts := header.get("expert_count"):
        settings |= {
            "enable_moe_block": True,
            "num_experts": experts,
            "top_k_experts": header["expert_used_count"],
            "moe_intermediate_size": _width(header, "ffn_down_exps.weight"),
        }
    return settings


def _gemma(header: Header, config: Config, full_rope: Config) -> Config:
    far = header.get("rope.freq_base", "rope.global.freq_base", default=1e6)
    near = header.get("rope.freq_base_swa", "rope.local.freq_base", default=1e4)
    # Ollama's Gemma 3 files state a cap that the model does not have.
    is_ollamas = header.architecture == "gemma3" and (
        "tokenizer.ggml.add_padding_token" in header.metadata
    )
    return {
        "rope_parameters": {
            _FULL: full_rope | {"rope_theta": far},
            _SLIDING: {"rope_type": "default", "rope_theta": near},
        },
        "final_logit_softcapping": None
        if is_ollamas
        else header.get("final_logit_softcapping") or None,
        **_windows(header, config, 6),
    }


def _windows(header: Header, config: Config, period: int) -> Config:
    """Unless the file lists them, the last layer of each period is the one that sees everything."""
    layers, window = range(config["num_hidden_layers"]), header.get("attention.sliding_window")
    slides = header.get("attention.sliding_window_pattern", default=period)
    if not isinstance(slides, list):
        slides = [(n + 1) % slides > 0 for n in layers]
    return {
        "sliding_window": window or header["context_length"],
        "layer_types": [_SLIDING if window and slides[n] else _FULL for n in layers],
    }


def _experts(header: Header, total: str = "num_local_experts") -> Config:
    return {total: header["expert_count"], "num_experts_per_tok": header["expert_used_count"]}


def _biases(header: Header) -> Config:
    return {
        "attention_bias": "blk.0.attn_output.bias" in header.tensors,
        "mlp_bias": "blk.0.ffn_down.bias" in header.tensors,
    }


def _width(header: Header, *tensors: str) -> int:
    """The inputs of the first of these that a layer has, or 0."""
    names = (f"blk.{n}.{tensor}" for tensor in tensors for n in range(header["block_count"]))
    return next((header.shape(name)[-1] for name in names if name in header.tensors), 0)


def _quantization(header: Header) -> Config:
    """Of the layers' matrices, if any stay in their blocks."""
    weights = Counter[str]()
    for name, entry in header.tensors.items():
        if name.startswith("blk.") and len(entry.shape) > 1:
            weights[entry.encoding] += math.prod(entry.shape)
    if not (kept := sum(weights[encoding] for encoding in HELD_BITS)):
        return {}
    bits = sum(count * HELD_BITS.get(encoding, 8) for encoding, count in weights.items())
    shares = {"mean_bits": bits / weights.total(), "kept_share": kept / weights.total()}
    on_gpu = sum(count * GPU_BITS.get(encoding, 16) for encoding, count in weights.items())
    shares["gpu_bits"] = on_gpu / weights.total()
    return {"quantization_config": {"quant_method": "gguf", **shares}}


def _largest(value: int | list[int]) -> int:
    """Some files give a number for each layer, with 0 for those that do not attend."""
    return max(value) if isinstance(value, list) else value


def _is_gpt_oss(header: Header) -> bool:
    return header.architecture in ("gpt-oss", "gptoss")


def _lacking(header: Header, what: str) -> ModelError:
    return ModelError(
        f"{header.title} needs {what}, which Hearth does not read from GGUF. "
        "Use the model's safetensors instead."
    )


_ARCHITECTURES: dict[str, Callable[[Header, Config], Config]] = {
    "gemma3": _gemma3,
    "gemma4": _gemma4,
    "gpt-oss": _gpt_oss,
    "gptoss": _gpt_oss,  # Ollama's name
    "granite": _granite,
    "granitehybrid": _granite,
    "granitemoe": _granite,
    "llama": _llama,
    "mistral3": _mistral3,
    "phi3": _phi3,
    "qwen2": lambda *_: {"model_type": "qwen2"},
    "qwen3": lambda *_: {"model_type": "qwen3"},
    "qwen35": _qwen3_5,
    "qwen35moe": _qwen3_5,
    "qwen3moe": _qwen3_moe,
    "smollm3": _smollm3,
}
