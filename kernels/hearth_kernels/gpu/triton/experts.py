"""Mixtures of experts. Nothing that is routed comes back to the host, so a graph can hold it."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.matrices import Matrix
from hearth_kernels.gpu.triton.products import Assignment, product
from hearth_kernels.gpu.triton.rows import add_parts, gate
from hearth_kernels.ops import Activation

_GATHER_BLOCK = 512


def route(
    scores: Tensor, scales: Tensor | None, active: int, normalize: bool, first: int, held: int
) -> tuple[Tensor, Tensor]:
    chosen = scores.new_empty(len(scores), active, dtype=torch.int32)
    shares = torch.empty_like(chosen, dtype=torch.float32)
    total = scores.shape[1]
    padded = map(triton.next_power_of_2, (total, active))
    _route[(len(scores),)](
        scores, scales, chosen, shares, first, held, total, active, normalize, *padded, num_warps=1
    )
    return chosen, shares


@triton.jit(do_not_specialize=["first", "held"])
def _route(
    scores: tl.tensor,
    scales: tl.tensor,
    chosen: tl.tensor,
    shares: tl.tensor,
    first: int,
    held: int,
    total: tl.constexpr,
    active: tl.constexpr,
    normalize: tl.constexpr,
    padded_total: tl.constexpr,
    padded_active: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    experts = tl.arange(0, padded_total)
    left = tl.load(scores + row * total + experts, experts < total, other=-float("inf"))
    left = left.to(tl.float32)
    left -= tl.max(left)
    mass = tl.sum(tl.exp(left))
    ranks = tl.arange(0, padded_active)
    choice = tl.zeros([padded_active], tl.int32)
    share = tl.zeros([padded_active], tl.float32)
    for rank in range(active):
        score, best = tl.max(left, 0, return_indices=True, return_indices_tie_break_left=True)
        choice = tl.where(ranks == rank, best - first, choice)
        share = tl.where(ranks == rank, tl.exp(score), share)
        left = tl.where(experts == best, -float("inf"), left)
    share /= tl.sum(share) if normalize else mass
    here = (choice >= 0) & (choice < held)
    if scales is not None:
        share *= tl.load(scales + first + choice, here, other=0.0)
    tl.store(chosen + row * active + ranks, tl.where(here, choice, -1), ranks < active)
    tl.store(shares + row * active + ranks, tl.where(here, share, 0.0), ranks < active)


def mix_experts(
    x: Tensor,
    chosen: Tensor,
    shares: Tensor,
    gate_and_up: Matrix,
    down: Matrix,
    activation: Activation,
    processors: int,
) -> Tensor:
    rows, active = chosen.shape
    members, counts = chosen.new_empty(len(down), rows), chosen.new_empty(len(down))
    _gather[(len(down),)](chosen, members, counts, rows, active, _GATHER_BLOCK)

    def through(matrix: Matrix, inputs: Tensor, fan: int) -> Tensor:
        if matrix.order is not None:  # each expert wants the columns in an order of its own
            orders = matrix.order.index_select(0, chosen.flatten().clamp_min(0))
            inputs, fan = inputs[:, None].expand(-1, fan, -1).flatten(0, 1).gather(1, orders), 1
        return product(inputs, matrix, processors, Assignment(members, counts, rows * active, fan))

    gates, values = through(gate_and_up, x, active).chunk(2, dim=1)
    results = through(down, gate(gates, values, activation, x.dtype), 1)
    return add_parts(results.view(rows, active, -1), shares, x.dtype)


@triton.jit(do_not_specialize=["rows", "active"])
def _gather(
    chosen: tl.tensor,
    members: tl.tensor,
    counts: tl.tensor,
    rows: int,
    active: int,
    block: tl.constexpr,
) -> None:
    """Lists the choices that fell on one expert."""
    expert = tl.program_id(0)
    count = 0
    for start in range(0, rows * active, block):
        choices = start + tl.arange(0, block)
        mine = tl.load(chosen + choices, choices < rows * active, other=-1) == expert
        places = count + tl.cumsum(mine.to(tl.int32), 0) - 1
        # A row of scores that are not numbers can choose an expert twice.
        tl.store(members + expert * rows + places, choices, mine & (places < rows))
        count += tl.sum(mine.to(tl.int32))
    tl.store(counts + expert, tl.minimum(count, rows))
