"""The C++ kernels against the PyTorch reference, on every instruction set of this processor."""

import random

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from hearth_kernels import _native
from hearth_kernels.cpu.quantize import _hadamard
from hearth_kernels.ops import MAX_ROWS, Span
from tests.kernels.networks import relative_error
from tests.support.models import FAMILIES, all_logits, load, random_model

TOKENS = random.Random(0).choices(range(301), k=300)  # more than two chunks of attention
SHAPES = {
    "grouped heads of 12": {},
    "one head of 64 per key": {"head_dim": 64, "num_key_value_heads": 6},
    "seven heads of 80 per key": {
        "model_type": "qwen3",
        "head_dim": 80,
        "num_attention_heads": 7,
        "num_key_value_heads": 1,
        "attention_bias": True,
    },
    "a window of 140": {"model_type": "mistral", "sliding_window": 140},
    "experts and a window of 5": FAMILIES["qwen3 moe"]
    | {"mlp_only_layers": [], "use_sliding_window": True, "sliding_window": 5},
}
TOLERANCE = {"none": 1e-5, "int8": 0.05, "int4": 0.5}

every_instruction_set = pytest.mark.parametrize(
    "kernels", [kernels.name for kernels in _native.supported_kernels()]
)
every_format = pytest.mark.parametrize("quantization", TOLERANCE)


@pytest.fixture(scope="module", params=SHAPES)
def folder(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    random_model(folder, **SHAPES[request.param])
    return folder


@every_instruction_set
@every_format
def test_logits_match_the_reference(folder, kernels, quantization):
    expected = all_logits(load(folder, folder, kernels="reference"), TOKENS)
    found = all_logits(load(folder, folder, quantization, kernels), TOKENS)
    assert relative_error(found, expected) < TOLERANCE[quantization]


@every_instruction_set
@every_format
def test_logits_do_not_depend_on_chunks_neighbours_blocks_or_threads(folder, kernels, quantization):
    alone = all_logits(load(folder, folder, quantization, kernels, threads=1), TOKENS)

    chance = random.Random(1)
    runner = load(folder, folder, quantization, kernels, threads=3)
    blocks = chance.sample(range(20, 64), 19)
    position = 0
    while position < len(TOKENS):
        chunk = TOKENS[position : position + chance.choice([1, 1, 2, 3, 5, 9, 17, 40])]
        neighbour = Span(chance.choices(range(301), k=chance.randint(1, 30)), 0, [[0, 1]], 1)
        logits = runner.run([neighbour, Span(chunk, position, [blocks], len(chunk))])
        np.testing.assert_array_equal(logits[1:], alone[position : position + len(chunk)])
        position += len(chunk)


@pytest.mark.parametrize("kernels", [None, "reference"])
def test_a_sequence_can_use_blocks_that_the_same_batch_fills(folder, kernels):
    runner = load(folder, folder, kernels=kernels)
    expected = all_logits(runner, TOKENS[:40])[-1]
    logits = runner.run(
        [Span(TOKENS[32:40], 32, [[8, 9, 5]], 1), Span(TOKENS[:32], 0, [[8, 9]], 0)]
    )
    np.testing.assert_allclose(logits, [expected], atol=1e-4)


@pytest.mark.parametrize("kernels", [None, "reference"])
def test_a_block_can_be_copied_out_and_back_in_elsewhere(folder, kernels):
    runner = load(folder, folder, kernels=kernels)
    expected = all_logits(runner, TOKENS[:17])[-1]
    runner.write_block(0, 7, memoryview(bytes(runner.read_block(0, 0))))
    logits = runner.run([Span(TOKENS[16:17], 16, [[7, 8]], 1)])
    np.testing.assert_allclose(logits, [expected], atol=1e-4)


@every_instruction_set
@pytest.mark.parametrize("layout", [_native.Format.INT8, _native.Format.INT4])
@pytest.mark.parametrize("weight_sign", [1, -1])
def test_the_largest_integers_do_not_saturate(kernels, layout, weight_sign):
    if layout == _native.Format.INT8:
        weights, level = np.full(2 * 2048, 128 + 127 * weight_sign, np.uint8), 127
    else:
        codes = np.full(1024, 0xFF if weight_sign > 0 else 0, np.uint8)
        weights, level = np.tile([*np.ones(32, np.float16).view(np.uint8), *codes], 2), 63
    source, output = np.zeros((2, 64), np.float32), np.zeros((2, 64), np.float32)
    source[:, 0] = [1e4, -1e4]  # the rotation makes all 64 activations as large as can be
    ones = np.ones(64, np.float32)
    program = _native.Program(_native.find_kernels(kernels), _native.Pool(1), 2)
    program.add_linear(layout, weights, ones, ones, None, 0, 0, None, False, source, None, output)

    program.run([(0, 2, 0, [], None, None, [], False)])

    expected = (torch.from_numpy(source) @ _hadamard()).sum(1, keepdim=True) * level * weight_sign
    np.testing.assert_allclose(output, expected.expand(2, 64), rtol=1e-6)


@every_instruction_set
def test_outliers_and_dead_weights_leave_the_logits_close(tmp_path, kernels):
    random_model(tmp_path)
    tensors = load_file(tmp_path / "model.safetensors")
    tensors["model.layers.0.post_attention_layernorm.weight"][3] *= 3000
    tensors["model.layers.0.mlp.gate_proj.weight"][:, 3] /= 3000
    tensors["model.layers.0.mlp.up_proj.weight"][:, 3] /= 3000
    tensors["model.layers.0.mlp.down_proj.weight"][:40] = 0
    tensors["model.layers.1.self_attn.o_proj.weight"][:] = 0
    tensors["model.embed_tokens.weight"][TOKENS[5]] = 0
    save_file(tensors, tmp_path / "model.safetensors")

    expected = all_logits(load(tmp_path, tmp_path, kernels="reference"), TOKENS)
    assert (
        relative_error(all_logits(load(tmp_path, tmp_path, "int8", kernels), TOKENS), expected)
        < 0.1
    )


@pytest.mark.parametrize(
    ("span", "cause"),
    [
        (Span([1], 0, [[64]], 1), "outside the cache"),
        (Span([1], 0, [[-1]], 1), "outside the cache"),
        (Span([1], 16, [[0]], 1), "past its blocks"),
        (Span([1], -1, [[0]], 1), "out of range"),
        (Span([1], 0, [[0]], 2), "out of range"),
        (Span([1], 0, [], 1), "blocks for each cache"),
        (Span([301], 0, [[0]], 1), "only 301 rows"),
        (Span([1] * (MAX_ROWS + 1), 0, [range(40)], 1), "more rows"),
        (Span([1], 0, [[0]], 1, together=[(0, 2)]), "outside its span"),
        (Span([1, 2], 0, [[0]], 1, places=np.zeros((1, 3), np.int32)), "a place for each"),
    ],
)
@pytest.mark.parametrize("folder", list(SHAPES)[:1], indirect=True)
def test_a_batch_that_would_reach_outside_its_memory_is_refused(folder, span, cause):
    with pytest.raises((ValueError, IndexError), match=cause):
        load(folder, folder).run([span])
