import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from inference.engine import Engine
from inference.hub import model_folder
from inference.options import EngineOptions, ModelError, default_cache_dir
from tests.support.engines import SMALL_MODEL
from tests.support.models import all_logits, load, random_model

PROSE = """
The lighthouse stood on a spit of shingle two miles from the nearest house. Its keeper rose at
four, trimmed the lamp, and wrote the wind's direction in a ledger that nobody had read since
his father's day. On Fridays a boat brought flour, paraffin and the newspapers, and took away
his letters, which were mostly complaints about the flour. When the harbour board decided in
1961 to replace him with an electric motor, he asked only whether the motor would also feed the
cat.

A database keeps its promises by writing a log before it changes anything else. If the power
fails, it reads the log when it starts again and repeats whatever was left unfinished. This is
slower than writing each page in place, but the log is written in order, and disks are good at
that. The cost can be shared further by letting several transactions wait for the same write.

To make the soup, soften two onions in butter, add a pound of chopped leeks and three potatoes,
and cover them with stock. Simmer for twenty minutes, season well, and stir in the cream just
before serving. It keeps for three days in the refrigerator, and is as good cold as it is hot.

The committee agreed that the budget for next year should not rise by more than inflation.
Several members asked why the cost of travel had doubled, and the treasurer promised a full
report in May.
""".replace("\n", " ").replace("  ", "\n\n")


class TestTheRealModel:
    @pytest.fixture(scope="class")
    @staticmethod
    def real():
        folder = model_folder(SMALL_MODEL)
        tokens = AutoTokenizer.from_pretrained(folder)(PROSE).input_ids
        with torch.inference_mode():
            model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
            expected = model(torch.tensor([tokens])).logits[0].numpy()

        def ours(quantization):
            return all_logits(load(folder, default_cache_dir(), quantization), tokens)

        return tokens, expected, ours

    def test_float32_logits_match_transformers(self, real):
        _, expected, ours = real
        np.testing.assert_allclose(ours("none"), expected, atol=2e-3)

    @pytest.mark.parametrize(("quantization", "loss"), [("int8", 0.01), ("int4", 0.2)])
    def test_quantization_keeps_the_perplexity(self, real, quantization, loss):
        tokens, expected, ours = real

        def perplexity(logits):
            targets = torch.tensor(tokens[1:])
            return torch.nn.functional.cross_entropy(torch.from_numpy(logits[:-1]), targets).exp()

        assert perplexity(ours(quantization)) / perplexity(expected) == pytest.approx(1, abs=loss)


def change_config(**changes):
    def change(folder):
        path = folder / "config.json"
        path.write_text(json.dumps(json.loads(path.read_text()) | changes))

    return change


def spoil_a_weight(folder):
    tensors = load_file(folder / "model.safetensors")
    tensors["model.norm.weight"][0] = float("nan")
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (change_config(model_type="llama9"), "does not know the model type 'llama9'"),
        (change_config(model_type="own", auto_map={}), "code from its own repository"),
        (change_config(is_causal=False), "cannot write a reply"),
        (change_config(hidden_size="wide"), "hidden_size"),
        (change_config(num_hidden_layers=10**9), "not from 1 to 1024"),
        (change_config(quantization_config={"quant_method": "bitsandbytes"}), "'awq', 'gptq'"),
        (change_config(quantization_config={"quant_method": "gptq", "bits": 3}), "bits is 3"),
        (change_config(quantization_config={"quant_method": "awq", "version": "GEMV"}), "gemv"),
        (change_config(quantization_config={"quant_method": "compressed-tensors"}), "only FP8"),
        (change_config(model_type="qwen3_5_text", layer_types=["x"] * 2), "layer_types"),
        (change_config(num_key_value_heads=4), "does not divide"),
        (change_config(num_hidden_layers=3), "lack model.layers.2"),
        (change_config(intermediate_size=99), r"gate_proj.weight is F32 \[150, 72\]"),
        (change_config(attention_bias=True), "lack model.layers.0.self_attn.q_proj.bias"),
        (change_config(model_type="qwen2"), "lack .*q_proj.bias"),
        (change_config(head_dim=1 << 20), "RoPE would turn 1,048,576"),
        (change_config(rms_norm_eps=-1.0), "rms_norm_eps is -1.0"),
        (change_config(max_position_embeddings=-1), "max_position_embeddings"),
        (change_config(rope_parameters={"rope_type": "default", "rope_theta": 0}), "RoPE's"),
        (change_config(partial_rotary_factor=2.0), "frequencies that are not usable"),
        (change_config(model_type="granite", logits_scaling=0.0), "logits_scaling is 0.0"),
        (
            change_config(
                model_type="smollm3", no_rope_layers=[1], layer_types=["full_attention"] * 2
            ),
            "makes no sense",
        ),
        (
            change_config(
                architectures=["LlamaForSequenceClassification"], tie_word_embeddings=True
            ),
            "LlamaForSequenceClassification is not a causal language model",
        ),
        (
            lambda folder: (folder / "model.safetensors.index.json").write_text(
                '{"weight_map": {"a": 1}}'
            ),
            "index.json is damaged",
        ),
        (lambda folder: (folder / "config.json").write_text("{"), "config.json is not JSON"),
        (lambda folder: (folder / "config.json").unlink(), "Cannot read"),
        (lambda folder: (folder / "model.safetensors").unlink(), "only safetensors"),
        (lambda folder: (folder / "model.safetensors").write_bytes(b"<html>"), "is damaged"),
        (spoil_a_weight, "model.norm.weight holds values that are not numbers"),
        (lambda folder: (folder / "weights").touch(), "HEARTH_CACHE"),
    ],
)
def test_a_model_that_cannot_run_is_refused_with_the_cause(tmp_path, damage, cause):
    random_model(tmp_path)
    damage(tmp_path)
    with pytest.raises(ModelError, match=cause):
        Engine(EngineOptions(tmp_path, cache_dir=tmp_path))
