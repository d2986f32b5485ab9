"""Sampling as the race that `reference.sample` describes, with the same keyed noise."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 2048


def race(logits: Tensor, floors: Tensor, temperatures: Tensor, keys: Tensor) -> Tensor:
    rows, size = logits.shape
    heats = triton.cdiv(size, _BLOCK)
    times = logits.new_empty(rows, heats)
    winners = torch.empty_like(times, dtype=torch.long)
    _race[rows, heats](logits, floors, temperatures, keys, times, winners, size, _BLOCK)
    return winners.gather(1, times.argmin(1, keepdim=True)).flatten()


@triton.jit
def _race(
    logits: tl.tensor,
    floors: tl.tensor,
    temperatures: tl.tensor,
    keys: tl.tensor,
    times: tl.tensor,
    winners: tl.tensor,
    size: int,
    block: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    start = tl.program_id(1) * block
    tokens = start + tl.arange(0, block)
    logit = tl.load(logits + row * size + tokens, tokens < size, other=-float("inf"))
    noise = _scramble(tokens.to(tl.uint32) ^ tl.load(keys + 2 * row).to(tl.uint32))
    noise = _scramble(noise + tl.load(keys + 2 * row + 1).to(tl.uint32))
    uniform = ((noise >> 1).to(tl.float32) + 0.5) / 2147483648.0
    # -log(1 - u). The winners have the smallest u, which subtracting from one would round away.
    series = uniform * (1 + uniform * (0.5 + uniform * (1 / 3 + uniform * 0.25)))
    wait = tl.where(uniform < 0.03, series, -tl.log(tl.maximum(1 - uniform, 1e-9)))
    time = tl.log(wait) - logit / tl.load(temperatures + row)
    time = tl.where(logit >= tl.load(floors + row), time, float("inf"))
    best, winner = tl.min(time, 0, return_indices=True)
    heat = row * tl.num_programs(1) + tl.program_id(1)
    tl.store(times + heat, best)
    tl.store(winners + heat, tl.minimum(start + winner, size - 1))


@triton.jit
def _scramble(x: tl.tensor) -> tl.tensor:
    x = (x ^ (x >> 16)) * 0x85EBCA6B
    x = (x ^ (x >> 13)) * 0xC2B2AE35
    return x ^ (x >> 16)
