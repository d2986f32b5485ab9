"""Whole models on the GPU back end, in the interpreter: parity, padding, graphs and fallbacks."""

import numpy as np
import pytest
import torch

from hearth_kernels.gpu import plain, triton
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.forward import GpuOps
from hearth_kernels.gpu.matrices import load_matrices
from hearth_kernels.ops import RELEASED, DeviceLostError, Span, StateUse
from hearth_kernels.reference import CPU, ReferenceBackend, ReferenceOps, ReferenceRunner
from inference.models.decoder import Decoder
from tests.support.gpus import interpreted, unchecked
from tests.support.models import FAMILIES, all_logits, random_model
from tests.support.quantized import LAYOUTS, quantized_model

TOKENS = list(range(23))  # more than any window, and more than a block
SMALL = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
# Between them these have every operation. The interpreter would take a minute over the rest.
INTERPRETED = ("ministral 3", "gemma 4 e", "gemma 4 moe", "gpt-oss", "qwen3.5 moe")


def load(backend, folder, blocks=4):
    model = Decoder(folder)
    runner = backend.load(model, [blocks] * len(model.geometry.pools))
    runner.test_geometry = model.geometry
    return runner


def assert_matches(model, folder, versions=(True, False)):
    expected = model(torch.tensor([TOKENS])).logits[0]
    for use_triton in versions:
        with unchecked():
            runner = load(interpreted(folder, use_triton=use_triton), folder)
        np.testing.assert_allclose(all_logits(runner, TOKENS), expected, atol=3e-4)
    return runner


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_match_transformers(tmp_path, family):
    versions = {False, family in INTERPRETED}
    assert_matches(random_model(tmp_path, **FAMILIES[family]), tmp_path, versions)


@pytest.mark.parametrize("use_triton", [True, False])
def test_longropes_short_and_long_spans_share_a_batch(tmp_path, use_triton):
    random_model(tmp_path, **FAMILIES["phi 4 mini"] | {"num_hidden_layers": 1})
    with unchecked():
        runner = load(interpreted(tmp_path, use_triton=use_triton), tmp_path)
    reference = ReferenceRunner(Decoder(tmp_path), [4])
    for tokens, position in ((TOKENS, 0), ([5], len(TOKENS))):
        spans = [
            Span(tokens, position, [[0, 1]], 1),
            Span(tokens, position, [[2, 3]], 1, is_long=True),
        ]
        expected = reference.run(spans)
        assert not np.allclose(*expected, atol=1e-3)
        np.testing.assert_allclose(runner.run(spans), expected, atol=1e-4)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_quantized_checkpoint_matches_transformers_and_stays_small(tmp_path, layout):
    family = FAMILIES["mixtral"] if layout in ("awq", "gptq by activation") else {}
    runner = assert_matches(
        quantized_model(tmp_path, layout, num_hidden_layers=1, **family), tmp_path
    )
    size, bits = Decoder(tmp_path).size, Decoder(tmp_path).config.quantization_config.bits
    # At these widths, padding to whole steps adds a third.
    assert (runner.weight_bytes - 4 * size.head_weights) * 8 < 2 * bits * size.layer_weights


@pytest.mark.parametrize("family", ["gemma 4 e", "gpt-oss", "qwen3.5 moe"])
def test_weights_are_rounded_as_they_load(tmp_path, monkeypatch, family):
    """How near each matrix stays is the kernels' test. Here the reference gets the same ones."""

    def linear(_, x, linear):
        return plain.multiply(x, load_matrices([linear], quantization, CPU, torch.float32), 1)

    monkeypatch.setattr(ReferenceOps, "linear", linear)
    random_model(tmp_path, **FAMILIES[family])
    sizes = []
    for quantization in ("none", "int8", "int4"):
        runner = load(interpreted(tmp_path, quantization, use_triton=False), tmp_path)
        expected = all_logits(load(ReferenceBackend(1), tmp_path), TOKENS)
        np.testing.assert_allclose(all_logits(runner, TOKENS), expected, atol=3e-4)
        sizes.append(runner.weight_bytes)
    assert sizes[0] / 2 > sizes[1] > 1.3 * sizes[2]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_model(folder, **SMALL)
    return folder


