"""What llama.cpp's converter writes gives the logits that transformers gave before."""

import gguf
import numpy as np
import pytest
import torch

from inference.hub import model_folder
from inference.models.checkpoint import Checkpoint
from inference.models.decoder import Decoder
from inference.models.fit import FreeMemory
from tests.support.gguf_files import MODELS, TOKENS, converted, expected_logits, rewritten
from tests.support.gpus import interpreted
from tests.support.models import all_logits, load, random_model


def logits_of(path, tmp_path, quantization="none", kernels="cpu"):
    runner = load(model_folder(str(path)), tmp_path, quantization, kernels, blocks=4, threads=1)
    return all_logits(runner, TOKENS)


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("name", MODELS)
def test_a_converted_model_has_the_logits_of_the_original(name, tmp_path):
    assert error(logits_of(converted(name), tmp_path), expected_logits(name)) < 1e-4


def test_phi_3_keeps_its_short_frequencies_too(tmp_path):
    """TOKENS are more than its original length, so the test above has the long ones."""
    expected = random_model(tmp_path, **MODELS["phi 4 mini"])(torch.tensor([TOKENS[:32]])).logits
    runner = load(model_folder(str(converted("phi 4 mini"))), tmp_path, blocks=4, threads=1)
    assert error(all_logits(runner, TOKENS[:32]), expected[0].numpy()) < 1e-4


def test_a_split_model_is_read_from_any_of_its_files(tmp_path):
    rewritten(converted("qwen3"), tmp_path / "split.gguf", split_max_tensors=9)
    found = logits_of(tmp_path / "split-00002-of-00003.gguf", tmp_path)
    assert error(found, expected_logits("qwen3")) < 1e-4


def test_ollamas_own_names_for_gpt_oss_are_understood(tmp_path):
    names = {"attn_output": "attn_out", "sinks.weight": "sinks", "post_attention_": "ffn_"}

    def renamed(name, values):
        for theirs, ollamas in names.items():
            name = name.replace(theirs, ollamas)
        return {name: values}

    settings = {
        "general.architecture": "gptoss",
        "tokenizer.ggml.pre": "default",
        "gptoss.block_count": 2,
        "gptoss.context_length": 1024,
        "gptoss.expert_count": 4,
        "gptoss.expert_used_count": 2,
        "gptoss.attention.head_count": 6,
        "gptoss.attention.head_count_kv": 2,
        "gptoss.attention.key_length": 16,
        "gptoss.attention.sliding_window": 19,
        "gptoss.attention.layer_norm_rms_epsilon": 1e-5,
        "gptoss.rope.freq_base": 1e4,
        "gptoss.rope.scaling.factor": 4.0,
        "gptoss.rope.scaling.original_context_length": 256,
    }
    path = rewritten(converted("gpt-oss"), tmp_path / "ollamas.gguf", settings, renamed)
    assert error(logits_of(path, tmp_path), expected_logits("gpt-oss")) < 1e-4


def rounding(usual, **others):
    def choose(name, values):
        is_small = values.ndim < 2 or name.endswith("bias") or "gate_inp" in name
        if is_small or values.shape[-1] % 32:
            return values
        return next((kind for part, kind in others.items() if part in name), usual)

    return choose


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("llama in blocks", rounding("Q4_K", attn_v="Q6_K", ffn_down="Q6_K", output="Q5_K")),
        ("llama in blocks", rounding("Q3_K", attn_k="IQ2_XXS", ffn_up="IQ4_XS", ffn_down="TQ2_0")),
        ("gpt-oss", rounding("Q8_0", exps="MXFP4")),
        ("fused qwen3.5 in blocks", rounding("Q5_0", ssm_out="Q4_1")),
        ("gemma 4 in blocks", rounding("Q4_0", attn_v="Q8_0")),
    ],
    ids=["Q4_K_M", "rare types", "MXFP4", "Qwen3.5", "Gemma 4"],
)
def test_a_quantized_file_runs_as_its_values_do_in_float32(name, types, tmp_path):
    path = rewritten(converted(name), tmp_path / "rounded.gguf", tensors=types)
    values = {t.name: gguf.dequantize(t.data, t.tensor_type) for t in gguf.GGUFReader(path).tensors}
    wide = rewritten(converted(name), tmp_path / "wide.gguf", tensors=lambda name, _: values[name])
    expected = logits_of(wide, tmp_path)
    assert error(logits_of(path, tmp_path), expected) < 1e-4
    model = Decoder(model_folder(str(path)))
    gpu = interpreted(tmp_path, use_triton=False).load(model, [4] * len(model.geometry.pools))
    assert error(all_logits(gpu, TOKENS, model.geometry), expected) < 0.005  # scales are float16
    found = logits_of(path, tmp_path, "int8")
    # Activations are rounded to eight bits, and now and then that tips a choice of experts.
    assert np.median([error(*rows) for rows in zip(found, expected, strict=True)]) < 0.06


def test_q4_k_m_takes_about_its_own_size_whatever_quantization_is_asked_for(tmp_path):
    types = rounding("Q4_K", attn_v="Q6_K", ffn_down="Q6_K", output="Q6_K", token_embd="Q4_K")
    path = rewritten(converted("llama in blocks"), tmp_path / "q.gguf", tensors=types)
    folder = model_folder(str(path))
    runners = [load(folder, tmp_path, asked, "cpu", 4, 1) for asked in ("int8", "int4")]
    assert runners[0].weight_bytes < 1.05 * path.stat().st_size
    assert np.array_equal(*(all_logits(runner, TOKENS) for runner in runners))
    size = Decoder(folder).size
    planned = (size.stored_weights * size.stored_bits + size.head_weights * 6.5625) / 8
    assert planned == pytest.approx(runners[0].weight_bytes, rel=0.06)


@pytest.mark.parametrize(
    "types",
    [
        rounding("Q4_K", attn_v="Q6_K", ffn_down="Q6_K"),
        rounding("Q3_K", attn_q="Q2_K", attn_k="IQ2_XXS", ffn_up="IQ4_XS", ffn_down="Q5_K"),
    ],
    ids=["Q4_K_M", "rare types"],
)
def test_a_gpu_holds_the_layers_in_the_memory_that_was_planned(tmp_path, types):
    def with_head(name, values):
        return "Q8_0" if name == "output.weight" else types(name, values)

    path = rewritten(converted("llama in blocks"), tmp_path / "q.gguf", tensors=with_head)
    model = Decoder(model_folder(str(path)))
    runner = interpreted(tmp_path, use_triton=False, dtype=torch.float16).load(model, [4])
    memory = FreeMemory.assumed(0, None, on_gpu=True)
    planned = memory.weight_bytes(model.size) - memory.head_bytes(model.size)
    assert runner.weight_bytes - model.size.head_weights * 8.5 / 8 == pytest.approx(planned)


def test_stacks_of_experts_can_be_read_as_they_were_published():
    checkpoint = Checkpoint(model_folder(str(converted("gpt-oss"))))
    name = "model.layers.1.mlp.experts.gate_up_proj"
    whole = checkpoint.stored[name].read()
    assert whole.shape == (4, 96, 320)
    assert whole[2].T.equal(checkpoint.expert(name, 2, (4, 320, 96), transposed=True).read())
