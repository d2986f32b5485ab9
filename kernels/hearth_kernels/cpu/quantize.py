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
from hearth_kernels.cpu.memory import GROUP, padded

PANEL = 32

_TINY = 1e-30
_FEEDBACK_RANK, _RANK_UNIT = 256, 4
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
        rank = padded(len(directions), _RANK_UNIT)
        grouped = pad_to(directions, rank, sample.shape[1]).view(rank, -1, GROUP)
        self.directions = grouped.transpose(0, 1).contiguous()  # [groups, rank, 64]
        self.gains = torch.empty(len(self.directions), GROUP, rank)
        damping = _DAMPING * energies.sum() / sample.shape[1] + 1e-9
        # Of the damping plus the Gram matrices of the groups that remain, by Woodbury's identity.
        inverse = torch.eye(rank) / damping
        for index, group in reversed(list(enumerate(self.directions))):
            reach = group.T @ inverse
            self.gains[index] = torch.linalg.solve(torch.eye(GROUP).addmm_(reach, group), reach)
            inverse.addmm_(reach.T, self.gains[index], alpha=-1)


def pack_float32(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Like the two below: whole panels of whole groups, to their bytes and each row's scale."""
    columns = rows.unflatten(0, (-1, PANEL)).transpose(1, 2).contiguous()
    return columns.view(torch.uint8), torch.ones(len(rows))


def pack_int8(rows: Tensor, largest: int = 127) -> tuple[Tensor, Tensor]:
    rotated = rows.view(len(rows), -1, GROUP) @ (_hadamard() / GROUP)
    least, most = rotated.flatten(1).amin(1), rotated.flatten(1).amax(1)
    row_scale = most.maximum(-least).clamp_min(_TINY) / largest
    codes = rotated.div_(row_scale[:, None, None]).round_().add_(128).to(torch.uint8)
    return _interleave(codes), row_scale


def pack_int4(
    rows: Tensor, feedback: ErrorFeedback, kernels: _native.Kernels, pool: _native.Pool
) -> tuple[Tensor, Tensor]:
    """csrc/generic/rounding.h does the work."""
    group_bytes = PANEL * (GROUP // 2 + 2)
    panels = torch.empty(len(rows) // PANEL, len(feedback.gains) * group_bytes, dtype=torch.uint8)
    row_scale = torch.empty(len(rows))
    arrays = rows, feedback.gains, feedback.directions, panels, row_scale
    kernels.round_to_int4(pool, *(each.numpy() for each in arrays))
    return panels, row_scale


def pad_to(matrix: Tensor, rows: int, columns: int) -> Tensor:
    return F.pad(matrix, (0, columns - matrix.shape[1], 0, rows - matrix.shape[0]))


def _typical(energy: Tensor) -> Tensor:
    """The median, which an outlier does not move, unless most columns are dead."""
    return energy.median() + 1e-6 * energy.mean() + _TINY


def _interleave(codes: Tensor) -> Tensor:
    """[rows, groups, 64] to [panels, groups, 16 steps, 32 rows, 4 inputs]."""
    words = torch.unflatten(codes.view(torch.int32), 0, (-1, PANEL))
    return words.permute(0, 2, 3, 1).contiguous()[..., None].view(torch.uint8)


@cache
def _hadamard() -> Tensor:
    matrix = torch.ones(1, 1)
    while len(matrix) < GROUP:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    return matrix
