"""Models that we have no wiring for, against transformers' own generate."""

import json
from unittest import mock

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import DynamicCache
from transformers.models.mamba.modeling_mamba import MambaModel

from inference import hardware
from inference.assembly import Assembly
from inference.models.config import ModelConfig
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from inference.request import Request, Sampling
from inference.transformers_backend.choice import native_or_transformers
from inference.transformers_backend.skeleton import skeleton
from tests.support.models import random_model
from tests.support.quantized import quantized_model

_MAMBA2 = {"mamba_n_heads": 4, "mamba_d_state": 8, "mamba_chunk_size": 16, "mamba_d_head": 36}
ARCHITECTURES = {
    "absolute positions": {"model_type": "gpt2"},
    "alibi": {"model_type": "bloom"},
    "sliding": {"model_type": "gemma2", "head_dim": 16, "sliding_window": 11},
    "mla": {
        "model_type": "deepseek_v3",
        "num_key_value_heads": 6,
        "kv_lora_rank": 16,
        "q_lora_rank": 24,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 12,
        "v_head_dim": 10,
        "first_k_dense_replace": 1,
        "n_routed_experts": 4,
        "num_experts_per_tok": 2,
        "n_group": 1,
        "topk_group": 1,
        "moe_intermediate_size": 40,
    },
    "mamba": {"model_type": "mamba", "state_size": 4, "intermediate_size": 144},
    "hybrid": {
        "model_type": "granitemoehybrid",
        "layer_types": ["mamba", "attention"],
        "num_local_experts": 0,
        "shared_intermediate_size": 90,
        **_MAMBA2,
    },
    "own state": {"model_type": "rwkv", "attention_hidden_size": 72},
    "no cache": {"model_type": "openai-gpt"},
}
PROMPT = [(7 * index * index + 3) % 290 + 5 for index in range(70)]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def unwired(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unwired")
    return folder, random_model(folder, **ARCHITECTURES[request.param])


def greedy(prompt, tokens=6, **fields):
    return Request(prompt, tokens, Sampling(temperature=0, logprobs=0), **fields)


def assert_as_generate(engine, index, model, prompt):
    tokens = engine.collect(index, "tokens")
    expected = model.generate(
        torch.tensor([prompt]),
        attention_mask=torch.ones(1, len(prompt), dtype=torch.long),
        max_new_tokens=len(tokens),
        do_sample=False,
        eos_token_id=None,
        output_logits=True,
        return_dict_in_generate=True,
    )
    assert tokens == expected.sequences[0, len(prompt) :].tolist()
    logprobs = torch.cat(expected.logits).log_softmax(1).amax(1).tolist()
    found = [each.logprob for each in engine.collect(index, "logprobs")]
    assert found == pytest.approx(logprobs, abs=2e-4)


def test_chats_side_by_side_get_what_generate_gives_and_keep_their_caches(unwired, stepped):
    folder, model = unwired
    engine = stepped(folder, threads=1, speculation="ngram")
    prompts = [PROMPT, PROMPT[::-1][:33], PROMPT[:1]]
    reply, *_ = engine.run(*(greedy(prompt, cache_salt="ada") for prompt in prompts))

    prompts += [PROMPT + reply + PROMPT[20:40]] * 2
    computed = []
    for salt in ("ada", "grace"):
        before = engine.stepper.stats().computed_tokens
        engine.run(greedy(prompts[-1], 1, cache_salt=salt))
        computed.append(engine.stepper.stats().computed_tokens - before)

    assert computed == [len(prompts[-1]) - 64, len(prompts[-1])]
    for index, prompt in enumerate(prompts):
        assert_as_generate(engine, index, model, prompt)


@pytest.mark.parametrize("kind", ["sliding", "hybrid"])
def test_a_full_cache_preempts_and_a_cancelled_reply_frees_its_part(kind, tmp_path, stepped):
    model = random_model(tmp_path, **ARCHITECTURES[kind])
    engine = stepped(tmp_path, threads=1, kv_tokens=96)
    cancel = engine.add(greedy(PROMPT[:20], 60))
    for _ in range(3):
        engine.stepper.step()
    cancel()
    prompts = [PROMPT[:44], PROMPT[::-1][:45]]
    engine.run(*(greedy(prompt, 10) for prompt in prompts))

    assert engine.stepper.stats().preemptions > 0
    for index, prompt in enumerate([PROMPT[:20], *prompts]):
        assert_as_generate(engine, index, model, prompt)


def forgets_its_state_in_chunks(forward):
    def faulty(self, input_ids, cache=None, **others):
        if cache is not None and input_ids.shape[1] > 1:
            cache.reset()
        return forward(self, input_ids, cache=cache, **others)

    return faulty


def keeps_its_state_in_the_module(forward):
    def faulty(self, input_ids, cache=None, **others):
        if cache is not None and cache.has_previous_state():
            cache = self.last_cache
        self.last_cache = cache or DynamicCache(config=self.config)
        return forward(self, input_ids, cache=cache, **others)

    return faulty


@pytest.mark.parametrize(
    ("fault", "warning"),
    [(forgets_its_state_in_chunks, "by several tokens"), (keeps_its_state_in_the_module, "at all")],
)
def test_a_cache_that_only_suits_generate_is_found_out(
    fault, warning, tmp_path, stepped, monkeypatch, caplog
):
    model = random_model(tmp_path, **ARCHITECTURES["mamba"])
    monkeypatch.setattr(MambaModel, "forward", fault(MambaModel.forward))
    engine, prompts = stepped(tmp_path, threads=1), [PROMPT[:20], PROMPT[30:53]]
    engine.run(*map(greedy, prompts))

    assert f"cannot go on from its cache {warning}" in caplog.text
    for index, prompt in enumerate(prompts):
        assert_as_generate(engine, index, model, prompt)


@pytest.mark.parametrize("layout", ["awq", "gptq by activation", "fp8 in blocks"])
def test_a_quantized_checkpoint_can_be_forced_through_transformers(layout, tmp_path, stepped):
    model = quantized_model(tmp_path, layout)
    engine = stepped(tmp_path, threads=1, model_impl="transformers")
    engine.run(greedy(PROMPT))

    assert "transformers" in engine.stepper.stats().backend
    assert_as_generate(engine, 0, model, PROMPT)


def test_start_up_says_that_it_is_the_slower_path(tmp_path, caplog):
    random_model(tmp_path, "gpt2")
    parts = Assembly(EngineOptions(tmp_path, threads=1, kv_tokens=64, cache_dir=tmp_path))
    assert "slower path" in parts.notice
    assert "no wiring for models of type gpt2" in parts.notice
    assert parts.notice in caplog.text


def test_missing_weights_are_not_replaced_with_random_ones(tmp_path, stepped):
    random_model(tmp_path, "gpt2")
    tensors = load_file(tmp_path / "model.safetensors")
    del tensors["transformer.h.1.mlp.c_fc.weight"]
    save_file(tensors, tmp_path / "model.safetensors")
    with pytest.raises(ModelError, match=r"lack transformer\.h\.1\.mlp\.c_fc\.weight"):
        stepped(tmp_path, threads=1)


_OWN_CODE = {"architectures": ["OwnForCausalLM"], "auto_map": {"AutoModelForCausalLM": "own.Own"}}


@pytest.mark.parametrize(
    ("config", "options", "refusal"),
    [
        ({"model_type": "bert"}, {}, "not a causal language model.*external provider"),
        ({"model_type": "t5"}, {}, "not a causal language model"),
        ({"model_type": "whisper"}, {}, "not a causal language model"),
        ({"model_type": "vit"}, {}, "not a causal language model"),
        (
            {"model_type": "gpt2", "architectures": ["GPT2ForSequenceClassification"]},
            {},
            "GPT2ForSequenceClassification is not a causal",
        ),
        ({"model_type": "gpt2", **_OWN_CODE}, {}, "code from its own repository"),
        ({"model_type": "own", **_OWN_CODE}, {}, "code from its own repository"),
        ({"model_type": "gpt2"}, {"sharded": True}, "cannot be sharded.*Leave out --tensor"),
        ({"model_type": "gpt2"}, {"model_impl": "native"}, "Without --model-impl native"),
        (
            {"model_type": "gpt2", "n_embd": 6144},
            {},
            r"needs 11\.5 GB.* 8\.0 GB are free in memory.* 3\.4 billion weights would fit",
        ),
    ],
)
def test_what_cannot_run_is_refused_from_its_config_alone(
    config, options, refusal, tmp_path, monkeypatch
):
    monkeypatch.setattr(hardware, "usable_memory", lambda: 8 * 10**9)
    (tmp_path / "config.json").write_text(json.dumps(config))
    chosen = EngineOptions(tmp_path, kernels="cpu", model_impl=options.get("model_impl", "auto"))
    with pytest.raises(ModelError, match=refusal):
        native_or_transformers(
            chosen, lambda: ModelSize.of(ModelConfig.read(tmp_path)), sharded="sharded" in options
        )


def test_a_model_that_failed_its_check_and_is_too_large_says_both(tmp_path, monkeypatch):
    monkeypatch.setattr(hardware, "usable_memory", lambda: 8 * 10**9)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "mistral"}))
    failed = EngineOptions(tmp_path, kernels="cpu", model_impl="transformers", notice="It differs.")
    with pytest.raises(ModelError, match=r"^It differs\. Through transformers.* needs 14\.5 GB"):
        Assembly(failed)


