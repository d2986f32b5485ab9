"""A model's config.json, as transformers reads it.

That imports PyTorch, so the reading is kept, and a later start does without both.
"""

import hashlib
import json
import math
import os
from contextlib import suppress
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, PositiveInt, ValidationError, model_validator

from hearth_kernels.isolation import run_isolated
from hearth_kernels.ops import Rope
from inference.models.autoconfig import ALL_LAYERS, read_with_transformers
from inference.options import ModelError, default_cache_dir

_READING_VERSION = 2  # raise it when `read_with_transformers` changes


class QuantizationConfig(BaseModel):
    quant_method: Literal["awq", "gptq", "fp8", "fbgemm_fp8", "compressed-tensors", "mxfp4", "gguf"]
    bits: Literal[4, 8] = 8
    group_size: int = -1  # a whole row
    weight_block_size: tuple[PositiveInt, PositiveInt] | None = None
    awq_version: Literal["gemm"] = "gemm"
    checkpoint_format: Literal["gptq", "gptq_v2"] = "gptq"
    mean_bits: float = 8  # GGUF's, whose matrices differ in type
    gpu_bits: float | None = None  # the same on a GPU, which lays them out in its own way
    kept_share: float = 0  # of its weights, those that are not rounded on loading

    @property
    def stored_bits(self) -> float:
        """For each weight, with its share of a scale and a zero."""
        if self.quant_method == "mxfp4":
            return 4.25
        if self.quant_method == "gguf":
            return self.mean_bits
        return self.bits + 32 / (self.group_size if self.group_size > 0 else 128)

    @property
    def is_kept_on_cpu(self) -> bool:
        """The C++ kernels multiply by these codes, and round any others again."""
        return self.quant_method in ("mxfp4", "gguf")

    @model_validator(mode="before")
    @classmethod
    def _in_one_dialect(cls, config: Any) -> Any:
        match config:
            case {"quant_method": "awq", **rest}:
                if rest.get("bits", 4) != 4:
                    raise ValueError("AWQ weights must have 4 bits")
                version = str(rest.get("version", "gemm")).lower()
                return config | {"bits": 4, "awq_version": version, "checkpoint_format": "gptq"}
            case {"quant_method": "mxfp4"}:
                return config | {"bits": 4, "group_size": 32}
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
    """Of any model that transformers knows, whether or not we have its wiring."""

    whole: dict[str, Any]
    text: dict[str, Any]  # the language model's part, with its defaults filled in
    ropes: dict[str, Rope]  # by the type of layer, for the kinds whose frequencies are fixed
    quantization_config: QuantizationConfig | None

    @classmethod
    def read(cls, folder: Path) -> Self:
        path = folder / "config.json"
        try:
            written = json.loads(path.read_bytes())
        except OSError as error:
            raise ModelError(f"Cannot read {path}: {error.strerror}.") from error
        except ValueError as error:
            raise ModelError(f"{path} is not JSON ({error}). Download it again.") from error
        return cls.of(written, f"the model in {folder}")

    @classmethod
    def of(cls, written: Any, title: str = "the model") -> Self:
        """From the contents of a config.json."""
        key = json.dumps([_READING_VERSION, version("transformers"), written])
        kept = default_cache_dir() / "configs" / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
        with suppress(OSError, ValueError):  # it is only a cache
            return cls.model_validate(json.loads(kept.read_bytes()))
        try:
            reading = json.dumps(run_isolated(read_with_transformers, written))
            config = cls.model_validate(json.loads(reading))
        except (ValueError, ChildProcessError) as error:
            raise ModelError(f"The engine cannot run {title}: {_cause(error)}.") from error
        with suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            (partial := kept.with_suffix(f".{os.getpid()}")).write_text(reading)
            partial.replace(kept)
        return config

    def __getitem__(self, name: str) -> Any:
        return self.text[name]

    @property
    def model_type(self) -> str:
        return str(self.text["model_type"])

    @property
    def vocab_size(self) -> int:
        return int(self.text["vocab_size"])

    @property
    def hidden_size(self) -> int:
        return int(self.text["hidden_size"])

    @cached_property
    def context_length(self) -> int:
        """YaRN is often added to a config without raising its limit."""
        limit, rope = self.text.get("max_position_embeddings") or 2048, self.rope_parameters
        if rope.get("rope_type") == "yarn" and rope.get("factor"):
            limit = max(limit, rope["original_max_position_embeddings"] * rope["factor"])
        if not math.isfinite(limit):
            raise ModelError(f"In config.json, RoPE's settings give a context of {limit} tokens.")
        return int(limit)

    @property
    def rope_parameters(self) -> dict[str, Any]:
        return self.text.get("rope_parameters") or {}

    def rope(self, layer_type: str) -> Rope | None:
        return self.ropes.get(layer_type) or self.ropes.get(ALL_LAYERS)

    def of_layer(self, index: int) -> dict[str, Any]:
        overrides = self.text.get("per_layer_config") or {}
        return self.text | next((own for at, own in overrides.items() if int(at) == index), {})


def _cause(error: Exception) -> str:
    if not isinstance(error, ValidationError):
        return str(error).rstrip(".")
    fault = error.errors()[0]
    if fault["type"] == "value_error":
        return fault["msg"].removeprefix("Value error, ")
    name = ".".join(map(str, fault["loc"]))
    if fault["type"] == "literal_error":
        expected = fault.get("ctx", {}).get("expected")
        return f"its {name} is {fault['input']!r}, and the engine reads {expected}"
    return f"{name}: {fault['msg']}"
