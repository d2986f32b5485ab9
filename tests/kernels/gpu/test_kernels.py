"""Each Triton kernel against the reference, in the interpreter, at awkward shapes.

The interpreter's bfloat16 arithmetic is wrong, so that type is only compiled.
"""

import random
from dataclasses import replace

import numpy as np
import pytest
import torch

from hearth_kernels import reference
from hearth_kernels.gpu import plain, triton
from hearth_kernels.gpu.batch import Inputs
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.forward import GpuOps, Rows
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.loading import GpuWeights
from hearth_kernels.gpu.matrices import code_bits, load_matrices, middle_code
from hearth_kernels.gpu.sampling import GpuLogits
from hearth_kernels.ops import (
    RELEASED,
    Activation,
    Attention,
    DeltaRule,
    Draw,
    Filters,
    Geometry,
    KvCache,
    Linear,
    Norm,
    Rope,
    Span,
    StateCache,
    StateUse,
)
from hearth_kernels.weights import Quantized, Weight

both_types = pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
ACTIVATIONS = [*map(Activation, ("silu", "gelu", "sigmoid")), Activation("clamped", 1.7, 3)]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_close(found, expected, dtype):
    tolerance = 2e-5 if dtype == torch.float32 else 4e-3
    atol = tolerance * float(expected.abs().max())
    torch.testing.assert_close(found.float(), expected.float(), rtol=0, atol=atol)


def held(value):
    shape = value.codes.shape if isinstance(value, Quantized) else value.shape
    return Weight(f"held {id(value)}", tuple(shape), lambda *_: value)


def random_linear(coding, outputs, inputs, group=32, *, shuffled=False):
    bias = held(torch.randn(outputs).half().float())
    if coding == "float":
        return Linear(held(torch.randn(outputs, inputs) / 10), bias)
    groups = np.arange(inputs) // group
    levels, grouped = 1 << code_bits(coding), (outputs, groups.max() + 1)
    codes, zeros = torch.randint(levels, (outputs, inputs)), torch.randint(levels, grouped)
    if coding.startswith("fp"):
        codes[codes & 0x7F == 0x7F], zeros[:] = 1, 0
    scales = (torch.rand(grouped) / levels / 3).half().float()
    if shuffled:
        groups = groups[torch.randperm(inputs)]
    return Linear(held(Quantized(coding, codes.byte(), scales, zeros.byte(), groups)), bias)


def product(x, linear):
    return x.float() @ linear.weight.read().T + linear.bias.read()


@both_types
@pytest.mark.parametrize("added", [False, True])
def test_rms_norm_with_a_residual(dtype, added):
    x, weight = torch.randn(3, 77) * 1e5, torch.randn(77)  # beyond float16
    addend = (torch.randn(3, 77) * 1e4).to(dtype) if added else None
    total, normed = triton.normalize(x, addend, weight, 1e-5, dtype)
    assert torch.equal(total, x + addend if added else x)
    assert_close(normed, reference.rms_norm(total, weight, 1e-5), dtype)


def test_rms_norm_in_runs():
    x, addend, weight = torch.randn(2, 60).half(), torch.randn(2, 60).half(), torch.randn(20)
    total, normed = triton.normalize(x, addend, weight, 1e-5, torch.float32)
    assert torch.equal(total, x.float() + addend)
    assert_close(normed, reference.rms_norm(total, weight, 1e-5), torch.float32)


@both_types
@pytest.mark.parametrize("activation", ACTIVATIONS, ids=lambda each: each.kind)
def test_gates_as_wide_as_the_row_and_of_one_column(dtype, activation):
    gates, x = (torch.randn(2, 2 * 1031) * 5).to(dtype).chunk(2, dim=1)
    gates[:, -2:] = torch.tensor([-200, 20])
    for some in (gates, gates[:, :1]):
        expected = reference.gate(some.float(), x.float(), activation)
        assert_close(triton.gate(some, x, activation, dtype), expected, dtype)


@both_types
def test_softcap(dtype):
    x = (torch.randn(2, 1031) * torch.tensor([[3], [3000]])).to(dtype)
    assert_close(triton.softcap(x, 30), 30 * (x.float() / 30).tanh(), dtype)


