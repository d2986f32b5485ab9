"""Each family against transformers, as it saves them and as their makers publish them."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoModelForCausalLM
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

from hearth_kernels.ops import KvCache
from inference.models import registry
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.size import ModelSize
from inference.options import ModelError, UnwiredError
from tests.support.models import AWKWARD, FAMILIES, all_logits, load, random_model

TOKENS = list(range(150))  # far past every window


def expected_logits(model, tokens=TOKENS):
    return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()


def assert_matches(folder, model):
    expected = expected_logits(model)
    for kernels in (None, "reference"):
        found = all_logits(load(folder, folder, kernels=kernels), TOKENS)
        np.testing.assert_allclose(found, expected, atol=3e-4, err_msg=f"kernels: {kernels}")


def rewrite(folder, tensors=None, config=None):
    path = folder / "model.safetensors"
    if tensors:
        changed = {name: each.clone() for name, each in tensors(load_file(path)).items()}
        path.unlink()
        save_file(changed, path)
    if config:
        path = folder / "config.json"
        path.write_text(json.dumps(config(json.loads(path.read_text()))))


@pytest.mark.parametrize("family", FAMILIES)
def test_float32_logits_match_transformers(tmp_path, family):
    assert_matches(tmp_path, random_model(tmp_path, **FAMILIES[family]))


def test_every_registered_type_is_among_those_compared():
    compared = {each.get("model_type", "llama") for each in FAMILIES.values()}
    assert compared == set(registry.FAMILIES)


@pytest.mark.parametrize(
    ("family", "outer", "prefix"),
    [
        ("qwen3.5", "qwen3_5", "model.language_model."),
        ("qwen3.5 moe", "qwen3_5_moe", "model.language_model."),
        ("gemma 4 e", "gemma4", "model.language_model."),
        ("gemma 3", "gemma3", "language_model.model."),
        ("ministral 3", "mistral3", "language_model.model."),
    ],
)
def test_a_vision_language_checkpoint_loads_as_it_is_published(tmp_path, family, outer, prefix):
    """Mistral Small's config leaves the head tied by default, though it has one of its own."""
    model = random_model(tmp_path, **FAMILIES[family])
    head = "language_model.lm_head." if outer == "mistral3" else "lm_head."

    def published(saved):
        state = model.state_dict()  # which has all of a layer's experts in one tensor
        named = {prefix + name[6:]: state[name] for name in state if name.startswith("model.")}
        own_head = {f"{head}weight": state["lm_head.weight"]} if "lm_head.weight" in saved else {}
        return named | own_head | {"mtp.fc.weight": torch.ones(2), "vision_tower.a": torch.ones(2)}

    rewrite(tmp_path, published, lambda text: {"model_type": outer, "text_config": text})
    assert_matches(tmp_path, model)


def test_gemma_4_reads_its_global_heads_from_the_published_keys(tmp_path):
    model = random_model(tmp_path, **FAMILIES["gemma 4"])

    def published(config):
        del config["per_layer_config"]
        return config | {"global_head_dim": 32, "num_global_key_value_heads": 1}

    rewrite(tmp_path, config=published)
    assert Decoder(tmp_path).geometry.caches == (KvCache(1, 2, 16, 19), KvCache(1, 1, 32))
    assert_matches(tmp_path, model)


def as_mxfp4(folder, exponent=None):
    """Gives gpt-oss random codes, and returns transformers' model of what they stand for."""
    model = random_model(folder, **FAMILIES["gpt-oss"])

    def published(saved):
        for name in [name for name in saved if name.endswith("_proj")]:
            experts, inputs, outputs = saved.pop(name).shape
            groups = (experts, outputs, inputs // 32)
            blocks = torch.randint(256, (*groups, 16), dtype=torch.uint8)
            scales = torch.randint(120, 124, groups, dtype=torch.uint8)
            floats = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
            model.get_parameter(name).copy_(floats)
            scales[0, 0, 0] = exponent or scales[0, 0, 0]
            saved |= {f"{name}_blocks": blocks, f"{name}_scales": scales}
        return saved

    rewrite(folder, published, lambda c: c | {"quantization_config": {"quant_method": "mxfp4"}})
    return model


def test_gpt_oss_is_read_from_its_four_bit_codes(tmp_path):
    assert_matches(tmp_path, as_mxfp4(tmp_path))
    experts = Decoder(tmp_path).stack.layers[0][1].parts[1].experts
    assert {each.weight.stored().coding for each in experts.gate_and_up + experts.down} == {"fp4"}


def test_an_mxfp4_scale_that_is_no_number_is_refused(tmp_path):
    as_mxfp4(tmp_path, exponent=255)
    with pytest.raises(ModelError, match="scales are not numbers"):
        load(tmp_path, tmp_path)


@pytest.mark.parametrize(
    ("family", "name", "value", "cause"),
    [
        ("ministral 3", "llama_4_scaling_beta", "much", "llama_4_scaling_beta is 'much'"),
        ("ministral 3", "llama_4_scaling_beta", math.nan, "llama_4_scaling_beta is nan"),
        ("ministral 3", "factor", math.inf, "a context of inf tokens"),
        ("gpt-oss", "swiglu_limit", math.nan, "swiglu_limit is nan"),
        ("qwen3.5", "mrope_section", [math.nan, 1, 1], r"mrope_section is \[nan"),
    ],
)
def test_a_setting_that_is_no_usable_number_is_refused(family, name, value, cause):
    written = json.loads(AutoConfig.for_model(**AWKWARD | FAMILIES[family]).to_json_string())
    (written if name in written else written["rope_parameters"])[name] = value
    with pytest.raises(ModelError, match=cause):
        ModelSize.of(ModelConfig.of(written))


@pytest.mark.parametrize("family", ["qwen3.5 moe", "gemma 4 e", "gemma 4 moe", "gpt-oss", "phi 3"])
def test_the_size_from_a_config_counts_what_transformers_would_hold(family):
    settings = AutoConfig.for_model(**AWKWARD | FAMILIES[family])
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(settings)
    matrices = sum(
        each.numel()
        for name, each in model.model.named_parameters()
        if each.ndim > 1 and not name.endswith(("bias", "conv1d.weight"))
    )
    size = ModelSize.of(ModelConfig.of(json.loads(settings.to_json_string())))
    assert size.layer_weights + size.table_weights == matrices


@pytest.mark.parametrize(
    ("config", "lacking"),
    [
        ({"model_type": "gpt2"}, "of type gpt2"),
        ({"model_type": "llava", "text_config": {"model_type": "llama"}}, "of type llava"),
        ({"model_type": "llama", "hidden_act": "relu"}, "activation, relu"),
        ({"model_type": "llama", "rope_scaling": {"type": "dynamic", "factor": 2.0}}, "RoPE"),
        ({"model_type": "granitemoehybrid"}, "Mamba layers"),
    ],
)
def test_what_has_no_wiring_is_left_to_transformers(config, lacking):
    with pytest.raises(UnwiredError, match=lacking):
        ModelSize.of(ModelConfig.of(config))


def test_a_second_start_imports_neither_transformers_nor_pytorch(tmp_path):
    random_model(tmp_path, **FAMILIES["qwen3.5 moe"])
    load(tmp_path, tmp_path, "int8")
    script = """
import sys
from pathlib import Path
from inference.engine import Engine
from inference.options import EngineOptions
Engine(EngineOptions(Path(sys.argv[1]), cache_dir=Path(sys.argv[1]), kv_tokens=512))
print(sorted({"torch", "transformers"} & set(sys.modules)))
"""
    command = [sys.executable, "-c", script, tmp_path]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == "[]\n"
