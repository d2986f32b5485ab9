"""Kernels that take each row once through memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.ops import Activation

_BLOCK = 1024
_SUM_BLOCK = 256
MOST_PARTS = 16  # that the usual form of `add_parts` takes


def normalize(
    x: Tensor, addend: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    total = x if addend is None else torch.empty_like(x, dtype=torch.float32)
    normed = torch.empty_like(x, dtype=dtype)
    block = triton.next_power_of_2(len(weight))
    warps = min(max(block // 512, 1), 16)
    _normalize[(x.numel() // len(weight),)](
        x, addend, weight, total, normed, len(weight), epsilon, block, num_warps=warps
    )
    return total, normed


@triton.jit
def _normalize(
    x: tl.tensor,
    addend: tl.tensor,
    weight: tl.tensor,
    total: tl.tensor,
    normed: tl.tensor,
    width: int,
    epsilon: float,
    block: tl.constexpr,
) -> None:
    columns = tl.arange(0, block)
    inside = columns < width
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, inside, other=0.0).to(tl.float32)
    if addend is not None:
        row += tl.load(addend + places, inside, other=0.0).to(tl.float32)
        tl.store(total + places, row, inside)
    row *= tl.rsqrt(tl.sum(row * row) / width + epsilon)
    tl.store(normed + places, row * tl.load(weight + columns, inside, other=0.0), inside)


def gate(gates: Tensor, x: Tensor, activation: Activation, dtype: torch.dtype) -> Tensor:
    """Either may be some columns of wider rows."""
    rows, width = x.shape
    output = x.new_empty(rows, width, dtype=dtype)
    _gate[rows, triton.cdiv(width, _BLOCK)](
        gates,
        x,
        output,
        gates.stride(0),
        x.stride(0),
        width,
        float(activation.slope),
        float(activation.limit),
        activation.kind,
        gates.shape[1] < width,
        _BLOCK,
    )
    return output


@triton.jit
def _gate(
    gates: tl.tensor,
    x: tl.tensor,
    output: tl.tensor,
    gates_stride: int,
    x_stride: int,
    width: int,
    slope: float,
    limit: float,
    kind: tl.constexpr,
    one_gate: tl.constexpr,
    block: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    inside = columns < width
    if one_gate:
        g = tl.load(gates + row * gates_stride).to(tl.float32)
    else:
        g = tl.load(gates + row * gates_stride + columns, inside, other=0.0).to(tl.float32)
    value = tl.load(x + row * x_stride + columns, inside, other=0.0).to(tl.float32)
    if kind == "silu":
        value *= g * sigmoid(g)
    elif kind == "gelu":  # (1 + tanh(z)) / 2 is sigmoid(2z)
        value *= g * sigmoid(1.5957691216 * (g + 0.044715 * g * g * g))
    elif kind == "sigmoid":
        value *= sigmoid(g)
    else:
        g = tl.minimum(g, limit)
        value = g * sigmoid(slope * g) * (tl.minimum(tl.maximum(value, -limit), limit) + 1)
    tl.store(output + row * width + columns, value, inside)


@triton.jit
def sigmoid(x: tl.tensor) -> tl.tensor:
    """In a form that never overflows."""
    small = tl.exp(-tl.abs(x))
    return tl.where(x < 0, small, 1.0) / (1 + small)


def softcap(x: Tensor, cap: float) -> Tensor:
    output = torch.empty_like(x)
    _softcap[len(x), triton.cdiv(x.shape[1], _BLOCK)](x, output, x.shape[1], float(cap), _BLOCK)
    return output


@triton.jit
def _softcap(x: tl.tensor, output: tl.tensor, width: int, cap: float, block: tl.constexpr) -> None:
    columns = tl.program_id(1) * block + tl.arange(0, block)
    places = tl.program_id(0) * width + columns
    row = tl.load(x + places, columns < width, other=0.0).to(tl.float32)
    tl.store(output + places, cap * (2 * sigmoid(2 * row / cap) - 1), columns < width)


def add_parts(parts: Tensor, shares: Tensor | None, dtype: torch.dtype) -> Tensor:
    """[rows, parts, width] to its sums, in a fixed order. A part with no share is not read."""
    rows, count, width = parts.shape
    output = parts.new_empty(rows, width, dtype=dtype)
    most = max(MOST_PARTS, triton.next_power_of_2(count))
    grid = (rows, triton.cdiv(width, _SUM_BLOCK))
    _add_parts[grid](parts, shares, output, count, width, most, _SUM_BLOCK)
    return output


@triton.jit(do_not_specialize=["count"])
def _add_parts(
    parts: tl.tensor,
    shares: tl.tensor,
    output: tl.tensor,
    count: int,
    width: int,
    most: tl.constexpr,
    block: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    inside = columns < width
    which = row * count + tl.arange(0, most)
    present = tl.arange(0, most) < count
    if shares is not None:
        share = tl.load(shares + which, present, other=0.0)
        present = share != 0
    places = which[:, None] * width + columns[None, :]
    values = tl.load(parts + places, present[:, None] & inside[None, :], other=0.0).to(tl.float32)
    if shares is not None:
        values *= share[:, None]
    tl.store(output + row * width + columns, tl.sum(values, 0), inside)
