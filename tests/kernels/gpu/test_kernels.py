"""Each Triton kernel against the reference, in the interpreter, at awkward shapes.

The interpreter's bfloat16 arithmetic is wrong, so that type is only compiled.
"""

import random

import numpy as np
import pytest
import torch

from hearth_kernels import reference
from hearth_kernels.gpu import plain, triton
from hearth_kernels.gpu.batch import Inputs
from hearth_kernels.gpu.device import Gpu
from hearth_kernels.gpu.kernels import Kernels
from hearth_kernels.gpu.matrices import load_matrices
from hearth_kernels.gpu.sampling import GpuLogits
from hearth_kernels.ops import Draw, Filters, Geometry, Linear, Span
from hearth_kernels.weights import Quantized, Weight

both_types = pytest.mark.parametrize("dtype", [torch.float32, torch.float16])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_close(found, expected, dtype):
    tolerance = 2e-5 if dtype == torch.float32 else 4e-3
    atol = tolerance * float(expected.abs().max())
    torch.testing.assert_close(found.float(), expected.float(), rtol=0, atol=atol)


def held(value):
    shape = value.codes.shape if isinstance(value, Quantized) else value.shape
    return Weight("held", tuple(shape), lambda *_: value)


def random_linear(coding, outputs, inputs, group=32, *, shuffled=False):
    bias = held(torch.randn(outputs).half().float())
    if coding == "float":
        return Linear(held(torch.randn(outputs, inputs) / 10), bias)
    groups = np.arange(inputs) // group
    levels, grouped = 16 if coding == "int4" else 256, (outputs, groups.max() + 1)
    codes, zeros = torch.randint(levels, (outputs, inputs)), torch.randint(levels, grouped)
    if coding == "fp8":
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


@both_types
def test_swiglu(dtype):
    x = (torch.randn(2, 2 * 1031) * 5).to(dtype)
    assert_close(triton.swiglu(x), reference.swiglu(x.float()), dtype)


@pytest.mark.parametrize(
    ("dtype", "heads", "kv_heads", "size", "window", "processors"),
    [
        (torch.float32, 6, 2, 12, None, 1),
        (torch.float16, 7, 1, 80, 37, 8),
        (torch.float32, 2, 2, 64, 200, 8),
        (torch.float16, 4, 1, 128, None, 8),
        (torch.float32, 18, 1, 136, 1, 1),
    ],
)
def test_attention_over_prefill_decoding_and_drafts(
    dtype, heads, kv_heads, size, window, processors
):
    shape = Geometry(1, heads, kv_heads, 1, tuple(0.8**pair for pair in range(size // 2)))
    gpu, free = Gpu(), random.Random(0).sample(range(60), 60)
    gpu.processors = processors
    pages = torch.full((60, 2, 2, 16, kv_heads, size), torch.nan, dtype=dtype)[:, 1]
    spans = []
    for position, length in [(0, 1), (397, 1), (125, 5), (0, 17), (119, 19)]:
        blocks = [free.pop() for _ in range((position + length + 15) // 16)]
        for at in range(position):
            pages[blocks[at // 16], :, at % 16] = torch.randn(2, kv_heads, size).to(dtype)
        spans.append(Span([0] * length, position, blocks, 1))
    batch = Inputs(shape, None, gpu).write(spans, 60)
    qkv = torch.randn(43, (heads + 2 * kv_heads) * size).to(dtype)
    norms = [torch.randn(size) if heads % 3 else None for _ in "qk"]

    queries, stored = plain.rotate_and_store(qkv, pages.clone(), batch, *norms, 1e-6)
    found, _ = triton.rotate_and_store(qkv, pages, batch, *norms, 1e-6)

    assert_close(found, queries, dtype)
    assert_close(pages.nan_to_num(9), stored.nan_to_num(9), dtype)
    expected = plain.attend(queries.float(), pages.float(), batch, window, 1.3)
    assert_close(triton.attend(queries, pages, batch, window, 1.3), expected, dtype)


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
    found, expected = (each.route(scores, 3, normalize, 2, 7) for each in (triton, plain))
    torch.testing.assert_close(found, expected)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of rows that nothing writes or reads
@pytest.mark.parametrize(
    ("coding", "dtype", "rows", "width"),
    [
        ("float", torch.float16, 70, 40),
        ("int4", torch.float32, 19, 96),
        ("int8", torch.float16, 3, 64),
        ("fp8", torch.float32, 1, 520),
    ],
)
def test_grouped_products_of_experts(coding, dtype, rows, width):
    ups = [random_linear(coding, 64, width, shuffled=coding == "int4") for _ in range(3)]
    downs = [random_linear(coding, width, 32) for _ in range(3)]
    x, scores = torch.randn(rows, width).to(dtype), torch.randn(rows, 4)
    scores[:, 1] += 9  # everyone's first choice; and the one before it is held elsewhere
    chosen, shares = plain.route(scores, 2, True, 1, 3)
    shares = (chosen >= 0) * torch.rand(rows, 2)
    matrices = [load_matrices(each, "none", reference.CPU, dtype) for each in (ups, downs)]

    expected = sum(
        (shares * (chosen == expert)).sum(1, keepdim=True)
        * product(reference.swiglu(product(x, ups[expert])), downs[expert])
        for expert in range(3)
    )
    for version in (triton, plain):
        assert_close(version.mix_experts(x, chosen, shares, *matrices, 4), expected, dtype)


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
