import math
from dataclasses import replace

import numpy as np
import pytest
import torch

from hearth_kernels import _native
from hearth_kernels.backends import choose_backend
from hearth_kernels.cpu import matrices, packer
from hearth_kernels.cpu.quantize import ErrorFeedback, _hadamard, pack_int4
from hearth_kernels.ops import Activation, Embedding, opening_span
from tests.kernels.networks import (
    NETWORKS,
    VOCABULARY,
    WIDTH,
    Gating,
    MadeUp,
    linear,
    relative_error,
    weight,
)


def logits(network, folder, quantization="int8", kernels="cpu", **options):
    backend = choose_backend(quantization, 1, folder, kernels, **options)
    runner = backend.load(network, [8] * len(network.geometry.pools))
    tokens = network.typical_tokens()
    return np.array(runner.run([opening_span(network.geometry, tokens, len(tokens))]))


@pytest.mark.parametrize("network", NETWORKS)
def test_matrices_are_fitted_to_the_inputs_that_they_will_get(tmp_path, network):
    seen = []

    class Watched(network):
        def body(self, ops, x):
            return ops.exchange(super().body(ops, x), lambda rows: seen.append(rows.numpy().copy()))

    logits(Watched(), tmp_path)

    while_packing, while_running = seen
    assert relative_error(while_packing, while_running) < 0.03


def test_large_tables_and_matrices_are_read_in_parts_to_the_same_effect(tmp_path, monkeypatch):
    sizes = []

    def watched(plain):
        def source(ranges, device):
            sizes.append(math.prod(map(len, ranges)))
            return plain.source(ranges, device)

        return replace(plain, source=source)

    class Wide(MadeUp):
        def forward(self, ops):
            x = ops.embed(Embedding(watched(weight("table", VOCABULARY, WIDTH))))
            up, down = linear("up", 600, WIDTH, bias=True), linear("down", 333, 300, bias=True)
            x = ops.glu(ops.linear(x, replace(up, weight=watched(up.weight))), Activation())
            return ops.linear(ops.select(x), down)

    expected = logits(Wide(), tmp_path / "whole", "none")
    sizes.clear()
    monkeypatch.setattr(matrices, "_SLICE_WEIGHTS", 1)
    monkeypatch.setattr(packer, "_FEWEST_READ", 2 * 128 * WIDTH)
    monkeypatch.setattr(packer, "_TABLE_SLICE", 100 * WIDTH)

    np.testing.assert_array_equal(logits(Wide(), tmp_path / "parts", "none"), expected)
    assert max(sizes) == 128 * WIDTH


def test_an_exact_matrix_is_not_rounded(tmp_path):
    class Exact(MadeUp):
        def forward(self, ops):
            x = ops.select(ops.embed(Embedding(weight("table", VOCABULARY, WIDTH))))
            return ops.linear(x, linear("router", 9, WIDTH, exact=True))

    expected = logits(Exact(), tmp_path, kernels="reference")
    assert relative_error(logits(Exact(), tmp_path, "int4"), expected) < 1e-6


def test_the_same_weights_wired_anew_are_packed_anew(tmp_path):
    class Rewired(Gating):
        name = "Gating"

        def body(self, ops, x):
            return ops.linear(super().body(ops, x), linear("added", WIDTH, WIDTH))

    logits(Gating(), tmp_path, "none")
    expected = logits(Rewired(), tmp_path, kernels="reference")
    assert relative_error(logits(Rewired(), tmp_path, "none"), expected) < 1e-5


def test_progress_rises_from_nothing_to_all_and_only_while_packing(tmp_path):
    first, second = [], []
    logits(Gating(), tmp_path, on_packing=first.append)
    logits(Gating(), tmp_path, on_packing=second.append)

    assert (first[0], first[-1], second) == (0, 1, [])
    assert all(0 < step < 0.3 for step in np.diff(first))


@pytest.mark.parametrize("kernels", _native.supported_kernels(), ids=lambda each: each.name)
def test_four_bits_lose_a_tenth_and_far_less_along_the_usual_inputs(kernels):
    torch.manual_seed(0)
    rows, directions = torch.randn(64, 1024), torch.randn(6, 1024)
    feedback = ErrorFeedback(torch.randn(30, 6) @ directions)

    panels, row_scale = pack_int4(rows, feedback, kernels, _native.Pool(2))

    groups = panels.view(2, 16, -1)  # the layout is in csrc/kernels.h
    scales = groups[..., :64].contiguous().view(torch.float16)
    codes = groups[..., 64:].reshape(2, 16, 16, 16, 4).long()
    levels = torch.tensor(_native.CODEBOOK)[torch.cat([codes & 15, codes >> 4], dim=3)]
    rotated = (levels * scales[:, :, None, :, None].float()).permute(0, 3, 1, 2, 4)
    found = (rotated.reshape(64, 16, 64) @ _hadamard()).flatten(1) * row_scale[:, None]
    assert relative_error(found, rows) < 0.105
    assert relative_error(found @ directions.T, rows @ directions.T) < 0.04
