"""The engine on the GPU back end, and what it plans for GPUs that are not here."""

import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest

from hearth_kernels.backends import choose_backend
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.sampling import GpuLogits
from hearth_kernels.ops import Span
from inference import loaded
from inference.backend import backend_for
from inference.models.config import ModelConfig
from inference.models.decoder import Decoder
from inference.models.fit import FreeMemory
from inference.models.size import ModelSize
from inference.options import EngineOptions, ModelError
from inference.request import Request, Sampling
from tests.support.gpus import interpreted
from tests.support.interpreter import leaner_interpreter  # noqa: F401
from tests.support.models import FAMILIES, random_model

GB = 10**9
QWEN3 = {"model_type": "qwen3", "vocab_size": 151936, "num_key_value_heads": 8, "head_dim": 128}


def qwen3(hidden, intermediate, layers, heads, **rest):
    sizes = {"hidden_size": hidden, "intermediate_size": intermediate}
    counts = {"num_hidden_layers": layers, "num_attention_heads": heads}
    return ModelSize.of(ModelConfig.of(QWEN3 | sizes | counts | rest))


def gpu_of(gigabytes):
    return FreeMemory(int(gigabytes * GB), on_gpu=True, weight_bits=16, kv_bits=16)


class OddTokens:
    def begin(self):
        return ()

    def allowed(self):
        return np.full(10, 0xAAAAAAAA, np.uint32).view(np.int32)

    def advance(self, token):
        return [5] if token % 3 == 0 else []


def traffic(max_tokens):
    prompt = [7, 8, 9] * 6
    penalties = {"repetition_penalty": 1.3, "frequency_penalty": 0.4, "presence_penalty": 0.3}
    return [
        Request(prompt, max_tokens, Sampling(0, logprobs=2), prompt_logprobs=True),
        Request([*prompt, 1], max_tokens, Sampling(seed=1, top_k=9, top_p=0.9, logprobs=0)),
        Request([4, 5], max_tokens, Sampling(0, logit_bias={3: 6.0, 4: 5.5}, **penalties)),
        Request([6], max_tokens, Sampling(seed=2, logprobs=1), constraint=OddTokens()),
    ]


def assert_same_replies(engine, reference, max_tokens):
    assert engine.run(*traffic(max_tokens)) == reference.run(*traffic(max_tokens))
    for index in range(4):
        for field in ("logprobs", "prompt_logprobs"):
            pairs = zip(engine.collect(index, field), reference.collect(index, field), strict=True)
            for found, expected in pairs:
                assert found.logprob == pytest.approx(expected.logprob, abs=1e-3)
                assert dict(found.alternatives) == pytest.approx(
                    dict(expected.alternatives), abs=1e-3
                )


@pytest.fixture
def without_triton(monkeypatch, tmp_path):
    """The same back end on its PyTorch kernels, which is far quicker here."""
    monkeypatch.setattr(
        "inference.backend.choose_backend",
        lambda *options, **rest: (
            choose_backend(*options, **rest)
            if options[3]
            else interpreted(tmp_path, use_triton=False)
        ),
    )


def test_the_whole_engine_generates_through_the_triton_kernels(stepped, tmp_path):
    random_model(tmp_path, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=1)
    engine = stepped(tmp_path, kernels="triton-interpreter", speculation="ngram")
    assert_same_replies(engine, stepped(tmp_path, kernels="reference"), max_tokens=6)
    stats = engine.stepper.stats()
    assert stats.backend == "Triton kernels on the host, float32"
    assert stats.drafted_tokens > 0


def test_sampling_on_the_gpu_gives_the_hosts_replies_with_a_draft(stepped, tiny, without_triton):
    engine = stepped(speculation="draft", draft_model=tiny / "draft")
    assert_same_replies(engine, stepped(kernels="reference"), max_tokens=40)
    assert engine.stepper.stats().accepted_tokens > 20


