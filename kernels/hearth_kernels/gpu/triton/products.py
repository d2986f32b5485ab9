"""Products with quantized matrices, and with one matrix of many for each row.

Weights are widened in registers and multiplied on the tensor cores. They are the left operand, so
that warps divide the weights between them and none is widened twice. With few rows, the inputs are
also split between programs, to keep enough loads in flight to fill the memory bus.
"""

from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.matrices import STEP, Matrix
from hearth_kernels.gpu.triton.rows import MOST_PARTS, add_parts

_STEP = tl.constexpr(STEP)
_HALF = tl.constexpr(STEP // 2)
_FEWEST_STEPS = 4  # of a split


class Assignment(NamedTuple):
    """Which rows of the result each matrix computes."""

    members: Tensor  # [matrices, most rows of one]
    counts: Tensor  # [matrices]
    results: int
    fan: int  # how many consecutive results share a row of the input


def multiply(x: Tensor, matrix: Matrix, processors: int) -> Tensor:
    if matrix.order is not None:
        x = x.index_select(1, matrix.order[0])
    return product(x, matrix, processors)


def product(
    x: Tensor, matrix: Matrix, processors: int, assigned: Assignment | None = None
) -> Tensor:
    """The columns of `x` are already in the matrix's order."""
    results, most = (assigned.results, assigned.members.shape[1]) if assigned else (len(x), len(x))
    busy = min(len(matrix), results)
    usual = triton.cdiv(results, busy)
    tile_rows, tile_outputs, stages, per_processor = (
        (16, 64, 4, 8) if usual <= 16 else (64, 128, 3, 2)
    )
    panels = triton.cdiv(matrix.outputs, tile_outputs)
    wanted = per_processor * processors // (panels * busy * triton.cdiv(usual, tile_rows))
    splits = max(1, min(wanted, MOST_PARTS, matrix.inputs // (STEP * _FEWEST_STEPS)))

    dtype = x.dtype if splits == 1 else torch.float32
    parts = x.new_empty(results, splits, matrix.outputs, dtype=dtype)
    _product[triton.cdiv(most, tile_rows), panels, len(matrix) * splits](
        x,
        matrix.codes,
        matrix.scales,
        matrix.bias,
        parts,
        assigned.members if assigned else None,
        assigned.counts if assigned else None,
        most,
        assigned.fan if assigned else 1,
        splits,
        matrix.outputs,
        matrix.inputs,
        matrix.coding,
        matrix.group,
        tile_rows,
        tile_outputs,
        num_warps=4,
        num_stages=stages,
    )
    return parts.flatten(1) if splits == 1 else add_parts(parts, None, x.dtype)


@triton.jit(do_not_specialize=["most", "fan", "splits"])
def _product(
    x: tl.tensor,
    codes: tl.tensor,
    scales: tl.tensor,
    bias: tl.tensor,
    parts: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    most: int,
    fan: int,
    splits: int,
    outputs: int,
    inputs: int,
    coding: tl.constexpr,
    group: tl.constexpr,
    tile_rows: tl.constexpr,
    tile_outputs: tl.constexpr,
) -> None:
    which = tl.program_id(2) // splits
    split = tl.program_id(2) % splits
    count = most if counts is None else tl.load(counts + which)
    if tl.program_id(0) * tile_rows >= count:
        return
    rows = tl.program_id(0) * tile_rows + tl.arange(0, tile_rows)
    live = rows < count
    if members is not None:
        rows = tl.load(members + which * most + rows, live, other=0)
    sources = x + (rows // fan)[None, :] * inputs
    columns = tl.program_id(1) * tile_outputs + tl.arange(0, tile_outputs)
    inside = columns < outputs

    steps = tl.cdiv(inputs, _STEP)
    each = tl.cdiv(steps, splits)
    before = which.to(tl.int64) * outputs  # the rows of the matrices before this one
    sums = tl.zeros([tile_outputs, tile_rows], tl.float32)
    for step in range(split * each, tl.minimum((split + 1) * each, steps)):
        if coding == "float":
            at = step * _STEP + tl.arange(0, _STEP)
            places = (before + columns)[:, None] * inputs + at[None, :]
            weights = tl.load(codes + places, inside[:, None] & (at < inputs)[None, :], other=0.0)
            sums = _add_product(sums, weights, sources, live, at, inputs)
        else:
            width: tl.constexpr = _HALF if coding == "int4" else _STEP
            panel = codes + ((before * steps + step * outputs + columns) * width)[:, None]
            low = tl.load(panel + tl.arange(0, _HALF)[None, :], inside[:, None], other=0)
            if coding == "int4":
                high = low >> 4
                low &= 15
            else:
                high = tl.load(panel + tl.arange(_HALF, _STEP)[None, :], inside[:, None], other=0)
            for half in tl.static_range(2):
                # Written so that both halves are seen to share a group, when they do.
                first = step * _STEP + (half * _HALF if group % _STEP.value else 0)
                own = before * tl.cdiv(steps * _STEP, group) + first // group * outputs + columns
                words = tl.load(scales + own, inside, other=0)[:, None]
                weights = _widen(high if half else low, words, coding)
                at = step * _STEP + half * _HALF + tl.arange(0, _HALF)
                sums = _add_product(sums, weights, sources, live, at, inputs)

    if bias is not None:
        sums += tl.load(bias + before + columns, inside & (split == 0), other=0.0)[:, None]
    targets = parts + ((rows * splits + split) * outputs)[None, :] + columns[:, None]
    tl.store(targets, sums, inside[:, None] & live[None, :])


@triton.jit
def _widen(codes: tl.tensor, words: tl.tensor, coding: tl.constexpr) -> tl.tensor:
    """By moving bits: converting an integer is slow, and only newer GPUs convert FP8 at all."""
    if coding == "fp8":  # in a float16's place, with an exponent that is 8 too small
        bits = codes.to(tl.uint16)
        bits = ((bits & 0x80) << 8) | ((bits & 0x7F) << 7)
        scale = words.to(tl.float32, bitcast=True) * 256
        weights = bits.to(tl.float16, bitcast=True).to(tl.float32) * scale
    else:  # in the last places of two to the 23rd
        code = (codes.to(tl.int32) | 0x4B000000).to(tl.float32, bitcast=True)
        zero = ((words & 255) | 0x4B000000).to(tl.float32, bitcast=True)
        weights = (code - zero) * (words & -256).to(tl.float32, bitcast=True)
    return weights


@triton.jit
def _add_product(
    sums: tl.tensor,
    weights: tl.tensor,
    sources: tl.tensor,
    live: tl.tensor,
    at: tl.tensor,
    inputs: int,
) -> tl.tensor:
    x = tl.load(sources + at[:, None], live[None, :] & (at < inputs)[:, None], other=0.0)
    return tl.dot(weights.to(x.dtype), x, sums)