def assert_as_the_reference(tmp_path, geometry, spans, pool, operation, inputs, how, **facts):
    """The result and the pool, of both versions. What is NaN in the pool must not be read."""
    gpu, dtype, kept = Gpu(), inputs[0].dtype, pool.float().clone()
    vars(gpu).update(facts, dtype=dtype)
    truth = reference.ReferenceOps(geometry, spans, [kept], Weight.read)
    expected = getattr(truth, operation)(*(each.float() for each in inputs), how)
    weights = GpuWeights(geometry, gpu, "none")
    getattr(weights, operation)(*(each.shape[1] for each in inputs), how)
    batch = Inputs(geometry, (), weights.attentions, gpu).write(spans, [len(pool)])
    for use_triton in (True, False):
        kernels, changed = Kernels(gpu, tmp_path, use_triton=use_triton), pool.clone()
        ops = GpuOps(geometry, batch, [changed], weights, kernels, gpu)
        assert_close(getattr(ops, operation)(*map(Rows, inputs), how).settled(), expected, dtype)
        assert_close(changed.nan_to_num(9), kept.nan_to_num(9), dtype)


@pytest.mark.parametrize(
    ("dtype", "heads", "kv_heads", "size", "window", "processors", "extras"),
    [
        (torch.float32, 6, 2, 12, None, 1, "sinks growth"),
        (torch.float16, 7, 1, 80, 37, 8, "norms partial"),
        (torch.float32, 2, 2, 64, 200, 8, "norms sinks ahead axes"),
        (torch.float16, 4, 1, 128, None, 8, "unturned"),
        (torch.float32, 18, 1, 136, 1, 1, ""),
        (torch.float32, 9, 1, 512, 5, 1, "norms ahead partial"),
        (torch.float32, 2, 1, 16, 20, 1, "borrowed ahead"),
    ],
)
def test_attention_over_prefill_decoding_and_drafts(
    tmp_path, monkeypatch, dtype, heads, kv_heads, size, window, processors, extras
):
    monkeypatch.setattr(plain, "_SLICE_SCORES", 2000)
    geometry = Geometry((KvCache(2, kv_heads, size, window),), 1)
    free, borrows = random.Random(0).sample(range(60), 60), "borrowed" in extras
    pool = torch.full((60, 2, 2, 16, kv_heads, size), torch.nan, dtype=dtype)
    spans = []
    for position, length in [(0, 1), (397, 1), (125, 5), (0, 17), (119, 19)]:
        blocks = [free.pop() for _ in range((position + length + 15) // 16)]
        horizon = max(0, position + 1 - window) if window else 0
        for at in range(horizon, position + length * borrows):
            pool[blocks[at // 16], 1, :, at % 16] = torch.randn(2, kv_heads, size).to(dtype)
        blocks[: horizon // 16] = [RELEASED] * (horizon // 16)
        spans.append(Span([0] * length, position, [blocks], 1))
    places = torch.randint(99, (19, 3), dtype=torch.int32).numpy()
    spans[-1] = spans[-1]._replace(places=places, together=[(1, 4), (5, 18)])

    pairs = range(size // 8 if "partial" in extras else size // 2)
    axes = tuple(pair % 3 for pair in pairs if "axes" in extras)
    attention = Attention(
        0,
        1,
        heads,
        1.3 / size**0.5,
        None if "unturned" in extras else Rope(tuple(0.8**pair for pair in pairs), 1.1, axes),
        *(Norm(held(torch.randn(size)), each) for each in (1e-6, 0.1, 0.5) if "norms" in extras),
        sinks=held(torch.randn(heads) * 3) if "sinks" in extras else None,
        borrows_kv=borrows,
        sees_ahead="ahead" in extras,
        growth=(0.3, 60) if "growth" in extras else None,
    )
    qkv = torch.randn(43, (heads + 2 * kv_heads * (not borrows)) * size + 3).to(dtype)[:, 3:]
    assert_as_the_reference(
        tmp_path, geometry, spans, pool, "attention", [qkv], attention, processors=processors
    )


@pytest.mark.parametrize(
    ("dtype", "shape"),
    [
        (torch.float32, StateCache(2, 2, 4, 12, 10, 4)),
        (torch.float16, StateCache(2, 1, 1, 250, 20, 3)),  # in several tiles
    ],
)
def test_the_delta_rule_starts_from_its_source_and_saves_where_it_is_told(
    tmp_path, monkeypatch, dtype, shape
):
    monkeypatch.setattr(plain, "_CHUNK_TOKENS", 4)
    uses = [
        (7, StateUse(None, [(1, 2), (7, 3), (7, 4)])),  # a new sequence, and a snapshot
        (1, StateUse(0, [(1, 0)])),  # decoding, in place
        (3, StateUse(5, [(1, 5), (2, 6), (3, 7)])),  # drafts, with a state for each
        (2, StateUse(1, [(1, 8), (2, 8)])),
        (2, StateUse(1, [])),
    ]
    spans = [Span([0] * length, 0, [], 1, state=use) for length, use in uses]
    pool = torch.full((10, 2, shape.values_per_block // 2), torch.nan)
    pool[[0, 1, 5], 1] = torch.randn(3, pool.shape[2])
    rates, biases = torch.rand(shape.value_heads), torch.randn(shape.value_heads)
    rule = DeltaRule(1, held(torch.randn(shape.channels, shape.taps)), held(rates), held(biases))
    both = (torch.randn(15, shape.channels + 2 * shape.value_heads) * 3).to(dtype)
    inputs = both.tensor_split([shape.channels], dim=1)
    geometry = Geometry((), 1, shape)
    assert_as_the_reference(tmp_path, geometry, spans, pool, "delta_rule", inputs, rule)


@pytest.mark.parametrize("coding", ["int4", "int8", "fp8"])
@pytest.mark.parametrize(
    ("dtype", "rows", "outputs", "inputs", "group", "shuffled"),
    [
        (torch.float32, 1, 70, 600, 128, False),  # which is split along the inputs
        (torch.float16, 67, 130, 96, 32, True),
        (torch.float32, 17, 9, 75, 1000, False),
    ],
)
def test_quantized_products(coding, dtype, rows, outputs, inputs, group, shuffled):
    linear = random_linear(coding, outputs, inputs, group, shuffled=shuffled)
    matrix = load_matrices([linear], "none", reference.CPU, dtype)
    x = torch.randn(rows, inputs).to(dtype)
    assert matrix.coding == coding
    for version in (triton, plain):
        assert_close(version.multiply(x, matrix, 4), product(x, linear), dtype)


def block_format(coding, group, scales, *, has_offsets=False):
    """As GGUF and MXFP4 have them, with 70 outputs. `scales` makes those from a shape."""
    grouped = (70, 320 // group)
    codes = torch.randint(1 << code_bits(coding), (70, 320), dtype=torch.uint8)
    zeros = torch.full(grouped, middle_code(coding), dtype=torch.uint8)
    offsets = torch.randint(-99, 99, grouped) / 256 if has_offsets else None
    return Quantized(coding, codes, scales(grouped), zeros, np.arange(320) // group, offsets)


def signed(shape):
    return torch.randint(-30, 30, shape) / 256


def powers(shape):
    scales = 2.0 ** torch.randint(-9, 0, shape)
    scales[0, 0] = 2.0**-127  # as in a block of zeros
    return scales


@pytest.mark.parametrize(
    ("coding", "group", "scales", "has_offsets", "bits"),
    [
        ("fp4", 32, powers, False, 4.3),  # and 4.25 if the last word were full
        ("fp4", 16, lambda shape: torch.rand(shape) * 1e5, False, 6),
        ("int4", 32, signed, False, 4.5),
        ("int4", 32, signed, True, 5),
        ("int5", 32, signed, True, 6),
        ("int5", 16, signed, False, 6),
        ("int6", 16, signed, False, 7),
        ("int6", 16, signed, True, 8),
        ("int8", 32, signed, False, 8.5),
    ],
)
def test_block_formats_stay_in_their_codes(coding, group, scales, has_offsets, bits):
    stored = block_format(coding, group, scales, has_offsets=has_offsets)
    matrix = load_matrices([Linear(held(stored))], "none", reference.CPU, torch.float32)
    x = torch.randn(3, 320)
    assert matrix.nbytes * 8 / stored.codes.numel() == pytest.approx(bits)
    for version in (triton, plain):
        assert_close(version.multiply(x, matrix, 4), x @ stored.floats().T, torch.float32)


def test_scales_with_offsets_are_rounded_to_float16_only_if_they_fit(caplog):
    for size, coding, error in [(1, "int4", 1e-3), (1e5, "int8", 0.01)]:
        stored = block_format("int4", 32, lambda shape: 1 + torch.rand(shape), has_offsets=True)
        stored = replace(stored, scales=stored.scales * size)
        matrix = load_matrices([Linear(held(stored))], "none", reference.CPU, torch.float32)
        if coding == "int8":
            assert "do not fit float16" in caplog.text
        assert matrix.coding == coding
        assert (
            matrix.floats(0, slice(70)) - stored.floats()
        ).norm() < error * stored.floats().norm()


def test_an_exact_matrix_is_never_in_codes():
    for linear in (random_linear("float", 4, 64), random_linear("int4", 4, 64)):
        matrix = load_matrices([replace(linear, exact=True)], "int4", reference.CPU, torch.float32)
        assert torch.equal(matrix.codes[0], linear.weight.read())


@pytest.mark.parametrize(
    ("quantization", "error", "bits"), [("int8", 0.008, 8.25), ("int4", 0.11, 4.5)]
)
def test_weights_that_are_rounded_here_stay_close_and_small(quantization, error, bits):
    weights = torch.randn(40, 256) / 50
    weights[0], weights[1] = 0, weights[1].abs()
    matrix = load_matrices([Linear(held(weights))], quantization, reference.CPU, torch.float16)
    assert (matrix.floats(0, slice(None)) - weights).norm() < error * weights.norm()
    assert matrix.nbytes * 8 == bits * weights.numel()


def test_groups_that_the_kernel_cannot_take_are_rounded_again_with_a_warning(caplog):
    linear = random_linear("int4", 8, 100, group=20)
    matrix = load_matrices([linear], "none", reference.CPU, torch.float32)
    torch.testing.assert_close(matrix.floats(0, slice(8)), linear.weight.read(), atol=2e-3, rtol=0)
    assert "rounded again" in caplog.text


@pytest.mark.parametrize("normalize", [False, True])
def test_routing_breaks_ties_as_the_reference_does(normalize):
    scores = torch.randint(4, (6, 11)).half()
    scales = torch.rand(11) if normalize else None
    found, expected = (each.route(scores, scales, 3, normalize, 2, 7) for each in (triton, plain))
    torch.testing.assert_close(found, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of rows that nothing writes or reads
@pytest.mark.parametrize(
    ("coding", "dtype", "rows", "width"),
    [
        ("float", torch.float16, 70, 40),
        ("int4", torch.float32, 19, 96),
        ("int8", torch.float16, 3, 64),
        ("fp8", torch.float32, 1, 520),
        ("fp4", torch.float32, 2, 96),
    ],
)
def test_grouped_products_of_experts(coding, dtype, rows, width):
    ups = [random_linear(coding, 64, width, shuffled=coding == "int4") for _ in range(3)]
    downs = [random_linear(coding, width, 32) for _ in range(3)]
    x, scores = torch.randn(rows, width).to(dtype), torch.randn(rows, 4)
    scores[:, 1] += 9  # everyone's first choice; and the one before it is held elsewhere
    chosen, shares = plain.route(scores, None, 2, True, 1, 3)
    shares = (chosen >= 0) * torch.rand(rows, 2)
    matrices = [load_matrices(each, "none", reference.CPU, dtype) for each in (ups, downs)]

    activation = ACTIVATIONS[rows % 4]

    def hidden(expert):
        return reference.gate(*product(x, ups[expert]).chunk(2, dim=1), activation)

    expected = sum(
        (shares * (chosen == expert)).sum(1, keepdim=True) * product(hidden(expert), downs[expert])
        for expert in range(3)
    )
    for version in (triton, plain):
        found = version.mix_experts(x, chosen, shares, *matrices, activation, 4)
        assert_close(found, expected, dtype)


@pytest.mark.parametrize("use_triton", [True, False])
def test_sampling_draws_the_references_tokens(tmp_path, use_triton):
    logits = (torch.randn(70, 2100) * 2).half().float()  # with ties
    logits[:, ::7] = -torch.inf
    filters = [
        Filters(),
        Filters(0),
        Filters(0.01),
        Filters(2, top_k=3),
        Filters(1.3, top_p=0.2),
        Filters(1, min_p=0.3),
        Filters(0.8, 50, 0.7, 0.02),
    ]
    chance, gpu = random.Random(0), Gpu()
    draws = [Draw(69 - i, filters[i % 7], chance.getrandbits(64)) for i in range(70)]
    drawn = GpuLogits(logits, Kernels(gpu, tmp_path, use_triton=use_triton), gpu).draw(draws)
    expected = [reference.sample(logits[draw.row], draw.filters, draw.key) for draw in draws]
    assert [each.token for each in drawn] == expected