def assert_agrees_with_the_reference(runner, folder):
    """Large steps come before small ones, so that the buffers hold stale rows."""
    geometry = runner.test_geometry
    reference = ReferenceRunner(Decoder(folder), [4] * len(geometry.pools))

    def span(tokens, position, blocks, outputs, source, *saves, **rest):
        """A window's first block is released as soon as it can be."""
        lists = [
            [RELEASED, *blocks[1:]] if cache.window and position - cache.window >= 15 else blocks
            for cache in geometry.caches
        ]
        state = StateUse(source, saves) if geometry.state else None
        return Span(tokens, position, lists, outputs, state=state, **rest)

    image = {
        "embeddings": [(0, np.random.default_rng(0).normal(size=(2, 72)).astype(np.float32))],
        "places": np.array([[1, 1, 1], [1, 1, 2]], np.int32),
        "together": [(0, 2)],
    }
    for spans in [
        [span(TOKENS[:19], 0, [3, 0], 0, None, (19, 0))],
        [
            span([4, 5, 6], 19, [3, 0], 3, 0, (2, 3), (3, 0)),  # whose last token is a bad draft
            span([7] * 4, 0, [1], 1, None, (4, 1)),
            span([8], 0, [2], 1, None, (1, 2)),
        ],
        [span([9, 9], 1, [2], 2, 2, (2, 2), **image), span([1, 2], 21, [3, 0], 2, 3, (2, 0))],
        [span([3], 4, [1], 1, 1, (1, 1))],
        [span([5], 23, [3, 0], 1, 0, (1, 0)), span([6], 3, [2], 1, 2, (1, 2))],
    ]:
        np.testing.assert_allclose(runner.run(spans), reference.run(spans), atol=1e-4)


@pytest.mark.parametrize(
    ("config", "kernels"),
    [
        (
            FAMILIES["qwen3.5"]
            | {"layer_types": ["linear_attention", "full_attention"], "linear_num_value_heads": 2},
            {"convolve", "recur"},
        ),
        (
            FAMILIES["gemma 4 e"]
            | {"layer_types": ["sliding_attention", "full_attention"], "num_kv_shared_layers": 0}
            | {"sliding_window": 5, "use_bidirectional_attention": "vision"},
            {"softcap"},
        ),
    ],
    ids=["states", "windows"],
)
def test_decoding_replays_padded_graphs_that_leave_other_blocks_alone(
    tmp_path, monkeypatch, config, kernels
):
    def other_blocks():
        pools = range(len(runner.block_bytes))
        return [bytes(runner.read_block(pool, block)) for pool in pools for block in range(4, 40)]

    replays = []
    monkeypatch.setattr(Gpu, "capture", lambda _, work: lambda: replays.append(work()))
    random_model(tmp_path, **config | SMALL | {"num_hidden_layers": 2})
    backend = interpreted(tmp_path)
    runner = load(backend, tmp_path, 40)
    passed = {name for name, fault in backend.kernels.verdicts.items() if fault is None}
    assert passed == {
        *("normalize", "rotate_and_store", "attend", "gate", "race", *kernels),
        *("graph of 2 rows", "graph of 8 rows"),
    }
    replays.clear()
    before = other_blocks()

    assert_agrees_with_the_reference(runner, tmp_path)

    assert len(replays) == 4
    assert other_blocks() == before


def test_quantized_experts_pass_the_check_and_replay_in_float16(tmp_path):
    model = quantized_model(tmp_path, "awq", **FAMILIES["mixtral"], **SMALL)
    backend = interpreted(tmp_path, "int8", dtype=torch.float16, graph_rows=(8,))
    runner = load(backend, tmp_path)

    expected = model(torch.tensor([TOKENS[:5]])).logits[0]
    np.testing.assert_allclose(all_logits(runner, TOKENS[:5]), expected, atol=0.1)
    assert backend.name == "Triton kernels on the host, float16, int8 weights"
    assert {"mix_experts int4", "multiply int8", "graph of 8 rows"} <= set(backend.kernels.verdicts)


def fail(*_):
    raise RuntimeError("ptxas said no")


