"""Rewrites a random checkpoint as each quantizer would save it, one bit field at a time."""

import json

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from tests.support.models import random_model

SIZES = {"hidden_size": 96, "intermediate_size": 160, "head_dim": 16}


def _compressed(layout, **weights):
    groups = {"group_0": {"weights": weights}}
    return {"quant_method": "compressed-tensors", "format": layout, "config_groups": groups}


LAYOUTS = {
    "awq": {"quant_method": "awq", "bits": 4, "group_size": 32, "version": "GEMM"},
    "gptq": {"quant_method": "gptq", "bits": 4, "group_size": 64},
    "gptq by activation": {"quant_method": "gptq", "bits": 4, "group_size": 32, "desc_act": True},
    "gptq 2, 8 bits": {
        "quant_method": "gptq",
        "bits": 8,
        "group_size": -1,
        "checkpoint_format": "gptq_v2",
    },
    "fp8 in blocks": {"quant_method": "fp8", "weight_block_size": [64, 64]},
    "fp8 whole": {"quant_method": "fp8"},
    "fp8 by row": _compressed("float-quantized", type="float", num_bits=8),
    "packed": _compressed("pack-quantized", type="int", num_bits=4, group_size=32),
}


def quantized_model(folder, layout, **config):
    """Returns transformers' model of the very weights that the codes stand for."""
    random_model(folder, **SIZES | config)
    path, settings = folder / "model.safetensors", LAYOUTS[layout]
    floats, stored = load_file(path), {}
    for name, matrix in floats.items():
        prefix = name.removesuffix("weight")
        if matrix.ndim == 2 and "layers" in name and not prefix.endswith(".gate."):
            rounding = _to_fp8 if "fp8" in layout else _to_integers
            floats[name], parts = rounding(matrix, layout, settings)
            stored |= {prefix + part: tensor.contiguous() for part, tensor in parts.items()}
        else:
            stored[name] = matrix
    save_file(floats, path)
    model = AutoModelForCausalLM.from_pretrained(folder, experts_implementation="eager")
    path.unlink()  # the model may have it mapped
    save_file(stored, path)
    saved = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(saved | {"quantization_config": settings}))
    return model.requires_grad_(False)


def _to_fp8(matrix, layout, settings):
    outputs, inputs = matrix.shape
    height, width = settings.get("weight_block_size") or (1 if "row" in layout else outputs, inputs)
    rows, columns = torch.arange(outputs) // height, torch.arange(inputs) // width
    scales = matrix.abs().max() / 448 * (1 + torch.rand(rows[-1] + 1, columns[-1] + 1))
    each = scales[rows][:, columns]
    codes = (matrix / each).to(torch.float8_e4m3fn)
    name = "weight_scale_inv" if "blocks" in layout else "weight_scale"
    return codes.float() * each, {
        "weight": codes,
        name: scales[0, 0] if "whole" in layout else scales,
    }


def _to_integers(matrix, layout, settings):
    (outputs, inputs), bits = matrix.shape, settings.get("bits", 4)
    size = settings.get("group_size", 32)
    groups = torch.arange(inputs) // (inputs if size < 0 else size)
    if settings.get("desc_act"):  # matrices with the same input have the same order
        groups = groups[np.random.default_rng(inputs).permutation(inputs)]
    shape, middle = (outputs, int(groups.max()) + 1), 1 << (bits - 1)
    scales = ((1 + torch.rand(shape)) * 2 * matrix.std() / middle).half()
    zeros = middle + torch.randint(-2, 3, shape)
    codes = (matrix / scales[:, groups] + zeros[:, groups]).round().clamp(0, 2 * middle - 1).long()
    floats = (codes - zeros[:, groups]) * scales[:, groups].float()
    if layout == "packed":
        zeros = _words(zeros.T, bits).T
        parts = {"weight_packed": _words(codes, bits), "weight_zero_point": zeros}
        return floats, parts | {"weight_scale": scales}
    if layout == "awq":
        order = (0, 2, 4, 6, 1, 3, 5, 7)
        parts = {"qweight": _words(codes.T, bits, order), "qzeros": _words(zeros.T, bits, order)}
    else:
        zeros = _words(zeros.T - int("checkpoint_format" not in settings), bits)
        parts = {"qweight": _words(codes, bits).T, "qzeros": zeros, "g_idx": groups.int()}
    return floats, parts | {"scales": scales.T}


def _words(fields, bits, order=None):
    count = 32 // bits
    shifted = [fields[:, at::count] << bits * i for i, at in enumerate(order or range(count))]
    return sum(shifted).int()
