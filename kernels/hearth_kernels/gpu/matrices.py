"""Matrices as they lie on the GPU. What a checkpoint has quantized keeps its codes and scales."""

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
from hearth_kernels.weights import Coding, Quantized, as_floats

logger = logging.getLogger(__name__)

STEP = 64
"""The inputs that a kernel takes at a time. Each half of them lies within one group."""

_GROUPS = {"int4": 64, "int8": 128}  # for weights that are rounded here
BITS = {"none": 16.0} | {name: int(name[3:]) + 32 / size for name, size in _GROUPS.items()}
_SLICE_WEIGHTS = 1 << 24  # how many are held as float32 at a time


@dataclass(frozen=True, eq=False)
class Matrix:
    """One matrix, or one for each expert: every tensor's first dimension says which.

    Floats are [outputs, inputs]. Codes are [steps, outputs, bytes], so that what a program reads
    in one step is contiguous. A byte of int4 has an input of the step's first half in its low
    bits, and the same one of the second half in its high bits.

    A scale is the bits of a float32. For integers its lowest byte is the zero instead, which makes
    one load that is wide enough to be fetched ahead.
    """

    coding: Coding | Literal["float"]
    outputs: int
    inputs: int
    codes: Tensor
    group: int = STEP
    scales: Tensor | None = None  # int32 [groups, outputs]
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
        codes = self.codes[which, :, rows].transpose(0, 1)
        if self.coding == "int4":
            codes = torch.cat([codes & 15, codes >> 4], dim=2)
        codes = codes.flatten(1).view(torch.float8_e4m3fn if self.coding == "fp8" else torch.uint8)
        words = self.scales[which, :, rows].T[..., None].contiguous()
        values = F.pad(codes.float(), (0, words.shape[1] * self.group - codes.shape[1]))
        values = values.view(len(values), -1, self.group)
        if self.coding != "fp8":
            values, words = values.sub_(words & 255), words & -256
        return values.mul_(words.view(torch.float32)).flatten(1)[:, : self.inputs]


def load_matrices(
    linears: Sequence[Linear], quantization: Quantization, device: torch.device, dtype: torch.dtype
) -> Matrix:
    """Linear layers of one shape."""
    matrices = [_load(linear, quantization, device, dtype) for linear in linears]
    if len({(matrix.coding, matrix.group) for matrix in matrices}) > 1:
        _warn_of_rounding("A layer's experts are not all quantized alike")
        stored = (as_floats(linear.weight.stored(device)) for linear in linears)
        matrices = [_lay_out(_round(floats, "int8")) for floats in stored]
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
    if isinstance(stored, Quantized):
        if _group_size(stored) % (STEP // 2) == 0:
            return _lay_out(stored)
        _warn_of_rounding("Some of the checkpoint's groups of weights are not multiples of 32")
        return _lay_out(_round(stored.floats(), "int8"))
    if quantization == "none":
        return Matrix("float", len(stored), stored.shape[1], stored.to(dtype).contiguous()[None])
    return _lay_out(_round(stored, "int8" if linear.sensitive else quantization))


@cache
def _warn_of_rounding(cause: str) -> None:
    logger.warning("%s. Those matrices are rounded again, to int8, and take more memory.", cause)


def _group_size(matrix: Quantized) -> int:
    """The largest that never straddles two of its groups, once the columns are sorted by group."""
    boundaries = np.flatnonzero(np.diff(np.sort(matrix.groups))) + 1
    return int(np.gcd.reduce(boundaries)) or -(-len(matrix.groups) // STEP) * STEP


def _lay_out(matrix: Quantized) -> Matrix:
    codes, size = matrix.codes, _group_size(matrix)
    (outputs, inputs), order = codes.shape, None
    if (np.diff(matrix.groups) < 0).any():
        order = torch.tensor(np.argsort(matrix.groups, kind="stable"), device=codes.device)[None]
        codes = codes.index_select(1, order[0])
    codes = F.pad(codes, (0, -inputs % STEP))
    firsts = np.arange(0, codes.shape[1], size).clip(max=inputs - 1)
    groups = torch.tensor(np.sort(matrix.groups)[firsts], device=codes.device)
    codes = codes.reshape(outputs, -1, STEP)
    if matrix.coding == "int4":
        codes = codes[..., : STEP // 2] | codes[..., STEP // 2 :] << 4
    words = matrix.scales.contiguous().view(torch.int32)
    if matrix.coding != "fp8":
        words = words & -256 | matrix.zeros
    codes, words = codes.transpose(0, 1).contiguous(), words.index_select(1, groups).T.contiguous()
    return Matrix(matrix.coding, outputs, inputs, codes[None], size, words[None], order)


def _round(floats: Tensor, coding: Literal["int4", "int8"]) -> Quantized:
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
    return Quantized(coding, codes, scales, zeros, np.arange(inputs) // size)
