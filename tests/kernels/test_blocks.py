"""Products with weights that came quantized, against the `gguf` library's reading of them."""

from dataclasses import replace

import gguf
import numpy as np
import pytest
import torch

from hearth_kernels import _native
from hearth_kernels.cpu.blocks import join_blocks, pack_blocks
from hearth_kernels.weights import Quantized, join
from inference.gguf.config import HELD_BITS
from inference.gguf.encodings import decode
from inference.models.quantized import from_mxfp4
from tests.support.gguf_files import in_blocks

ROWS, WIDTH = 64, 512
POOL = _native.Pool(1)


def matrix(encoding, rows=ROWS):
    """As we read it, and as the library does."""
    data = in_blocks(np.random.default_rng(1).normal(0, 0.1, (rows, WIDTH)).astype("f4"), encoding)
    if encoding == "Q8_0":
        data[:, 2] = 128  # which llama.cpp never writes, and AVX2 cannot negate
    return decode(data, encoding), gguf.dequantize(data, gguf.GGMLQuantizationType[encoding])


def whole_numbers(tokens, width=WIDTH):
    """Inputs that eight bits hold exactly, with another scale in each block."""
    generator = np.random.default_rng(2)
    blocks = generator.integers(-127, 128, (tokens, width // 32, 32))
    blocks[..., 5] = -127
    return (blocks * 2.0 ** generator.integers(-3, 3, (tokens, width // 32, 1))).reshape(tokens, -1)


def product(packed, x, outputs, kernels=None):
    source, output = x.astype("f4"), np.empty((len(x), outputs), "f4")
    ones = [np.ones(size, "f4") for size in (x.shape[1], outputs)]
    program = _native.Program(kernels or _native.supported_kernels()[0], POOL, len(x))
    layout = _native.Format.BLOCKS
    program.add_linear(layout, packed, *ones, None, 0, 0.0, None, False, source, None, output)
    program.run([(0, len(x), 0, [], None, None, [], False)])
    return output


def assert_exact(found, expected):
    assert np.abs(found - expected).max() < 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize("encoding", HELD_BITS)
def test_each_type_is_multiplied_exactly_at_its_own_size_in_any_batch(encoding):
    ours, theirs = matrix(encoding)
    assert np.array_equal(ours.floats().numpy(), theirs)
    packed, x = pack_blocks(ours)[0].numpy(), whole_numbers(23)
    assert (len(packed) - 3 * 32) * 8 / theirs.size == HELD_BITS[encoding]
    for kernels in _native.supported_kernels():
        together = product(packed, x, ROWS, kernels)
        assert_exact(together, x @ theirs.T)
        for count in (1, 2, 5, 8):
            assert np.array_equal(product(packed, x[-count:], ROWS, kernels), together[-count:])


@pytest.mark.parametrize(("coding", "code"), [("int4", 15), ("int6", 63), ("int8", 0)])
def test_the_largest_codes_and_inputs_overflow_nothing(coding, code):
    ours = replace(matrix("Q4_0")[0], coding=coding)
    ours.codes.fill_(code)
    x = np.array([[127.0], [-127.0]]).repeat(WIDTH, 1)
    for kernels in _native.supported_kernels():
        found = product(pack_blocks(ours)[0].numpy(), x, ROWS, kernels)
        assert_exact(found, x @ ours.floats().numpy().T)


@pytest.mark.parametrize("types", [("Q4_K", "Q6_K"), ("Q5_0", "Q8_0"), ("Q2_K", "IQ4_NL")])
def test_types_that_share_a_panel_stay_exact(types):
    (first, above), (second, below) = matrix(types[0], 16), matrix(types[1], 48)
    both, x = join([first, second]), whole_numbers(3)
    assert isinstance(both, Quantized)
    for kernels in _native.supported_kernels():
        found = product(pack_blocks(both)[0].numpy(), x, ROWS, kernels)
        assert_exact(found, x @ np.concatenate([above, below]).T)


def test_slices_of_different_types_make_one_matrix():
    ours, theirs = zip(*map(matrix, ("Q4_K", "MXFP4", "Q6_K")), strict=True)
    slices = join_blocks(pack_blocks(each)[0].numpy() for each in ours)
    packed, x = np.concatenate([each.ravel() for each in slices]), whole_numbers(2)
    assert_exact(product(packed, x, 3 * ROWS), x @ np.concatenate(theirs).T)


def test_columns_that_cut_through_a_super_block_stay_exact():
    ours, theirs = matrix("Q4_K")
    x = whole_numbers(2, 256)
    for start, stop in ((128, 384), (32, 256)):
        x[:, stop - start :] = 0
        packed = pack_blocks(ours.part(range(ROWS), range(start, stop)))[0].numpy()
        assert_exact(product(packed, x, ROWS), x[:, : stop - start] @ theirs[:, start:stop].T)


def test_floats_among_blocks_are_held_at_eight_bits():
    rows, x = torch.randn(ROWS, WIDTH), whole_numbers(2)
    expected = x @ rows.numpy().T
    found = product(pack_blocks(rows)[0].numpy(), x, ROWS)
    assert np.linalg.norm(found - expected) < 0.01 * np.linalg.norm(expected)


@pytest.mark.parametrize("place", [-32, -64, -56, -55, -54, -53])
def test_a_list_of_panels_that_does_not_describe_the_weights_is_refused(place):
    packed = pack_blocks(matrix("Q4_0")[0])[0].numpy()
    packed[place] ^= 8
    with pytest.raises(ValueError, match="do not match"):
        product(packed, whole_numbers(1), ROWS)


def test_mxfp4_from_safetensors_is_kept_at_four_and_a_quarter_bits():
    blocks = torch.randint(0, 256, (ROWS, WIDTH // 32, 16), dtype=torch.uint8)
    exponents = torch.randint(118, 126, blocks.shape[:2], dtype=torch.uint8)
    exponents[:, 3] = 0  # as a block of zeros has
    stored, x = from_mxfp4(blocks, exponents), whole_numbers(2)
    packed = pack_blocks(stored)[0].numpy()
    assert (len(packed) - 3 * 32) * 8 / (ROWS * WIDTH) == 4.25
    assert_exact(product(packed, x, ROWS), x @ stored.floats().numpy().T)