@pytest.mark.parametrize(
    ("kernel", "spoil", "cause", "keeps_graphs"),
    [
        ("gate", lambda good: lambda *a: good(*a) * 1.01, "differs from the reference", True),
        ("attend", lambda good: lambda *a: good(*a) * torch.nan, "differs", False),
        ("rotate_and_store", lambda _: fail, "ptxas said no", False),
    ],
)
def test_a_faulty_kernel_is_replaced_loudly(
    folder, tmp_path, monkeypatch, caplog, kernel, spoil, cause, keeps_graphs
):
    monkeypatch.setattr(triton, kernel, spoil(getattr(triton, kernel)))
    backend = interpreted(tmp_path, graph_rows=(2,))

    assert_agrees_with_the_reference(load(backend, folder), folder)

    assert f"FALLBACK: the GPU's {kernel} is not used" in caplog.text
    assert cause in caplog.text
    assert backend.name.endswith(f"float32, without {kernel}")
    assert ("graph of 2 rows" in backend.kernels.verdicts) == keeps_graphs


def test_a_graph_with_an_input_baked_in_is_not_used(folder, tmp_path, monkeypatch):
    def capture(_, work):
        embed, baked = GpuOps.embed, []

        def replay():
            with monkeypatch.context() as patch:
                patch.setattr(GpuOps, "embed", first_rows)
                work()

        def first_rows(ops, table):
            rows = embed(ops, table)
            baked.append(rows.base.clone())
            return type(rows)(baked[0])

        replay()
        return replay

    monkeypatch.setattr(Gpu, "capture", capture)
    backend = interpreted(tmp_path, graph_rows=(2,))
    assert_agrees_with_the_reference(load(backend, folder), folder)
    assert backend.name.endswith("without graph of 2 rows")


def test_a_kernel_that_crashed_the_gpu_is_left_out_of_the_next_start(folder, tmp_path, monkeypatch):
    def crash(*_):
        raise DeviceLostError("an illegal memory access was encountered")

    monkeypatch.setattr(triton, "normalize", crash)
    with pytest.raises(DeviceLostError):
        load(interpreted(tmp_path), folder)

    backend = interpreted(tmp_path, graph_rows=(2,))
    assert_agrees_with_the_reference(load(backend, folder), folder)
    assert "crashed the card before" in backend.kernels.verdicts["normalize"]


def test_an_old_gpu_runs_in_float16_without_triton(folder, tmp_path, caplog):
    backend = interpreted(tmp_path, dtype=torch.float16, without_triton="the card is too old")
    expected = all_logits(load(ReferenceBackend(1), folder), TOKENS)
    found = all_logits(load(backend, folder), TOKENS)
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert "the card is too old" in caplog.text


def test_gemmas_large_residuals_do_not_overflow_float16_and_what_does_is_refused(tmp_path):
    def run(name, factor):
        model.get_parameter(f"model.layers.0.{name}.weight").mul_(factor)
        model.save_pretrained(tmp_path)
        backend = interpreted(tmp_path, dtype=torch.float16, use_triton=False)
        return all_logits(load(backend, tmp_path), TOKENS)

    model = random_model(tmp_path, **FAMILIES["gemma 3"])
    found = run("post_feedforward_layernorm", 1e6)
    np.testing.assert_allclose(found, model(torch.tensor([TOKENS])).logits[0], atol=0.03)
    with pytest.raises(OverflowError, match="outgrow float16"):
        run("pre_feedforward_layernorm", 1e6)


@pytest.fixture(scope="module")
def hybrid(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hybrid")
    random_model(folder, **FAMILIES["qwen3.5"])
    return load(interpreted(folder, use_triton=False), folder, 64)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"blocks": [[64]]}, "outside the cache"),
        ({"blocks": [[RELEASED]]}, "outside the cache"),
        ({"position": 16}, "past its blocks"),
        ({"outputs": 2}, "out of range"),
        ({"tokens": [301]}, "only 301 rows"),
        ({"tokens": [1] * 513, "blocks": [range(40)]}, "more rows"),
        ({"together": [(0, 2)]}, "reach outside it"),
        ({"state": None}, "needs each span's state"),
        ({"state": StateUse(64, [])}, "outside the cache"),
        ({"state": StateUse(0, [(1, -1)])}, "outside the cache"),
        ({"state": StateUse(0, [(2, 0)])}, "out of range"),
    ],
)
def test_a_batch_that_would_reach_outside_the_gpus_memory_is_refused(hybrid, change, cause):
    span = Span([1], 0, [[0]], 1, state=StateUse(None, [(1, 0)]))
    with pytest.raises((ValueError, IndexError), match=cause):
        hybrid.run([span._replace(**change)])
