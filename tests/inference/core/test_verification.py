"""The comparison with transformers: it passes what is right, and names what is not."""

import asyncio
import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from hearth_kernels.cpu import archive
from hearth_kernels.ops import Norm
from hearth_kernels.reference import ReferenceOps
from inference.assembly import Assembly
from inference.host.budget import HostBudget
from inference.host.engine import HostedEngine
from inference.hub import model_folder
from inference.models import checkpoint, registry
from inference.models.parts import Normed
from inference.options import EngineOptions, ModelError
from inference.protocol import HostedModel
from inference.server.loading import Loader
from inference.transformers_backend.model import TransformersModel
from inference.verification import on_disk, verdict
from inference.verification.comparison import Comparison
from inference.verification.verdict import verified
from tests.inference.core.test_families import as_mxfp4, rewrite
from tests.support.engines import SMALL_MODEL
from tests.support.gguf_files import converted
from tests.support.models import FAMILIES, random_model
from tests.support.quantized import quantized_model


def options_for(folder, **options):
    return EngineOptions(folder, threads=1, cache_dir=folder, kv_tokens=64, **options)


def compare(folder, *, kernels_too=False, **options):
    return list(Comparison(options_for(folder, **options), print).results(kernels=kernels_too))


def outcomes(results):
    return [result.outcome for result in results]


@pytest.mark.parametrize("family", FAMILIES)
def test_every_family_passes(tmp_path, family):
    random_model(tmp_path, **FAMILIES[family])
    assert outcomes(results := compare(tmp_path)) == ["agrees"], results


@pytest.mark.parametrize(
    ("family", "quantization"),
    [("gemma 4 e", "int8"), ("qwen3.5 moe", "int4"), ("gpt-oss", "none")],
)
def test_honest_rounding_passes(tmp_path, family, quantization):
    random_model(tmp_path, **FAMILIES[family])
    results = compare(tmp_path, kernels_too=True, quantization=quantization)
    assert outcomes(results) == ["agrees", "agrees"], results


@pytest.mark.parametrize(
    ("family", "outer", "prefix"),
    [
        ("qwen3.5 moe", "qwen3_5_moe", "model.language_model."),
        ("gemma 4 e", "gemma4", "model.language_model."),
        ("gemma 3", "gemma3", "language_model.model."),
        ("ministral 3", "mistral3", "language_model.model."),
    ],
)
def test_a_vision_language_checkpoint_passes(tmp_path, family, outer, prefix):
    state = random_model(tmp_path, **FAMILIES[family]).state_dict()
    head = "language_model.lm_head.weight" if outer == "mistral3" else "lm_head.weight"

    def published(saved):
        named = {prefix + name[6:]: state[name] for name in state if name.startswith("model.")}
        return named | ({head: saved["lm_head.weight"]} if "lm_head.weight" in saved else {})

    rewrite(tmp_path, published, lambda text: {"model_type": outer, "text_config": text})
    assert outcomes(results := compare(tmp_path)) == ["agrees"], results


@pytest.mark.parametrize(
    ("layout", "is_ours"),
    [("mxfp4", False), ("fp8 whole", False), ("fp8 in blocks", True), ("awq", True)],
)
def test_quantized_weights_pass_and_it_says_who_unpacked_them(tmp_path, layout, is_ours):
    as_mxfp4(tmp_path) if layout == "mxfp4" else quantized_model(tmp_path, layout)
    if layout == "fp8 whole":  # as Ministral 3 names its scales
        rewrite(
            tmp_path, lambda saved: {n.replace("_scale", "_scale_inv"): saved[n] for n in saved}
        )
    (result,) = compare(tmp_path)
    assert (result.outcome, "Hearth's reader" in result.detail) == ("agrees", is_ours), result


@pytest.mark.parametrize("family", ["fused qwen3.5 in blocks", "gpt-oss"])
def test_a_gguf_passes_and_it_says_who_read_it(tmp_path, monkeypatch, family):
    monkeypatch.setenv("HEARTH_CACHE", str(tmp_path))
    (result,) = compare(model_folder(str(converted(family))))
    assert (result.outcome, "GGUF weights from Hearth's" in result.detail) == ("agrees", True)


def test_a_wrong_reading_of_mxfp4_is_caught(tmp_path, monkeypatch):
    as_mxfp4(tmp_path)
    right = checkpoint.from_mxfp4
    monkeypatch.setattr(checkpoint, "from_mxfp4", lambda b, e: right(b << 4 | b >> 4, e))
    assert "layer 0 " in compare(tmp_path)[0].detail


