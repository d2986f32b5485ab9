"""Turns one matrix into the panels that csrc/kernels.h describes.

Two exact changes of basis come before rounding. Each column is scaled so that inputs that run
large get finer weights, and then each group of 64 columns is rotated by a Hadamard matrix, which
leaves weights and activations without outliers. The kernels apply the inverse of both to each
token. After that, one scale per row is enough for int8, and one per group for int4.
"""

from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels import _native
from hearth_kernels.cpu.memory import GROUP
from hearth_kernels.ops import Quantization

PANEL = 32

_CODEBOOK = torch.tensor(_native.CODEBOOK, dtype=torch.float32)
_CODEBOOK_RMS = 23.0  # of normal values at the scale that the codebook fits best
_SCALES_TO_TRY = (0.85, 1.0, 1.15)
_TINY = 1e-30


def balance(input_energy: Tensor, weight_energy: Tensor) -> Tensor:
    """The factor for each column that minimizes the expected rounding error.

    That error goes as sum(x² / s²) * sum(w² * s²). The floors keep an input that happened to be
    quiet in the sample from being rounded coarsely.
    """
    inputs = input_energy / _typical(input_energy) + 0.2
    weights = weight_energy / _typical(weight_energy) + 0.01
    return (inputs / weights) ** 0.25


def pack_rows(rows: Tensor, quantization: Quantization) -> tuple[Tensor, Tensor]:
    """Pack whole panels of whole groups. Returns their bytes, and each row's scale."""
    panels, groups = rows.shape[0] // PANEL, rows.shape[1] // GROUP
    if quantization == "none":
        columns = rows.view(panels, PANEL, -1).transpose(1, 2).contiguous()
        return columns.view(torch.uint8), torch.ones(len(rows))

    rotated = rows.view(-1, groups, GROUP) @ (_hadamard() / GROUP)
    row_scale = rotated.abs().amax((1, 2)).clamp_min(_TINY) / 127
    rotated /= row_scale[:, None, None]
    if quantization == "int8":
        return _interleave(rotated.round_().add_(128).to(torch.uint8)), row_scale

    codes, scales = _to_codebook(rotated)
    low, high = _interleave(codes).chunk(2, dim=3)
    scales = scales.view(panels, PANEL, groups).transpose(1, 2).contiguous().view(torch.uint8)
    return torch.cat([scales, (low | high << 4).flatten(2)], dim=2), row_scale


def pad_to(matrix: Tensor, rows: int, columns: int) -> Tensor:
    return F.pad(matrix, (0, columns - matrix.shape[1], 0, rows - matrix.shape[0]))


def _typical(energy: Tensor) -> Tensor:
    """The median, which an outlier does not move, unless most columns are dead."""
    return energy.median() + 1e-6 * energy.mean() + _TINY


def _interleave(codes: Tensor) -> Tensor:
    """[rows, groups, 64] to [panels, groups, 16 steps, 32 rows, 4 inputs]."""
    words = codes.view(torch.int32).unflatten(0, (-1, PANEL))
    return words.permute(0, 2, 3, 1).contiguous()[..., None].view(torch.uint8)


def _to_codebook(groups: Tensor) -> tuple[Tensor, Tensor]:
    """The codes and half-precision scale that fit each group best, of a few that are tried."""
    rms = groups.square().mean(-1, keepdim=True).sqrt().clamp_min(1e-6)
    midpoints = (_CODEBOOK[1:] + _CODEBOOK[:-1]) / 2
    code_of_cell = torch.bucketize(torch.arange(-64, 64) + 0.5, midpoints)
    level_of_cell = _CODEBOOK[code_of_cell]

    def cells(factor: Tensor | float) -> Tensor:
        return (groups * (_CODEBOOK_RMS / factor / rms)).add_(64).clamp_(0, 127).int().flatten()

    fits, scales = [], []
    for factor in _SCALES_TO_TRY:
        levels = level_of_cell.index_select(0, cells(factor)).view_as(groups)
        overlap = torch.linalg.vecdot(levels, groups)
        scales.append(overlap / torch.linalg.vecdot(levels, levels))  # by least squares
        fits.append(overlap * scales[-1])  # the energy that it explains
    best = torch.stack(fits, dim=-1).argmax(-1, keepdim=True)
    codes = code_of_cell.to(torch.uint8).index_select(0, cells(torch.tensor(_SCALES_TO_TRY)[best]))
    return codes.view_as(groups), torch.stack(scales, dim=-1).gather(-1, best).half()


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < GROUP:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix
