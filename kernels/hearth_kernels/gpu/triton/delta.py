"""Gated DeltaNet. Spans, sources and saves are read from the batch, so a graph can hold it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.batch import Batch
from hearth_kernels.gpu.triton.rows import sigmoid

_CHANNELS = 512  # of one program of the convolution
_STATE_VALUES = 2048  # that one warp keeps in its registers


def convolve(qkv: Tensor, histories: Tensor, batch: Batch, taps: Tensor) -> tuple[Tensor, Tensor]:
    assert batch.recurrence is not None
    spans, rows = batch.recurrence.spans, batch.recurrence.rows
    # A copy, since one row may save to the block that another has yet to read.
    before = histories[spans[:, 2]].contiguous()
    output = torch.empty(qkv.shape, device=qkv.device)
    _convolve[len(qkv), triton.cdiv(qkv.shape[1], _CHANNELS)](
        qkv,
        before,
        taps,
        output,
        histories,
        spans,
        rows,
        batch.blocks,
        qkv.stride(0),
        histories.stride(0),
        qkv.shape[1],
        len(taps),
        triton.next_power_of_2(len(taps)),
        _CHANNELS,
    )
    return output, histories


@triton.jit
def _convolve(
    qkv: tl.tensor,
    before: tl.tensor,
    weights: tl.tensor,
    output: tl.tensor,
    histories: tl.tensor,
    spans: tl.tensor,
    rows: tl.tensor,
    blocks: tl.tensor,
    row_stride: int,
    block_stride: int,
    channels: int,
    taps: tl.constexpr,
    padded_taps: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    span = tl.load(rows + 3 * row)
    first = tl.load(spans + 3 * span)
    has_past = tl.load(spans + 3 * span + 2) >= 0
    columns = tl.program_id(1) * tile + tl.arange(0, tile)
    channel = columns[None, :]
    tap = tl.arange(0, padded_taps)[:, None]
    live = row < first + tl.load(spans + 3 * span + 1)  # or it is padding, and gives zeros
    inside = (tap < taps) & (channel < channels) & live

    at = row - (taps - 1) + tap
    window = tl.load(qkv + at * row_stride + channel, inside & (at >= first), other=0.0)
    past = before + ((span + 1) * (taps - 1) + at - first) * channels + channel
    window = window.to(tl.float32) + tl.load(past, inside & (at < first) & has_past, other=0.0)
    total = tl.sum(window * tl.load(weights + tap * channels + channel, inside, other=0.0), 0)
    tl.store(output + row * channels + columns, total * sigmoid(total), columns < channels)

    for save in range(tl.load(rows + 3 * row + 1), tl.load(rows + 3 * row + 2)):
        history = histories + tl.load(blocks + save).to(tl.int64) * block_stride
        tl.store(history + (tap - 1) * channels + channel, window, inside & (tap > 0))


def recur(
    qkv: Tensor, gates: Tensor, matrices: Tensor, batch: Batch, rates: Tensor, biases: Tensor
) -> tuple[Tensor, Tensor]:
    """A program takes some columns of one head's matrix through one span, token by token."""
    assert batch.recurrence is not None
    heads, key_size, value_size = matrices.shape[1:]
    padded_keys = triton.next_power_of_2(key_size)
    tile = min(max(_STATE_VALUES // padded_keys, 8), triton.next_power_of_2(value_size))
    output = qkv.new_zeros(len(qkv), heads * value_size)  # nothing writes the padding's rows
    _recur[len(batch.recurrence.spans), heads, triton.cdiv(value_size, tile)](
        qkv,
        gates,
        rates,
        biases,
        output,
        matrices,
        batch.recurrence.spans,
        batch.recurrence.rows,
        batch.blocks,
        gates.stride(0),
        matrices.stride(0),
        key_size**-0.5,
        (qkv.shape[1] - heads * value_size) // (2 * key_size),
        heads,
        key_size,
        value_size,
        padded_keys,
        tile,
        num_warps=1,
    )
    return output, matrices


@triton.jit
def _recur(
    qkv: tl.tensor,
    gates: tl.tensor,
    rates: tl.tensor,
    biases: tl.tensor,
    output: tl.tensor,
    matrices: tl.tensor,
    spans: tl.tensor,
    rows: tl.tensor,
    blocks: tl.tensor,
    gates_stride: int,
    block_stride: int,
    scale: float,
    key_heads: tl.constexpr,
    heads: tl.constexpr,
    key_size: tl.constexpr,
    value_size: tl.constexpr,
    padded_keys: tl.constexpr,
    tile: tl.constexpr,
) -> None:
    span = spans + 3 * tl.program_id(0)
    count = tl.load(span + 1)
    if count == 0:
        return
    first = tl.load(span)
    source = tl.load(span + 2)
    head = tl.program_id(1)
    keys = tl.arange(0, padded_keys)
    values = tl.program_id(2) * tile + tl.arange(0, tile)
    is_key = keys < key_size
    is_value = values < value_size
    inside = is_key[:, None] & is_value[None, :]
    own = matrices + (head * key_size + keys[:, None]) * value_size + values[None, :]
    state = tl.load(own + source.to(tl.int64) * block_stride, inside & (source >= 0), other=0.0)
    rate = tl.load(rates + head)
    bias = tl.load(biases + head)

    key_width: tl.constexpr = key_heads * key_size
    key_places = head // (heads // key_heads) * key_size + keys
    value_places = head * value_size + values
    for row in range(first, first + count):
        token = qkv + row * (2 * key_width + heads * value_size)
        q = tl.load(token + key_places, is_key, other=0.0)
        k = tl.load(token + key_width + key_places, is_key, other=0.0)
        v = tl.load(token + 2 * key_width + value_places, is_value, other=0.0)
        b = tl.load(gates + row * gates_stride + head).to(tl.float32)
        a = tl.load(gates + row * gates_stride + heads + head).to(tl.float32)
        q *= scale * tl.rsqrt(tl.sum(q * q) + 1e-6)
        k *= tl.rsqrt(tl.sum(k * k) + 1e-6)

        state *= tl.exp(-rate * _softplus(a + bias))
        change = sigmoid(b) * (v - tl.sum(state * k[:, None], 0))
        state += k[:, None] * change[None, :]
        mixed = tl.sum(state * q[:, None], 0)
        tl.store(output + row * heads * value_size + value_places, mixed, is_value)
        for save in range(tl.load(rows + 3 * row + 1), tl.load(rows + 3 * row + 2)):
            tl.store(own + tl.load(blocks + save).to(tl.int64) * block_stride, state, inside)


@triton.jit
def _softplus(x: tl.tensor) -> tl.tensor:
    """The heads that remember longest have the smallest, which adding to one would round away."""
    small = tl.exp(-tl.abs(x))
    series = small * (1 - small * (0.5 - small * (1 / 3 - small * 0.25)))
    return tl.maximum(x, 0.0) + tl.where(small < 0.03, series, tl.log(1 + small))
