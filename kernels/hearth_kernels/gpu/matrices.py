"""Matrices as they lie on the GPU. What a checkpoint has quantized keeps its codes and scales."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.ops import Linear, Quantization
from hearth_kernels.weights import Coding, Quantized, Weight, as_floats, join

logger = logging.getLogger(__name__)

STEP = 64
"""The inputs that a kernel takes at a time. Each quarter of them lies within one group."""

Scaling = Literal["float32", "with zero", "with offset", "pairs", "exponents"]
"""What a word of scales holds. A load of fewer than its four bytes could not be fetched ahead.

- `float32`: one scale.
- `with zero`: the same, but its lowest byte is the zero.
- `with offset`: a float16 scale in the low half, and a float16 offset in the high half.
- `pairs`: the float16 scales of two groups. An integer's zero is its middle code.
- `exponents`: those of four groups' scales, which are powers of two.
"""
GROUPS_PER_WORD = {"pairs": 2, "exponents": 4}  # and otherwise one

_GROUPS = {"int4": 64, "int8": 128}  # for weights that are rounded here
BITS = {"none": 16.0} | {name: int(name[3:]) + 32 / size for name, size in _GROUPS.items()}
_SLICE_WEIGHTS = 1 << 24  # how many are held as float32 at a time


@dataclass(frozen=True, eq=False)
class Matrix:
    """One matrix, or one for each expert: every tensor's first dimension says which.

    Floats are [outputs, inputs]. Codes are [steps, outputs, bytes], so that what a program reads
    in one step is contiguous. With under eight bits, each of a step's first 32 bytes has the low
    four of an input of the first half, and above them those of the same one of the second half.
    Of the n bytes that follow, byte j has the other bits of inputs j, j + n and so on.
    """

    coding: Coding | Literal["float"]
    outputs: int
    inputs: int
    codes: Tensor
    group: int = STEP
    scaling: Scaling = "float32"
    scales: Tensor | None = None  # int32 [words, outputs]
    order: Tensor | None = None  # the input that each column takes, if not its own
    bias: Tensor | None = None

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.tensors.values())

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {name: part for name, part in vars(self).items() if isinstance(part, Tensor)}

    def to(self, device: torch.device) -> Self:
        moved = {name: part.to(device) for name, part in self.tensors.items()}
        return replace(self, **moved)  # type: ignore[arg-type]

    def floats(self, which: int, rows: slice) -> Tensor:
        if self.coding == "float":
            return self.codes[which, rows]
        assert self.scales is not None
        codes = _unpack_codes(self.codes[which, :, rows].transpose(0, 1), self.coding).flatten(1)
        if self.coding == "fp4":  # in the place of the same numbers' bits in a float16
            bits = codes.short()
            values = ((bits & 8) << 12 | (bits & 7) << 9).view(torch.float16).float() * 2**14
        else:
            values = (codes.view(torch.float8_e4m3fn) if self.coding == "fp8" else codes).float()
        words = self.scales[which, :, rows].T.contiguous()
        words = words.view(-1).view(words.shape)  # whose last stride is one, whatever its size
        inputs = words.shape[1] * GROUPS_PER_WORD.get(self.scaling, 1) * self.group
        values = F.pad(values, (0, inputs - values.shape[1])).view(len(values), -1, self.group)
        match self.scaling:
            case "float32":
                values *= words.view(torch.float32)[..., None]
            case "with zero":
                values.sub_(words[..., None] & 255).mul_(
                    (words[..., None] & -256).view(torch.float32)
                )
            case "with offset":
                halves = words.view(torch.float16)[..., None]
                values.mul_(halves[:, ::2]).add_(halves[:, 1::2])
            case "pairs":
                values.sub_(middle_code(self.coding)).mul_(words.view(torch.float16)[..., None])
            case "exponents":
                values *= (words.view(torch.uint8).int() << 23).view(torch.float32)[..., None]
        return values.flatten(1)[:, : self.inputs]


def code_bits(coding: str) -> int:
    return int(coding[-1])


def middle_code(coding: str) -> int:
    return 1 << code_bits(coding) - 1 if coding.startswith("int") else 0


def stored_alike(linear: Linear, device: torch.device) -> list[Linear]:
    """Its runs of rows that are stored in one form. Together they would all take the widest."""
    weight, bias = linear.weight, linear.bias
    if not weight.seams:
        return [linear]

    def form(piece: Tensor | Quantized) -> object:
        return isinstance(piece, Quantized) and (piece.coding, piece.block, piece.offsets is None)

    def run(stored: Tensor | Quantized, start: int) -> Linear:
        rows = len(stored.codes if isinstance(stored, Quantized) else stored)
        part = Weight(weight.name, (rows, weight.shape[1]), lambda *_: stored)
        return replace(linear, weight=part, bias=bias.rows(start, start + rows) if bias else None)

    bounds = itertools.pairwise([0, *weight.seams, weight.shape[0]])
    runs = list[Linear]()
    for _, pieces in itertools.groupby((weight.rows(*at).stored(device) for at in bounds), form):
        runs.append(run(join(list(pieces)), sum(each.weight.shape[0] for each in runs)))
    return runs


def load_matrices(
    linears: Sequence[Linear], quantization: Quantization, device: torch.device, dtype: torch.dtype
) -> Matrix:
    """Linear layers of one shape."""
    matrices = [_load(linear, quantization, device, dtype) for linear in linears]
    if len({(matrix.coding, matrix.group, matrix.scaling) for matrix in matrices}) > 1:
        _warn_of_rounding("A layer's experts are not all quantized alike")
        stored = (as_floats(linear.weight.stored(device)) for linear in linears)
        matrices = [_round(floats, "int8") for floats in stored]
    if any(matrix.order is not None for matrix in matrices):
        natural = torch.arange(matrices[0].inputs, device=device)[None]
        matrices = [replace(m, order=natural) if m.order is None else m for m in matrices]
    stacked = {
        name: torch.cat([getattr(matrix, name) for matrix in matrices])
        for name in matrices[0].tensors
        if len(matrices) > 1
    }
    if biases := [linear.bias.read() for linear in linears if linear.bias]:
        stacked["bias"] = torch.stack(biases).to(device, dtype)
    return replace(matrices[0], **stacked)  # type: ignore[arg-type]


def _load(
    linear: Linear, quantization: Quantization, device: torch.device, dtype: torch.dtype
) -> Matrix:
    stored = linear.weight.stored(device)
    if isinstance(stored, Quantized) and not linear.exact:
        if _group_size(stored) % (STEP // 4):
            _warn_of_rounding("Some of the checkpoint's groups of weights are not multiples of 16")
        elif scaling := _scaling(stored):
            return _lay_out(stored, scaling)
        else:
            _warn_of_rounding("Some of the checkpoint's scales and offsets do not fit float16")
        return _round(stored.floats(), "int8")
    floats = as_floats(stored)
    if quantization == "none" or linear.exact:
        return Matrix("float", len(floats), floats.shape[1], floats.to(dtype).contiguous()[None])
    return _round(floats, "int8" if linear.sensitive else quantization)


@cache
def _warn_of_rounding(cause: str) -> None:
    logger.warning("%s. Those matrices are rounded again, to int8, and take more memory.", cause)


def _group_size(matrix: Quantized) -> int:
    """The largest that never straddles two of its groups, once the columns are sorted by group."""
    boundaries = np.flatnonzero(np.diff(np.sort(matrix.groups))) + 1
    return int(np.gcd.reduce(boundaries)) or -(-len(matrix.groups) // STEP) * STEP


def _scaling(matrix: Quantized) -> Scaling | None:
    """The smallest that will do. Float16 is eight times as fine as what a product rounds to."""

    def fits_float16(values: Tensor) -> bool:
        return torch.allclose(values.half().float(), values, rtol=2**-10, atol=0)

    scales, middle = matrix.scales, middle_code(matrix.coding)
    if matrix.offsets is not None:
        offsets = matrix.offsets - matrix.zeros * scales
        return "with offset" if fits_float16(scales) and fits_float16(offsets) else None
    if matrix.coding == "fp4":
        powers = (scales.view(torch.int32) & 0x7F800000).view(torch.float32)
        if torch.allclose(powers, scales, rtol=0, atol=2**-126):
            return "exponents"
    is_centred = torch.equal(matrix.zeros, torch.full_like(matrix.zeros, middle))
    if _group_size(matrix) < STEP and is_centred and fits_float16(scales):
        return "pairs"
    return "with zero" if middle else "float32"


def _lay_out(matrix: Quantized, scaling: Scaling) -> Matrix:
    codes, size = matrix.codes, _group_size(matrix)
    (outputs, inputs), order = codes.shape, None
    if (np.diff(matrix.groups) < 0).any():
        order = torch.tensor(np.argsort(matrix.groups, kind="stable"), device=codes.device)[None]
        codes = codes.index_select(1, order[0])
    codes = F.pad(codes, (0, -inputs % STEP))
    firsts = np.arange(0, codes.shape[1], size).clip(max=inputs - 1)
    groups = torch.tensor(np.sort(matrix.groups)[firsts], device=codes.device)
    codes = _pack_codes(codes.reshape(outputs, -1, STEP), matrix.coding).transpose(0, 1)
    words = _pack_scales(matrix, groups, scaling).T
    codes, words = codes.contiguous()[None], words.contiguous()[None]
    return Matrix(matrix.coding, outputs, inputs, codes, size, scaling, words, order)


def _pack_codes(codes: Tensor, coding: Coding) -> Tensor:
    """From [outputs, steps, inputs] to [outputs, steps, bytes]."""
    if (extra := code_bits(coding) - 4) == 4:
        return codes
    packed = codes[..., : STEP // 2] & 15 | codes[..., STEP // 2 :] << 4
    if not extra:
        return packed
    tops = torch.zeros_like(codes[..., : 8 * extra])
    for index, run in enumerate(codes.split(8 * extra, dim=2)):
        tops |= run >> 4 << index * extra
    return torch.cat([packed, tops], dim=2)


def _unpack_codes(packed: Tensor, coding: Coding) -> Tensor:
    if (extra := code_bits(coding) - 4) == 4:
        return packed
    nibbles, tops = packed[..., : STEP // 2], packed[..., STEP // 2 :]
    codes = torch.cat([nibbles & 15, nibbles >> 4], dim=2)
    if extra:
        runs = [tops >> shift & (1 << extra) - 1 for shift in range(0, 8, extra)]
        codes |= torch.cat(runs, dim=2) << 4
    return codes


def _pack_scales(matrix: Quantized, groups: Tensor, scaling: Scaling) -> Tensor:
    """[outputs, words], for these of its groups."""
    scales, zeros = matrix.scales.index_select(1, groups), matrix.zeros.index_select(1, groups)
    match scaling:
        case "float32":
            fields = scales
        case "with zero":
            fields = scales.view(torch.int32) & -256 | zeros
        case "with offset":
            assert matrix.offsets is not None
            offsets = matrix.offsets.index_select(1, groups) - zeros * scales.half().float()
            fields = torch.stack([scales, offsets], dim=2).half().flatten(1)
        case "pairs":
            fields = F.pad(scales.half(), (0, -len(groups) % 2))
        case "exponents":
            fields = F.pad((scales.view(torch.int32) >> 23).byte(), (0, -len(groups) % 4))
    return fields.view(torch.int32)


def _round(floats: Tensor, coding: Literal["int4", "int8"]) -> Matrix:
    """To the nearest of the levels that span each group."""
    inputs, size, top = floats.shape[1], _GROUPS[coding], (1 << int(coding[3:])) - 1
    pieces = []
    for rows in floats.split(max(1, _SLICE_WEIGHTS // inputs)):
        groups = F.pad(rows.float(), (0, -inputs % size)).reshape(len(rows), -1, size)
        low, high = groups.amin(2).clamp_max(0), groups.amax(2).clamp_min(0)
        scales = ((high - low) / top).half().float().clamp_min(2**-24)
        zeros = (-low / scales).round().clamp(0, top)
        codes = (groups / scales[..., None] + zeros[..., None]).round_().clamp_(0, top)
        pieces.append((codes.byte().flatten(1)[:, :inputs], scales, zeros.byte()))
    codes, scales, zeros = (torch.cat(parts) for parts in zip(*pieces, strict=True))
    return _lay_out(Quantized(coding, codes, scales, zeros, np.arange(inputs) // size), "with zero")
