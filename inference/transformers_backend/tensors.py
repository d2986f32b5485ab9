"""A checkpoint as transformers reads it: by its own mapping of names, and only when asked.

It also dequantizes MXFP4 and FP8 itself. For AWQ, GPTQ and compressed-tensors it needs other
packages, and it reads a GGUF only whole, so those weights come through our own readers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor
from transformers import FineGrainedFP8Config, Mxfp4Config
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.modeling_utils import LoadStateDictConfig
from transformers.quantizers import AutoHfQuantizer

from hearth_kernels.weights import Weight
from inference.gguf.layout import published_tensors
from inference.gguf.names import is_gguf_folder
from inference.models.checkpoint import Safetensors
from inference.models.config import ModelConfig, QuantizationConfig
from inference.models.storage import StoredTensor, tensors_in, weight_files
from inference.options import ModelError
from inference.transformers_backend.skeleton import Model, cause

_CODES = ("qweight", "weight_packed", "weight_scale", "weight_scale_inv")


@dataclass(frozen=True)
class Source:
    """A stored tensor, which transformers takes for a slice of a safetensors file."""

    shape: tuple[int, ...]
    dtype: str
    read: Callable[[range | None], Tensor]  # these rows, or all

    def __getitem__(self, _: object) -> Tensor:
        return self.read(None)

    def get_dtype(self) -> str:
        return self.dtype


class TransformersTensors:
    def __init__(self, folder: Path, model: Model) -> None:
        self._folder, self._model = folder, model
        self.quantizer: Any = None
        self.read_by_us: str | None = None  # the format, if transformers does not unpack it
        quantization = ModelConfig.read(folder).quantization_config
        self.sources: dict[str, Source] = {}
        if is_gguf_folder(folder):
            self.read_by_us = "GGUF"
            for each in published_tensors(folder):
                self.sources[each.name] = Source(each.shape, "F32", partial(_rows, each.read))
        else:
            self._open_safetensors(quantization)
        self.conversions = get_model_conversion_mapping(model, hf_quantizer=self.quantizer)

    def load(self, device: torch.device) -> None:
        """As `from_pretrained` would, which needs accelerate to place weights on a GPU."""
        model = self._model
        config = LoadStateDictConfig(
            pretrained_model_name_or_path=str(self._folder),
            device_map={"": device},
            dtype=model.dtype,
            dtype_plan=model._get_dtype_plan(model.dtype),
            hf_quantizer=self.quantizer,
            weight_mapping=self.conversions,
            ignore_mismatched_sizes=True,  # they are named below
        )
        try:
            report, _ = model._load_pretrained_model(model, self.sources, None, config)
            report = model._finalize_model_loading(model, config, report)
        except RuntimeError as error:
            raise ModelError(f"transformers cannot load the weights: {cause(error)}.") from error
        # transformers would go on, with random numbers in their place.
        for name, found, expected in sorted(report.mismatched_keys):
            raise ModelError(
                f"In {self._folder}, {name} is {list(found)}, "
                f"but config.json calls for {list(expected)}."
            )
        if report.missing_keys:
            raise ModelError(f"The weights in {self._folder} lack {min(report.missing_keys)}.")

    def _open_safetensors(self, quantization: QuantizationConfig | None) -> None:
        folder = self._folder
        stored = {each.name: each for path in weight_files(folder) for each in tensors_in(path)}
        files = {path: safe_open(path, "pt", backend="pread") for path in weight_files(folder)}
        self.sources = {
            name: Source(each.shape, each.dtype, partial(_read, files[each.path], each))
            for name, each in stored.items()
        }
        if quantization and (own := _own_dequantization(quantization, stored)):
            self.quantizer = AutoHfQuantizer.from_config(own, pre_quantized=True)
        elif quantization:
            self.read_by_us = quantization.quant_method
            self._dequantize(quantization, stored)

    def _dequantize(self, config: QuantizationConfig, stored: dict[str, StoredTensor]) -> None:
        matrices: dict[str, dict[str, StoredTensor]] = {}
        for name, tensor in stored.items():
            prefix, _, part = name.rpartition(".")
            matrices.setdefault(prefix, {})[part] = tensor
        for prefix, parts in matrices.items():
            if not any(part in parts for part in _CODES):
                continue
            named = [each._replace(name=f"matrix.{part}") for part, each in parts.items()]
            reader = Safetensors(named, config, f"{self._folder}, {prefix}")
            for part in parts.keys() - {"bias"}:
                del self.sources[f"{prefix}.{part}"]
            shape = _matrix_shape(config, parts)
            self.sources[f"{prefix}.weight"] = _floats(reader.matrix("matrix", *shape))


def _read(file: Any, tensor: StoredTensor, rows: range | None) -> Tensor:
    if rows is None:
        whole: Tensor = file.get_tensor(tensor.name)
        return whole
    with safe_open(tensor.path, "pt") as mapped:  # whose pages are given back as it closes
        part: Tensor = mapped.get_slice(tensor.name)[rows.start : rows.stop].clone()
    return part


def _rows(read: Callable[[Sequence[range]], Tensor], rows: range | None) -> Tensor:
    return read(() if rows is None else [rows])


def _floats(weight: Weight) -> Source:
    def read(rows: range | None) -> Tensor:
        return (weight if rows is None else weight.rows(rows.start, rows.stop)).read()

    return Source(weight.shape, "F32", read)


def _own_dequantization(config: QuantizationConfig, stored: dict[str, StoredTensor]) -> Any:
    if config.quant_method == "mxfp4":
        return Mxfp4Config(dequantize=True)
    scaled = [stored[name] for name in stored if f"{name}_scale_inv" in stored]
    height, width = config.weight_block_size or (1, 1)
    # transformers takes a block's size from the number of scales, which a partial block upsets.
    is_even = not any(each.shape[-2] % height or each.shape[-1] % width for each in scaled)
    if config.quant_method == "fp8" and scaled and is_even:
        return FineGrainedFP8Config(dequantize=True)
    return None


def _matrix_shape(config: QuantizationConfig, parts: dict[str, StoredTensor]) -> tuple[int, ...]:
    per_word = 32 // config.bits
    if "qweight" in parts:
        inputs = parts["qweight"].shape[0] * (1 if config.quant_method == "awq" else per_word)
        return parts["scales"].shape[1], parts["g_idx"].shape[0] if "g_idx" in parts else inputs
    if "weight_packed" not in parts:
        return parts["weight"].shape
    if shape := parts.get("weight_shape"):
        return tuple(_read(safe_open(shape.path, "pt"), shape, None).tolist())
    outputs, words = parts["weight_packed"].shape
    return outputs, words * per_word
