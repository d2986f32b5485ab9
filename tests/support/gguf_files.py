"""Small GGUF files: of every family by llama.cpp's converter, and changed copies of those."""

import functools
import json
import shutil
import sys

import gguf
import numpy as np
import torch

from tests.support import llama_cpp
from tests.support.cache import cached
from tests.support.models import FAMILIES, random_model
from tests.support.programs import run

TOKENS = np.random.default_rng(0).integers(0, 256, 48).tolist()
_PATTERN = ["sliding_attention"] * 5 + ["full_attention"]
_IN_BLOCKS = {"hidden_size": 96, "intermediate_size": 160, "head_dim": 32}
# The converter drops these settings, or a file cannot state them, so llama.cpp assumes them too.
_AS_PUBLISHED = {
    "mistral": {"sliding_window": None},
    "mixtral": {"sliding_window": None},
    "qwen2": {"use_sliding_window": False},
    "qwen3 moe": {"norm_topk_prob": True, "mlp_only_layers": []},
    "gemma 3": {"query_pre_attn_scalar": 24, "num_hidden_layers": 6, "layer_types": _PATTERN},
    "gpt-oss": {"swiglu_limit": 7.0},
}
_NOT_CONVERTED = ("ministral", "gemma4_unified_text")
MODELS = {
    name: config | _AS_PUBLISHED.get(name, {})
    for name, config in FAMILIES.items()
    if config.get("model_type") not in _NOT_CONVERTED
}
MODELS |= {
    "fused llama": MODELS["with biases"],
    "fused qwen3.5 in blocks": MODELS["qwen3.5 moe"]
    | _IN_BLOCKS
    | {"linear_value_head_dim": 32, "moe_intermediate_size": 64, "head_dim": 64},
    "gemma 4 in blocks": MODELS["gemma 4 e"]
    | _IN_BLOCKS
    | {"hidden_size_per_layer_input": 32, "head_dim": 16},
    "granite with a shared expert": MODELS["granite 3 moe"]
    | {"model_type": "granitemoeshared", "shared_intermediate_size": 50},
    "llama in blocks": {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4},
}


def converted(name):
    """In float32."""
    return _converted() / f"{name}.gguf"


def expected_logits(name):
    """transformers', for TOKENS."""
    return np.load(_converted() / f"{name}.npy")


@functools.cache
def _converted():
    def build(folder):
        for name, config in MODELS.items():
            model = random_model(folder / name, **config)
            np.save(folder / f"{name}.npy", model(torch.tensor([TOKENS])).logits[0].numpy())
            vocabulary = {"model": {"vocab": [0] * 301}, "added_tokens": []}  # Gemma's is counted
            (folder / name / "tokenizer.json").write_text(json.dumps(vocabulary))
            path = folder / name / "config.json"  # the converter knows only the published word
            if name == "granite 4":
                path.write_text(path.read_text().replace("full_attention", "attention"))
        run(sys.executable, "-m", "tests.support.gguf_converter", llama_cpp.source(), folder)
        for name in MODELS:
            shutil.rmtree(folder / name)

    sources = [f"tests/support/{name}.py" for name in ("gguf_files", "gguf_converter", "models")]
    return cached("gguf-families", sources, build, llama_cpp.source().name)


def rewritten(source, path, metadata=(), tensors=lambda name, values: values, **options):
    """A copy. `metadata` changes settings, and None drops one.

    `tensors` gives each tensor's new values, or a type to round it to, or a dict of tensors.
    """
    reader = gguf.GGUFReader(source)
    fields = {name: field for name, field in reader.fields.items() if not name.startswith("GGUF.")}
    settings = {name: field.contents() for name, field in fields.items()} | dict(metadata)
    writer = gguf.GGUFWriter(path, settings.pop("general.architecture"), **options)
    for name, value in settings.items():
        if value is not None:
            writer.add_key_value(name, value, gguf.GGUFValueType.get_type(value))
    for tensor in reader.tensors:
        change = tensors(tensor.name, np.array(tensor.data))
        for name, new in (change if isinstance(change, dict) else {tensor.name: change}).items():
            if isinstance(new, str):
                kind = gguf.GGMLQuantizationType[new]
                writer.add_tensor(name, in_blocks(np.array(tensor.data), new), raw_dtype=kind)
            else:
                writer.add_tensor(name, new)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def in_blocks(values, encoding):
    """Rounded, or, for the types that the library cannot write, random and of about that size."""
    kind = gguf.GGMLQuantizationType[encoding]
    try:
        return gguf.quantize(values, kind)
    except NotImplementedError:
        block, size = gguf.GGML_QUANT_SIZES[kind]
    data = np.random.default_rng(values.size).integers(0, 256, (values.size // block, size), "u1")
    places = {"Q2_K": slice(80, 84), "Q3_K": slice(108, 110), "Q6_K": slice(208, 210)}
    place = places.get(encoding, slice(0, 4 if encoding in ("Q4_K", "Q5_K") else 2))
    units = np.random.default_rng(0).uniform(0.5, 1, (len(data), 1))
    units = (
        units * [1, {"Q4_K": 7.5, "Q5_K": 15.5}.get(encoding, 1.5)][: data[:, place].shape[1] // 2]
    )
    data[:, place] = units.astype(np.float16).view(np.uint8)
    units *= values.std() / gguf.dequantize(data, kind).std()
    data[:, place] = units.astype(np.float16).view(np.uint8)
    return data.reshape(*values.shape[:-1], -1)