def test_an_architecture_that_fetches_kernels_as_it_is_imported_gets_none(tmp_path, monkeypatch):
    asked = mock.Mock()
    monkeypatch.setattr("kernels.get_kernel", asked)
    (tmp_path / "config.json").write_text(json.dumps({"model_type": "gpt_neo"}))
    assert type(skeleton(tmp_path, torch.float32)).__name__ == "GPTNeoForCausalLM"
    assert not asked.called


def test_sixteen_bits_are_used_when_memory_is_short(tmp_path, stepped, monkeypatch, caplog):
    model = random_model(tmp_path, **ARCHITECTURES["hybrid"])
    monkeypatch.setattr(hardware, "total_memory", lambda: 1000)
    engine = stepped(tmp_path, threads=1)
    engine.run(Request(PROMPT, 1, Sampling(logprobs=0), prompt_logprobs=True))

    assert "bfloat16" in engine.stepper.stats().backend
    assert "cannot go on" not in caplog.text
    logprobs = model(torch.tensor([PROMPT]), use_cache=False).logits[0].log_softmax(1)
    found = [each.logprob for each in engine.collect(0, "prompt_logprobs")]
    assert found == pytest.approx(logprobs[range(69), PROMPT[1:]].tolist(), abs=0.2)


def test_a_config_cannot_ask_for_a_kernel_from_the_hub(tmp_path, stepped):
    model = random_model(tmp_path, "gpt2")
    config = json.loads((tmp_path / "config.json").read_text())
    kernel = {"attn_implementation": "nobody/nothing", "_attn_implementation": "nobody/nothing"}
    (tmp_path / "config.json").write_text(json.dumps(config | kernel))
    engine = stepped(tmp_path, threads=1)
    engine.run(greedy(PROMPT))
    assert_as_generate(engine, 0, model, PROMPT)
