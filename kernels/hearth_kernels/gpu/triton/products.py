"""Products with quantized matrices, and with one matrix of many for each row.

Weights are widened in registers and multiplied on the tensor cores. They are the left operand, so
that warps divide the weights between them and none is widened twice. With few rows, the inputs are
also split between programs, to keep enough loads in flight to fill the memory bus.
"""

import math
from typing import NamedTuple

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.matrices import GROUPS_PER_WORD, STEP, Matrix, code_bits, middle_code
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

    fields = GROUPS_PER_WORD.get(matrix.scaling, 1)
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
        matrix.scaling,
        16 if matrix.coding == "float" else code_bits(matrix.coding),
        middle_code(matrix.coding),
        matrix.group,
        fields,
        math.gcd(matrix.group, STEP // 2),
        math.gcd(matrix.group * fields, STEP),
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
    scaling: tl.constexpr,
    bits: tl.constexpr,
    middle: tl.constexpr,
    group: tl.constexpr,
    fields: tl.constexpr,  # groups in a word of scales
    piece: tl.constexpr,  # inputs in one product, which lie within a group
    run: tl.constexpr,  # inputs of a step that lie within a word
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
            panel = codes + ((before * steps + step * outputs + columns) * (8 * bits))[:, None]
            own = scales + before * tl.cdiv(steps * _STEP, group * fields) + columns
            # Written so that pieces are seen to load the same bytes and words, when they do.
            for start in tl.static_range(0, _STEP, piece):
                word = (step * _STEP + start // run * run) // (group * fields)
                words = tl.load(own + word * outputs, inside, other=0)[:, None]
                field = (step * _STEP + start) // group % fields
                loaded = _load_codes(panel, inside[:, None], start, piece, bits)
                weights = _widen(loaded, words, field, coding, scaling, middle)
                at = step * _STEP + start + tl.arange(0, piece)
                sums = _add_product(sums, weights, sources, live, at, inputs)

    if bias is not None:
        sums += tl.load(bias + before + columns, inside & (split == 0), other=0.0)[:, None]
    targets = parts + ((rows * splits + split) * outputs)[None, :] + columns[:, None]
    tl.store(targets, sums, inside[:, None] & live[None, :])


@triton.jit
def _load_codes(
    panel: tl.tensor,
    inside: tl.tensor,
    start: tl.constexpr,
    piece: tl.constexpr,
    bits: tl.constexpr,
) -> tl.tensor:
    places = tl.arange(0, piece)[None, :]
    if bits == 8:
        codes = tl.load(panel + start + places, inside, other=0).to(tl.int32)
    else:
        codes = tl.load(panel + start % _HALF.value + places, inside, other=0).to(tl.int32)
        codes = codes >> (start // _HALF.value * 4) & 15
        if bits > 4:
            extra: tl.constexpr = bits - 4
            tops = tl.load(panel + _HALF + places % (8 * extra), inside, other=0).to(tl.int32)
            codes |= (tops >> ((start + places) // (8 * extra) * extra) & (2**extra - 1)) << 4
    return codes


@triton.jit
def _widen(
    codes: tl.tensor,
    words: tl.tensor,
    field: tl.tensor,
    coding: tl.constexpr,
    scaling: tl.constexpr,
    middle: tl.constexpr,
) -> tl.tensor:
    """By moving bits: converting an integer is slow, and only newer GPUs convert FP8 at all."""
    if scaling == "float32":
        scale = words.to(tl.float32, bitcast=True)
    elif scaling == "with zero":
        scale = (words & -256).to(tl.float32, bitcast=True)
    elif scaling == "exponents":
        scale = ((words >> (8 * field) & 255) << 23).to(tl.float32, bitcast=True)
    else:
        scale = _low_half(words >> (16 * field))

    if coding == "fp8":  # in a float16's place, with an exponent that is 8 too small
        weights = _low_half((codes & 0x80) << 8 | (codes & 0x7F) << 7) * (scale * 256)
    elif coding == "fp4":  # and here 14
        weights = _low_half((codes & 8) << 12 | (codes & 7) << 9) * (scale * 16384)
    else:  # in the last places of two to the 23rd
        if scaling == "with zero":
            zero = ((words & 255) | 0x4B000000).to(tl.float32, bitcast=True)
        else:
            zero = 8388608.0 + (middle if scaling == "pairs" else 0)
        weights = ((codes | 0x4B000000).to(tl.float32, bitcast=True) - zero) * scale
    if scaling == "with offset":
        weights += _low_half(words >> 16)
    return weights


@triton.jit
def _low_half(words: tl.tensor) -> tl.tensor:
    """The float16 in their low bits."""
    return words.to(tl.int16).to(tl.float16, bitcast=True).to(tl.float32)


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