@pytest.mark.parametrize("family", ["qwen3.5", "gemma 4 e"])
def test_windows_and_states_are_kept_on_the_gpu_as_on_the_host(
    stepped, tmp_path, without_triton, family
):
    random_model(tmp_path, **FAMILIES[family])
    engine = stepped(tmp_path, speculation="ngram")
    assert_same_replies(engine, stepped(tmp_path, kernels="reference"), max_tokens=24)
    assert engine.stepper.stats().drafted_tokens > 0


def test_a_step_fetches_all_its_tokens_at_once(stepped, without_triton, monkeypatch):
    fetches, draw = [], GpuLogits.draw
    monkeypatch.setattr(GpuLogits, "draw", lambda *call: fetches.append(1) or draw(*call))
    monkeypatch.delattr(GpuLogits, "__array__")
    engine = stepped()
    engine.run(*traffic(10))
    assert len(fetches) == engine.stepper.stats().steps


def test_short_prompts_do_not_make_a_gpu_seem_slow(tiny, monkeypatch):
    """Or drafts would seem dear, and long prompts be read in scraps."""
    gpu = SimpleNamespace(now=0.0, seconds_per_row=1e-4)

    def run(spans):
        gpu.now += max(0.03, gpu.seconds_per_row * len(spans[0].tokens))  # launches take 30 ms
        return [0]

    def read(tokens, times):
        for _ in range(times):
            model.run([Span([0] * tokens, 0, [range(32)], 1)])
        return model.pace.seconds(0, tokens)

    monkeypatch.setattr(loaded, "time", SimpleNamespace(perf_counter=lambda: gpu.now))
    backend = SimpleNamespace(load=lambda *_: SimpleNamespace(run=run, weight_bytes=1))
    model = loaded.LoadedModel(Decoder(tiny), backend.load, 512, on_gpu=True)
    assert read(20, times=9) < 0.003

    gpu.seconds_per_row = 1e-2  # as when another program has the GPU for a while
    assert read(512, times=9) > 4
    gpu.seconds_per_row = 1e-4
    assert read(64, times=9) < 0.04


def test_32b_fits_a_24_gb_gpu_as_awq_and_is_otherwise_refused_with_what_would():
    awq = {"quant_method": "awq", "bits": 4, "group_size": 128}
    memory, sizes = gpu_of(24.8), (5120, 25600, 64, 64)
    assert memory.kv_tokens(qwen3(*sizes, quantization_config=awq), None, None) > 8192
    with pytest.raises(ModelError, match=r"64\.0 GB.*24\.8 GB are free.*int4.*AWQ or GPTQ"):
        memory.require(qwen3(*sizes))
    with pytest.raises(ModelError, match=r"up to about 6\.21 billion weights in int8"):
        gpu_of(8).require(qwen3(*sizes))
    with pytest.raises(ModelError, match=r"fit with --kv-tokens \d+"):
        memory.require(qwen3(*sizes, quantization_config=awq), 100_000)


def test_the_pool_leaves_room_for_the_draft_and_for_other_models():
    memory, model, draft = gpu_of(24), qwen3(2560, 9728, 36, 32), qwen3(1024, 3072, 28, 16)
    tokens = memory.kv_tokens(model, draft, 2 * GB)
    per_token = [each.geometry.caches[0].values_per_token for each in (model, draft)]
    pools = tokens * 2 * (per_token[0] + per_token[1] / 2)
    left = memory.free - memory.weight_bytes(model) - memory.weight_bytes(draft) - pools
    assert 3 * GB < left < 3.3 * GB  # the reserve, and about one to work in


def test_a_further_model_moves_to_the_cpu_when_the_gpu_is_full(tiny, without_triton, monkeypatch):
    monkeypatch.setattr(Gpu, "free_memory", lambda _: 10**8)
    options, size = EngineOptions(tiny, cache_dir=tiny), Decoder(tiny).size
    with pytest.raises(ModelError, match="free on the GPU"):
        backend_for(options, size)
    backend = backend_for(dataclasses.replace(options, cpu_if_gpu_is_full=True), size)
    assert backend.device_memory() is None
