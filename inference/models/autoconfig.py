"""Has transformers fill in a config's defaults and work out its RoPE, and gives plain data."""

import json
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from transformers import PreTrainedConfig

ALL_LAYERS = "all"
_FIXED_ROPES = ("linear", "llama3", "longrope", "proportional", "yarn")
_LONG = 1 << 40  # a length past any that a model was first trained on
_MOST_LAYERS, _MOST_TURNING = 1024, 1 << 16


def read_with_transformers(written: Any) -> dict[str, Any]:
    """The fields of a `ModelConfig`. Raises ValueError, and never runs a repository's code."""
    import transformers

    model_type = written.get("model_type") if isinstance(written, dict) else None
    if not isinstance(model_type, str):
        raise ValueError("its config.json names no model_type")
    if model_type not in transformers.CONFIG_MAPPING:
        why = "It needs code from its own repository, which Hearth never runs"
        raise ValueError(
            f"transformers {transformers.__version__} does not know the model type {model_type!r}. "
            f"{why if 'auto_map' in written else 'It may be newer than this Hearth'}. "
            "Choose another model, or serve this one elsewhere and add it as an external provider"
        )
    for part in (written, written.get("text_config")):
        layers = part.get("num_hidden_layers") if isinstance(part, dict) else None
        if isinstance(layers, int) and not 0 < layers <= _MOST_LAYERS:
            raise ValueError(f"num_hidden_layers is {layers}, not from 1 to {_MOST_LAYERS}")
    try:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "config.json").write_text(json.dumps(written))
            whole = transformers.AutoConfig.from_pretrained(folder, trust_remote_code=False)
        text = whole.get_text_config(decoder=True)
        return {
            "whole": _as_data(whole),
            "text": _as_data(text),
            "ropes": _ropes(text),
            "quantization_config": written.get("quantization_config")
            or getattr(text, "quantization_config", None),
        }
    except Exception as error:  # each config checks itself, and raises what it likes
        cause = " ".join(str(error).split())
        raise ValueError(f"transformers refuses its config.json: {cause}") from error


def _as_data(config: "PreTrainedConfig") -> dict[str, Any]:
    data: dict[str, Any] = json.loads(json.dumps(config.to_dict(), default=str))
    data.pop("_name_or_path", None)
    return data | {
        alias: data[name] for alias, name in config.attribute_map.items() if name in data
    }


def _ropes(config: "PreTrainedConfig") -> dict[str, dict[str, Any]]:
    import torch
    from transformers.modeling_rope_utils import ROPE_INIT_FUNCTIONS

    parameters = getattr(config, "rope_parameters", None) or {}
    by_type = {ALL_LAYERS: parameters} if "rope_type" in parameters else parameters
    ropes = {}
    for name, rope in by_type.items():
        layer_type = None if name == ALL_LAYERS else name
        if layer_type and layer_type not in (getattr(config, "layer_types", None) or ()):
            continue
        own = config.per_layer_config[layer_type] if layer_type else config
        kind = rope.get("rope_type") if isinstance(rope, dict) else None
        if kind not in (*_FIXED_ROPES, "default") or not hasattr(own, "num_attention_heads"):
            continue
        head = getattr(own, "head_dim", None) or own.hidden_size // own.num_attention_heads
        if (turning := int(head * rope.get("partial_rotary_factor", 1.0))) > _MOST_TURNING:
            raise ValueError(f"RoPE would turn {turning:,} dimensions of each head")
        if kind in _FIXED_ROPES:
            frequencies, factor = ROPE_INIT_FUNCTIONS[kind](own, layer_type=layer_type)
        else:
            frequencies, factor = (
                1 / rope["rope_theta"] ** (torch.arange(0, turning, 2) / turning),
                1,
            )
        ropes[name] = {"frequencies": frequencies.tolist(), "factor": factor}
        if kind == "longrope":
            long, _ = ROPE_INIT_FUNCTIONS[kind](own, seq_len=_LONG, layer_type=layer_type)
            if not long.equal(frequencies):
                ropes[name]["long_frequencies"] = long.tolist()
    return ropes
