"""BERT's layers on the C++ kernels, against PyTorch's own."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

from hearth_kernels import _native
from hearth_kernels.cpu import encoder

WIDTH, HIDDEN = 128, 192


def original(heads):
    torch.manual_seed(0)
    layer = nn.TransformerEncoderLayer(WIDTH, heads, HIDDEN, 0, "gelu", batch_first=True)
    for weights in layer.parameters():
        nn.init.normal_(weights, std=0.12 if weights.dim() == 2 else 0.5)
    return layer.eval()


def packed(layer, heads, kernels=None):
    qkv = nn.Linear(WIDTH, 3 * WIDTH)
    qkv.weight, qkv.bias = layer.self_attn.in_proj_weight, layer.self_attn.in_proj_bias
    parts = layer.self_attn.out_proj, layer.norm1, layer.linear1, layer.linear2, layer.norm2
    return encoder.pack([encoder.BertLayer([qkv], *parts)] * 2, heads, kernels)


def text_of(tokens):
    return np.random.default_rng(tokens).standard_normal((tokens, WIDTH), np.float32)


def read(native, tokens):
    native.run(states := text_of(tokens))
    return states


@pytest.mark.parametrize("kernels", [kernels.name for kernels in _native.supported_kernels()])
@pytest.mark.parametrize("heads", [1, 4])
def test_texts_of_any_length_get_nearly_the_states_of_float32(kernels, heads):
    layer = original(heads)
    native = packed(layer, heads, kernels)
    for tokens in (1, 3, 32, 33, 101):
        with torch.no_grad():
            expected = layer(layer(torch.from_numpy(text_of(tokens)))).numpy()
        assert np.linalg.norm(read(native, tokens) - expected) < 0.025 * np.linalg.norm(expected)


def test_threads_that_share_an_encoder_do_not_disturb_each_other():
    native, lengths = packed(original(4), 4), range(40, 80)
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda tokens: read(native, tokens), lengths))
    assert all(map(np.array_equal, together, (read(native, tokens) for tokens in lengths)))


def test_shapes_that_the_kernels_cannot_take_are_refused():
    assert (encoder.fits(WIDTH, 4, HIDDEN), encoder.fits(WIDTH, 8, HIDDEN)) == (True, False)
    with pytest.raises(ValueError, match="head size"):
        packed(original(8), 8)
    with pytest.raises(ValueError, match="wrong width"):
        packed(original(4), 4).run(np.zeros((3, WIDTH - 1), np.float32))