def in_second_layer(change):
    """Of its attention, which is [norm, attention] in a residual."""

    def miswire(stack):
        first, (attention, *rest) = stack.layers
        changed = type(attention)(*change(*attention.parts))
        return replace(stack, layers=(first, (changed, *rest)))

    return miswire


def with_attention(change):
    return in_second_layer(
        lambda norm, part: (norm, replace(part, attention=change(part.attention)))
    )


def one_more(norm):
    return Norm(norm.weight.mapped("1+", lambda weight: 1 + weight), norm.epsilon)


def other_base(rope):
    return replace(rope, frequencies=tuple(each**1.05 for each in rope.frequencies))


MISWIRINGS = {
    "norm": (in_second_layer(lambda n, part: (Normed(one_more(n.norm)), part)), "layer 1 "),
    "rope": (with_attention(lambda a: replace(a, rope=other_base(a.rope))), "layer 1 "),
    "scale": (with_attention(lambda a: replace(a, scale=a.scale * 1.02)), "layer 1 "),
    "embedding": (lambda s: replace(s, embedding=replace(s.embedding, factor=1.01)), "embedding"),
    "softcap": (lambda stack: replace(stack, softcap=30.0), "output head"),
    "a layer short": (lambda stack: replace(stack, layers=stack.layers[:1]), "has 2 layers"),
}


@pytest.mark.parametrize("fault", MISWIRINGS)
def test_a_miswired_family_is_caught_where_it_goes_wrong(tmp_path, monkeypatch, fault):
    random_model(tmp_path, **FAMILIES["mixtral"])
    (miswire, place), right = MISWIRINGS[fault], registry.FAMILIES["mixtral"]
    monkeypatch.setitem(registry.FAMILIES, "mixtral", lambda wiring: miswire(right(wiring)))
    (result,) = compare(tmp_path, kernels_too=True)
    assert (result.outcome, place in result.detail) == ("differs", True), result


@pytest.mark.parametrize("short", [32, 400])  # the text is longer, or would have to be
@pytest.mark.parametrize("wrong", [None, "frequencies", "long_frequencies"])
def test_both_of_longropes_frequencies_are_checked(tmp_path, monkeypatch, short, wrong):
    random_model(tmp_path, **FAMILIES["phi 4 mini"] | {"original_max_position_embeddings": short})
    if wrong:
        right = registry.FAMILIES["phi3"]
        miswire = with_attention(lambda a: replace(a, rope=replace(a.rope, **{wrong: (1.0,) * 3})))
        monkeypatch.setitem(registry.FAMILIES, "phi3", lambda wiring: miswire(right(wiring)))
    results = compare(tmp_path, kernels_too=True, quantization="none")
    assert outcomes(results) == (["differs"] if wrong else ["agrees", "agrees"]), results


def test_a_long_window_that_is_one_too_wide_is_caught(tmp_path, monkeypatch):
    random_model(tmp_path, "mistral", sliding_window=512)
    assert "passes the window of 512" in compare(tmp_path)[0].detail
    right = registry.FAMILIES["mistral"]

    def miswired(wiring):
        wiring.config.text["sliding_window"] = 513
        return right(wiring)

    monkeypatch.setitem(registry.FAMILIES, "mistral", miswired)
    assert "layer 0 (of 0 to 1) differs" in compare(tmp_path)[0].detail


def test_a_kernel_that_fails_only_on_single_tokens_is_caught(tmp_path, monkeypatch):
    random_model(tmp_path, **FAMILIES["qwen3"])
    right = ReferenceOps.attention

    def faulty(self, qkv, attention):
        return right(self, qkv, attention).roll(int(len(qkv) == 1 and attention.layer == 1), 1)

    monkeypatch.setattr(ReferenceOps, "attention", faulty)
    wiring, kernels = compare(tmp_path, kernels_too=True, kernels="reference")
    assert (wiring.outcome, kernels.outcome) == ("agrees", "differs")
    assert "layer 1 " in kernels.detail


def test_wrongly_packed_four_bit_weights_are_caught(tmp_path, monkeypatch):
    random_model(tmp_path, **FAMILIES["qwen3"])
    right = archive.WeightArchive.array

    def swapped(self, name):
        array = right(self, name)
        return array[::-1].copy() if "layers.1.mlp.down" in name else array

    monkeypatch.setattr(archive.WeightArchive, "array", swapped)
    _, kernels = compare(tmp_path, kernels_too=True, quantization="int4")
    assert (kernels.outcome, "layer 1 " in kernels.detail) == ("differs", True), kernels


