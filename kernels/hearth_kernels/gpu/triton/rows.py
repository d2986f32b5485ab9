"""Kernels that take each row once through memory."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_SWIGLU_BLOCK = 1024
_SUM_BLOCK = 256
MOST_PARTS = 16  # that the usual form of `add_parts` takes


def normalize(
    x: Tensor, addend: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    total = x if addend is None else torch.empty_like(x)
    normed = torch.empty_like(x, dtype=dtype)
    block = triton.next_power_of_2(x.shape[1])
    warps = min(max(block // 512, 1), 16)
    _normalize[(len(x),)](
        x, addend, weight, total, normed, x.shape[1], epsilon, block, num_warps=warps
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


def swiglu(gate_and_up: Tensor) -> Tensor:
    rows, width = len(gate_and_up), gate_and_up.shape[1] // 2
    output = gate_and_up.new_empty(rows, width)
    _swiglu[rows, triton.cdiv(width, _SWIGLU_BLOCK)](gate_and_up, output, width, _SWIGLU_BLOCK)
    return output


@triton.jit
def _swiglu(gate_and_up: tl.tensor, output: tl.tensor, width: int, block: tl.constexpr) -> None:
    row = tl.program_id(0)
    columns = tl.program_id(1) * block + tl.arange(0, block)
    inside = columns < width
    gates = gate_and_up + row * 2 * width + columns
    gate = tl.load(gates, inside, other=0.0).to(tl.float32)
    up = tl.load(gates + width, inside, other=0.0).to(tl.float32)
    tl.store(output + row * width + columns, gate * tl.sigmoid(gate) * up, inside)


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
