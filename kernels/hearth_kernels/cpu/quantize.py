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

PANEL = 32

_CODEBOOK = torch.tensor(_native.CODEBOOK, dtype=torch.float32)
# The nearest code to each unit interval from -64 to 64.
_CODE_OF_CELL = (torch.arange(-63.5, 64)[:, None] - _CODEBOOK).abs().argmin(1).to(torch.uint8)
_LEVEL_OF_CELL = _CODEBOOK[_CODE_OF_CELL.int()]
_CODEBOOK_RMS = 23.0  # of normal values at the scale that the codebook fits best
_SCALES_TO_TRY = (0.85, 1.0, 1.15)
_TINY = 1e-30
_FEEDBACK_RANK = 256
_DAMPING = 1.0  # of the mean energy: high, as the sample is small


def balance(input_energy: Tensor, weight_energy: Tensor) -> Tensor:
    """The factor for each column that minimizes the expected rounding error.

    That error goes as sum(x² / s²) * sum(w² * s²). The floors keep an input that happened to be
    quiet in the sample from being rounded coarsely.
    """
    inputs = input_energy / _typical(input_energy) + 0.2
    weights = weight_energy / _typical(weight_energy) + 0.01
    return (inputs / weights).pow(0.25)


class ErrorFeedback:
    """Lets each group of a row make up for the rounding errors of the groups before it.

    Real inputs lie mostly in a few directions. The error along those is carried from group to
    group, and each takes on the share that least squares gives it: GPTQ, at low rank.
    """

    def __init__(self, inputs: Tensor) -> None:
        """`inputs` is a sample, [tokens, whole groups], with the columns' factors divided out."""
        rotated = (inputs.view(len(inputs), -1, GROUP) @ _hadamard()).flatten(1)
        norms = rotated.norm(dim=1, keepdim=True) + _TINY
        sample = rotated / norms.maximum(3 * norms.median())  # no token outweighs the rest
        energies, mixtures = torch.linalg.eigh(sample @ sample.T)
        directions = mixtures[:, -_FEEDBACK_RANK:].T @ sample
        self.directions = directions.split(GROUP, dim=1)
        damping = _DAMPING * energies.sum() / sample.shape[1] + 1e-9
        remaining, self.gains = damping * torch.eye(len(directions)), list[Tensor]()
        for group in reversed(self.directions):
            remaining += group @ group.T
            self.gains.insert(0, torch.cholesky_solve(group, torch.linalg.cholesky(remaining)))

    def round(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """[rows, groups, 64] to its codes and its groups' scales."""
        error, rounded = torch.zeros(len(rows), len(self.gains[0])), []
        for group, directions, gain in zip(
            rows.unbind(1), self.directions, self.gains, strict=True
        ):
            codes, scales = _to_codebook(torch.addmm(group, error, gain))
            error.addmm_(group - _CODEBOOK[codes.int()] * scales, directions.T)
            rounded.append((codes, scales))
        codes, scales = (torch.stack(parts, dim=1) for parts in zip(*rounded, strict=True))
        return codes, scales


def pack_float32(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Like the two below: whole panels of whole groups, to their bytes and each row's scale."""
    columns = rows.unflatten(0, (-1, PANEL)).transpose(1, 2).contiguous()
    return columns.view(torch.uint8), torch.ones(len(rows))


def pack_int8(rows: Tensor, largest: int = 127) -> tuple[Tensor, Tensor]:
    rotated, row_scale = _rotate_and_scale(rows, largest)
    return _interleave(rotated.round_().add_(128).to(torch.uint8)), row_scale


def pack_int4(rows: Tensor, feedback: ErrorFeedback) -> tuple[Tensor, Tensor]:
    rotated, row_scale = _rotate_and_scale(rows)
    codes, scales = feedback.round(rotated)
    low, high = _interleave(codes).chunk(2, dim=3)
    scales = scales.view(len(low), PANEL, -1).transpose(1, 2).contiguous().view(torch.uint8)
    return torch.cat([scales, (low | high << 4).flatten(2)], dim=2), row_scale


def pad_to(matrix: Tensor, rows: int, columns: int) -> Tensor:
    return F.pad(matrix, (0, columns - matrix.shape[1], 0, rows - matrix.shape[0]))


def _rotate_and_scale(rows: Tensor, largest: int = 127) -> tuple[Tensor, Tensor]:
    """To [rows, groups, 64], with `largest` as each row's largest magnitude."""
    rotated = rows.view(len(rows), -1, GROUP) @ (_hadamard() / GROUP)
    row_scale = rotated.abs().amax((1, 2)).clamp_min(_TINY) / largest
    return rotated.div_(row_scale[:, None, None]), row_scale


def _typical(energy: Tensor) -> Tensor:
    """The median, which an outlier does not move, unless most columns are dead."""
    return energy.median() + 1e-6 * energy.mean() + _TINY


def _interleave(codes: Tensor) -> Tensor:
    """[rows, groups, 64] to [panels, groups, 16 steps, 32 rows, 4 inputs]."""
    words = torch.unflatten(codes.view(torch.int32), 0, (-1, PANEL))
    return words.permute(0, 2, 3, 1).contiguous()[..., None].view(torch.uint8)


def _to_codebook(groups: Tensor) -> tuple[Tensor, Tensor]:
    """The codes and half-precision scale that fit each group best, of a few that are tried."""
    rms = groups.square().mean(-1, keepdim=True).sqrt().clamp_min(1e-6)

    def cells(factor: Tensor | float) -> Tensor:
        return (groups * (_CODEBOOK_RMS / factor / rms)).add_(64).clamp_(0, 127).int().flatten()

    fits, scales = [], []
    for factor in _SCALES_TO_TRY:
        levels = _LEVEL_OF_CELL.index_select(0, cells(factor)).view_as(groups)
        overlap = torch.linalg.vecdot(levels, groups)
        scales.append(overlap / torch.linalg.vecdot(levels, levels))  # by least squares
        fits.append(overlap * scales[-1])  # the energy that it explains
    best = torch.stack(fits, dim=-1).argmax(-1, keepdim=True)
    codes = _CODE_OF_CELL.index_select(0, cells(torch.tensor(_SCALES_TO_TRY)[best]))
    return codes.view_as(groups), torch.stack(scales, dim=-1).gather(-1, best).half()


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < GROUP:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix
