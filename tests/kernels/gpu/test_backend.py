"""Whole models on the GPU back end, in the interpreter: parity, padding, graphs and fallbacks."""

import numpy as np
import pytest
import torch

from hearth_kernels.gpu import triton
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.forward import GpuOps
from hearth_kernels.ops import DeviceLostError, Span
from inference.models.decoder import Decoder
from tests.support.gpus import interpreted, unchecked
from tests.support.models import FAMILIES, all_logits, load, random_model
from tests.support.quantized import LAYOUTS, quantized_model

TOKENS = list(range(19))  # more than any window, and more than a block


def assert_matches(model, folder):
    expected = model(torch.tensor([TOKENS])).logits[0]
    for use_triton in (True, False):
        with unchecked():
            runner = interpreted(folder, use_triton=use_triton).load(Decoder(folder), 2)
        np.testing.assert_allclose(all_logits(runner, TOKENS), expected, atol=3e-4)
    return runner


@pytest.mark.parametrize("family", FAMILIES)
def test_logits_match_transformers(tmp_path, family):
    assert_matches(random_model(tmp_path, **FAMILIES[family]), tmp_path)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_quantized_checkpoint_matches_transformers_and_stays_small(tmp_path, layout):
    family = FAMILIES["mixtral"] if layout in ("awq", "gptq by activation") else {}
    runner = assert_matches(
        quantized_model(tmp_path, layout, num_hidden_layers=1, **family), tmp_path
    )
    config, bits = Decoder(tmp_path).config, Decoder(tmp_path).config.quantization_config.bits
    head = 4 * config.vocab_size * config.hidden_size
    # At these widths, padding to whole steps adds a third.
    assert (runner.weight_bytes - head) * 8 < 2 * bits * config.layer_weights()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_model(folder, num_hidden_layers=1, num_attention_heads=2, num_key_value_heads=1)
    return folder


def assert_agrees_with_the_reference(runner, folder):
    """Large steps come before small ones, so that the buffers hold stale rows."""
    reference = load(folder, folder, kernels="reference")
    image = [(0, np.ones((1, 72), np.float32))]
    for spans in [
        [Span(TOKENS, 0, [3, 0], 0)],
        [Span([4, 5, 6], 19, [3, 0], 3), Span([7] * 4, 0, [1], 1), Span([8], 0, [2], 1)],
        [Span([9], 1, [2], 1, image), Span([1, 2], 22, [3, 0], 2)],
        [Span([3], 4, [1], 1)],
        [Span([5], 24, [3, 0], 1), Span([6], 2, [2], 1)],
    ]:
        np.testing.assert_allclose(runner.run(spans), reference.run(spans), atol=1e-4)


def test_decoding_replays_padded_graphs_that_leave_other_blocks_alone(
    folder, tmp_path, monkeypatch
):
    replays = []
    monkeypatch.setattr(Gpu, "capture", lambda _, work: lambda: replays.append(work()))
    backend = interpreted(tmp_path)
    runner = backend.load(Decoder(folder), 40)
    passed = {name for name, fault in backend.kernels.verdicts.items() if fault is None}
    assert passed == {
        *("normalize", "rotate_and_store", "attend", "swiglu", "race"),
        *("graph of 2 rows", "graph of 8 rows"),
    }
    replays.clear()
    before = [bytes(runner.read_block(block)) for block in range(4, 40)]

    assert_agrees_with_the_reference(runner, folder)

    assert len(replays) == 4
    assert [bytes(runner.read_block(block)) for block in range(4, 40)] == before


def test_quantized_experts_pass_the_check_and_replay_in_float16(tmp_path):
    small = {"num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1}
    model = quantized_model(tmp_path, "awq", **FAMILIES["mixtral"], **small)
    backend = interpreted(tmp_path, "int8", dtype=torch.float16, graph_rows=(8,))
    runner = backend.load(Decoder(tmp_path), 4)

    expected = model(torch.tensor([TOKENS[:5]])).logits[0]
    np.testing.assert_allclose(all_logits(runner, TOKENS[:5]), expected, atol=0.1)
    assert backend.name == "Triton kernels on the host, float16, int8 weights"
    assert {"mix_experts int4", "multiply int8", "graph of 8 rows"} <= set(backend.kernels.verdicts)


def fail(*_):
    raise RuntimeError("ptxas said no")


@pytest.mark.parametrize(
    ("kernel", "spoil", "cause", "keeps_graphs"),
    [
        ("swiglu", lambda good: lambda x: good(x) * 1.01, "differs from the reference", True),
        ("attend", lambda good: lambda *a: good(*a) * torch.nan, "differs", False),
        ("rotate_and_store", lambda _: fail, "ptxas said no", False),
    ],
)
def test_a_faulty_kernel_is_replaced_loudly(
    folder, tmp_path, monkeypatch, caplog, kernel, spoil, cause, keeps_graphs
):
    monkeypatch.setattr(triton, kernel, spoil(getattr(triton, kernel)))
    backend = interpreted(tmp_path, graph_rows=(2,))

    assert_agrees_with_the_reference(backend.load(Decoder(folder), 4), folder)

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
    assert_agrees_with_the_reference(backend.load(Decoder(folder), 4), folder)
    assert backend.name.endswith("without graph of 2 rows")


def test_a_kernel_that_crashed_the_gpu_is_left_out_of_the_next_start(folder, tmp_path, monkeypatch):
    def crash(*_):
        raise DeviceLostError("an illegal memory access was encountered")

    monkeypatch.setattr(triton, "normalize", crash)
    with pytest.raises(DeviceLostError):
        interpreted(tmp_path).load(Decoder(folder), 4)

    backend = interpreted(tmp_path, graph_rows=(2,))
    assert_agrees_with_the_reference(backend.load(Decoder(folder), 4), folder)
    assert "crashed the card before" in backend.kernels.verdicts["normalize"]


def test_an_old_gpu_runs_in_float16_without_triton(folder, tmp_path, caplog):
    backend = interpreted(tmp_path, dtype=torch.float16, without_triton="the card is too old")
    expected = all_logits(load(folder, folder, kernels="reference"), TOKENS)
    found = all_logits(backend.load(Decoder(folder), 4), TOKENS)
    np.testing.assert_allclose(found, expected, atol=0.03)
    assert "the card is too old" in caplog.text


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (Span([1], 0, [64], 1), "outside the cache"),
        (Span([1], 0, [-1], 1), "outside the cache"),
        (Span([1], 16, [0], 1), "past its blocks"),
        (Span([1], 0, [0], 2), "out of range"),
        (Span([301], 0, [0], 1), "only 301 rows"),
        (Span([1] * 513, 0, range(40), 1), "more rows"),
    ],
)
def test_a_batch_that_would_reach_outside_the_gpus_memory_is_refused(folder, span, cause):
    runner = interpreted(folder, use_triton=False).load(Decoder(folder), 64)
    with pytest.raises((ValueError, IndexError), match=cause):
        runner.run([span])
