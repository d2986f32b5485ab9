"""A model's config.json, checked.

transformers would import PyTorch to read it. Tests hold the two readings to the same logits.
"""

import math
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import (
    AliasChoices,
    BaseModel,
    Field,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from inference.options import ModelError

VISION_MODELS = ("idefics3", "smolvlm")
_SHARED = ("tie_word_embeddings", "quantization_config")


class Rope(BaseModel):
    rope_type: Literal["default", "linear", "llama3", "yarn"] = Field(
        "default", validation_alias=AliasChoices("rope_type", "type")
    )
    rope_theta: PositiveFloat | None = None
    factor: PositiveFloat = 1.0
    original_max_position_embeddings: PositiveInt | None = None
    low_freq_factor: PositiveFloat = 1.0  # these two are Llama 3's
    high_freq_factor: PositiveFloat = 4.0
    beta_slow: PositiveFloat = 1.0  # and the rest YaRN's
    beta_fast: PositiveFloat = 32.0
    truncate: bool = True
    attention_factor: PositiveFloat | None = None
    mscale: None = None


class QuantizationConfig(BaseModel):
    quant_method: Literal["awq", "gptq", "fp8", "fbgemm_fp8", "compressed-tensors"]
    bits: Literal[4, 8] = 8
    group_size: int = -1  # a whole row
    weight_block_size: tuple[PositiveInt, PositiveInt] | None = None
    awq_version: Literal["gemm"] = "gemm"
    checkpoint_format: Literal["gptq", "gptq_v2"] = "gptq"

    @property
    def stored_bits(self) -> float:
        """For each weight, with its share of a scale and a zero."""
        return self.bits + 32 / (self.group_size if self.group_size > 0 else 128)

    @model_validator(mode="before")
    @classmethod
    def _in_one_dialect(cls, config: Any) -> Any:
        match config:
            case {"quant_method": "awq", **rest}:
                if rest.get("bits", 4) != 4:
                    raise ValueError("AWQ weights must have 4 bits")
                version = str(rest.get("version", "gemm")).lower()
                return config | {"bits": 4, "awq_version": version, "checkpoint_format": "gptq"}
            case {"quant_method": "compressed-tensors", **rest}:
                return config | _compressed_weights(rest)
        return config


def _compressed_weights(config: dict[Any, Any]) -> dict[str, Any]:
    groups = config.get("config_groups")
    match config.get("format"), list(groups.values()) if isinstance(groups, dict) else None:
        case _ if config.get("transform_config"):
            raise ValueError("weights that were rotated before rounding are not supported")
        case "pack-quantized", [{"weights": {"type": "int", "num_bits": bits} as weights}]:
            return {"bits": bits, "group_size": weights.get("group_size") or -1}
        case _, [{"weights": {"type": "float", "num_bits": 8} as weights}]:
            return {"weight_block_size": weights.get("block_structure")}
    raise ValueError("of compressed-tensors, only FP8 and packed integers are supported")


class ModelConfig(BaseModel):
    model_type: Literal["llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe"]
    hidden_act: Literal["silu"] = "silu"
    quantization_config: QuantizationConfig | None = None
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: int = Field(gt=0, le=1024)
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt = 2048
    rms_norm_eps: PositiveFloat = 1e-6
    tie_word_embeddings: bool = False
    rope_theta: PositiveFloat = 10000.0
    rope_parameters: Rope | None = None
    rope_scaling: Rope | None = None  # the older name

    sliding_window: int | None = Field(None, ge=0)
    use_sliding_window: bool | None = None
    max_window_layers: int = 28  # the first layer that slides, despite its name
    layer_types: list[Literal["full_attention", "sliding_attention"]] | None = None

    num_experts: int = Field(
        0, ge=0, le=1024, validation_alias=AliasChoices("num_experts", "num_local_experts")
    )
    num_experts_per_tok: PositiveInt = 2
    moe_intermediate_size: PositiveInt | None = None
    norm_topk_prob: bool = False
    decoder_sparse_step: PositiveInt = 1
    mlp_only_layers: list[int] | None = None

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "config.json"
        try:
            return cls.model_validate_json(path.read_bytes().removeprefix(b"\xef\xbb\xbf"))
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
        except ValidationError as error:
            fault = error.errors()[0]
            name = ".".join(map(str, fault["loc"]))
            if fault["type"] == "value_error":
                reason = fault["msg"].removeprefix("Value error, ")
            elif name and fault["type"] != "missing":
                reason = f"{name} is {fault['input']!r}. {fault['msg']}"
            else:
                reason = f"{name or 'config.json'}: {fault['msg']}"
            raise ModelError(f"The engine cannot run the model in {folder}: {reason}.") from error

    @model_validator(mode="before")
    @classmethod
    def _language_model(cls, config: Any) -> Any:
        """A vision-language model keeps its decoder's settings one level down."""
        if isinstance(config, dict) and config.get("model_type") in VISION_MODELS:
            text = config.get("text_config")
            if isinstance(text, dict):
                shared = {key: config[key] for key in _SHARED if key in config}
                return {"model_type": "llama", **text, **shared}
        return config

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if self.num_attention_heads % self.kv_heads:
            raise ValueError("num_key_value_heads does not divide num_attention_heads")
        if self.head_size % 2 or not 0 < self.head_size <= 256:
            raise ValueError("the head size must be even and at most 256")
        if 0 < self.num_experts < self.num_experts_per_tok:
            raise ValueError("num_experts_per_tok exceeds the number of experts")
        if self.layer_types and len(self.layer_types) != self.num_hidden_layers:
            raise ValueError("layer_types does not have an entry for each layer")
        return self

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def context_length(self) -> int:
        """YaRN is often added to a config without raising its limit."""
        stretched = self._trained_context * self._rope.factor * (self._rope.rope_type == "yarn")
        return max(self.max_position_embeddings, int(stretched))

    @property
    def kv_per_token(self) -> int:
        return self.num_hidden_layers * 2 * self.kv_heads * self.head_size

    @property
    def expert_size(self) -> int:
        return self.moe_intermediate_size or self.intermediate_size

    def has_experts(self, layer: int) -> bool:
        is_sparse = (layer + 1) % self.decoder_sparse_step == 0
        return self.num_experts > 0 and is_sparse and layer not in (self.mlp_only_layers or ())

    def window(self, layer: int) -> int | None:
        slides = self.model_type in ("mistral", "mixtral")
        if self.model_type.startswith("qwen") and self.use_sliding_window:
            slides = self.model_type == "qwen3_moe" or (
                self.layer_types[layer] == "sliding_attention"
                if self.layer_types
                else layer >= self.max_window_layers
            )
        window = self.sliding_window or self.context_length
        return window if slides and window < self.context_length else None

    def layer_weights(self, *, active: bool = False) -> int:
        """In the matrices of all layers, or only in those that one token goes through."""
        attention = 2 * (self.num_attention_heads + self.kv_heads) * self.head_size
        experts = self.num_experts_per_tok if active else self.num_experts
        sparse = 3 * experts * self.expert_size + self.num_experts
        return self.hidden_size * sum(
            attention + (sparse if self.has_experts(layer) else 3 * self.intermediate_size)
            for layer in range(self.num_hidden_layers)
        )

    @property
    def score_factor(self) -> float:
        """YaRN lengthens both queries and keys."""
        rope = self._rope
        if rope.rope_type != "yarn":
            return 1.0
        return (rope.attention_factor or 1 + 0.1 * math.log(max(rope.factor, 1))) ** 2

    def frequencies(self) -> tuple[float, ...]:
        """Llama 3 and YaRN stretch only the pairs of dimensions that turn slowly."""
        rope, pairs = self._rope, np.arange(self.head_size // 2, dtype=np.float32)
        theta = rope.rope_theta or (self.rope_parameters or rope).rope_theta or self.rope_theta
        plain = 1 / np.float32(theta) ** (2 * pairs / self.head_size)
        most_turns = self._trained_context / (2 * math.pi)
        keep: float | np.ndarray = 1.0 if rope.rope_type == "default" else 0.0
        if rope.rope_type == "llama3":
            band = rope.high_freq_factor - rope.low_freq_factor
            keep = np.clip((plain * most_turns - rope.low_freq_factor) / band, 0, 1)
        elif rope.rope_type == "yarn":
            first, last = (
                len(pairs) * math.log(most_turns / turns, theta)
                for turns in (rope.beta_fast, rope.beta_slow)
            )
            if rope.truncate:
                first, last = math.floor(first), math.ceil(last)
            first, last = max(first, 0), min(last, self.head_size - 1)
            keep = 1 - np.clip((pairs - first) / (last - first or 0.001), 0, 1)
        return tuple((plain * keep + plain / rope.factor * (1 - keep)).tolist())

    @property
    def _rope(self) -> Rope:
        return self.rope_scaling or self.rope_parameters or Rope()

    @property
    def _trained_context(self) -> int:
        return self._rope.original_max_position_embeddings or self.max_position_embeddings
