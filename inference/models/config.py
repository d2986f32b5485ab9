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
    rope_type: Literal["default", "linear", "llama3"] = Field(
        "default", validation_alias=AliasChoices("rope_type", "type")
    )
    rope_theta: PositiveFloat | None = None
    factor: PositiveFloat = 1.0
    low_freq_factor: PositiveFloat = 1.0
    high_freq_factor: PositiveFloat = 4.0
    original_max_position_embeddings: PositiveInt = 8192


class ModelConfig(BaseModel):
    model_type: Literal["llama", "mistral", "qwen2", "qwen3"]
    hidden_act: Literal["silu"] = "silu"
    quantization_config: None = None
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    max_position_embeddings: PositiveInt = 2048
    sliding_window: int | None = None
    use_sliding_window: bool | None = None
    rms_norm_eps: PositiveFloat = 1e-6
    tie_word_embeddings: bool = False
    rope_theta: PositiveFloat = 10000.0
    rope_parameters: Rope | None = None
    rope_scaling: Rope | None = None  # the older name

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
            if name == "quantization_config":
                reason = "its weights are already quantized. Use the original checkpoint"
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
    def _check_heads(self) -> Self:
        if self.num_attention_heads % self.kv_heads:
            raise ValueError("num_key_value_heads does not divide num_attention_heads")
        if self.head_size % 2 or not 0 < self.head_size <= 256:
            raise ValueError("the head size must be even and at most 256")
        return self

    @property
    def kv_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    @property
    def context_length(self) -> int:
        """Within its window, a model that slides one is the same as a model that does not."""
        slides = self.model_type == "mistral" or self.use_sliding_window
        window = self.sliding_window if slides else None
        return min(self.max_position_embeddings, window or self.max_position_embeddings)

    def frequencies(self) -> tuple[float, ...]:
        rope = self.rope_parameters or self.rope_scaling or Rope()
        exponents = np.arange(0, self.head_size, 2, dtype=np.float32) / self.head_size
        plain = 1 / np.float32(rope.rope_theta or self.rope_theta) ** exponents
        keep: float | np.ndarray = 1.0 if rope.rope_type == "default" else 0.0
        if rope.rope_type == "llama3":  # stretches only what turns slowly
            turns = plain * rope.original_max_position_embeddings / (2 * math.pi)
            band = rope.high_freq_factor - rope.low_freq_factor
            keep = np.clip((turns - rope.low_freq_factor) / band, 0, 1)
        return tuple((plain * keep + plain / rope.factor * (1 - keep)).tolist())