@pytest.mark.parametrize("family", ["qwen3.5 moe", "gpt-oss"])
def test_no_table_or_layer_of_experts_is_read_whole(tmp_path, monkeypatch, family):
    sizes = {"vocab_size": 2000, "num_local_experts" if "oss" in family else "num_experts": 12}
    random_model(tmp_path, **FAMILIES[family] | sizes)
    monkeypatch.setattr(on_disk, "_SLICE_WEIGHTS", 10_000)
    largest, make = [], on_disk.OnDisk.__new__

    def watched(cls, shape, read):
        return make(cls, shape, lambda rows: largest.append((t := read(rows)).numel()) or t)

    monkeypatch.setattr(on_disk.OnDisk, "__new__", watched)
    assert outcomes(compare(tmp_path)) == ["agrees"]
    assert max(largest) <= 2 * 160 * 96  # one expert


_MISWIRED = """
import dataclasses
from inference.models.registry import FAMILIES
right = FAMILIES["qwen3"]
FAMILIES["qwen3"] = lambda wiring: dataclasses.replace(right(wiring), softcap=3.0)
"""


def test_the_doctor_exits_with_1_and_the_engine_then_takes_transformers(tmp_path, monkeypatch):
    """The fault is in every process that starts, but not in this one."""
    folder = tmp_path / "model"
    random_model(folder, **FAMILIES["qwen3"])
    shutil.copy(model_folder(SMALL_MODEL) / "tokenizer.json", folder)
    (tmp_path / "sitecustomize.py").write_text(_MISWIRED)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("HEARTH_CACHE", str(folder))
    monkeypatch.setenv("HEARTH_THREADS", "1")
    command = [sys.executable, "-m", "chatapp", "doctor", "--model", folder]
    doctor = subprocess.run(command, capture_output=True, text=True, check=False)
    assert doctor.returncode == 1
    assert "FAULT   Wiring: In float32, the output head differs" in doctor.stdout
    assert "transformers, layer 2 of 2" in doctor.stderr

    monkeypatch.setattr(verdict, "check", None)  # the verdict was kept
    served = Loader(options_for, None, False, print).load(str(folder))
    served.engine.close()
    assert "transformers" in served.engine.stats().backend
    assert "slower path. In float32, the output head differs" in served.about["notice"]


def test_a_hosted_model_that_fails_its_check_reserves_what_transformers_takes(tmp_path):
    """Its engine starts in this process, with the options that a failed check gives."""
    random_model(tmp_path, **FAMILIES["qwen3"])
    options = options_for(tmp_path, context=256, kernels="cpu", model_impl="transformers")
    needed = TransformersModel(options, "").expected_memory(256)

    def start(memory):
        budget, held = HostBudget(memory, idle_seconds=60), []
        hosted = HostedEngine(HostedModel(id="a", source=str(tmp_path)), budget, [])

        async def serve(folder, context, size):
            Assembly(replace(options, reserved_bytes=size))
            held.append(budget.in_use)

        hosted._serve = serve
        asyncio.run(hosted._serve_within_budget(tmp_path, 256, needed // 2))
        return held

    assert start(needed) == [needed]
    with pytest.raises(ModelError, match="Raise the budget"):
        start(needed - 1)


def fake_comparison(monkeypatch, script):
    """Returns the list of the processes that get started."""
    started, start = [], subprocess.Popen

    def instead(command, **streams):
        started.append(command)
        return start([sys.executable, "-c", script], **streams)

    monkeypatch.setattr(verdict.subprocess, "Popen", instead)
    return started


def test_an_unproven_family_is_checked_once_for_each_version_of_its_weights(tmp_path, monkeypatch):
    result = json.dumps({"subject": "Wiring", "outcome": "agrees", "detail": "All agree."})
    started = fake_comparison(monkeypatch, f"print('progress: layer 1'); print('result: {result}')")
    options, told = options_for(tmp_path), []
    random_model(tmp_path)
    assert verified(options, told.append) == options
    random_model(tmp_path, **FAMILIES["qwen3"])
    verified(replace(options, model_impl="native"), told.append)
    assert not started

    for seed in (1, 2):
        random_model(tmp_path, seed=seed, **FAMILIES["qwen3"])
        assert verified(options, told.append) == verified(options, told.append) == options
        assert len(started) == seed
    assert told == ["Comparing with transformers: layer 1."] * 2


def test_a_check_that_cannot_run_is_announced_and_tried_again(tmp_path, monkeypatch, caplog):
    random_model(tmp_path, **FAMILIES["qwen3"])
    started = fake_comparison(monkeypatch, "raise MemoryError('none left')")
    for _ in range(2):
        options = verified(options_for(tmp_path), print)
    assert (len(started), options.model_impl) == (2, "auto")
    assert "could not be compared" in options.notice
    assert "MemoryError: none left" in options.notice
    assert f"UNCHECKED: {options.notice}" in caplog.text
