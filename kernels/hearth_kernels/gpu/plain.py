"""Each kernel in the reference's terms: what it is checked against, and what replaces it."""

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels import reference
from hearth_kernels.gpu.batch import Batch
from hearth_kernels.gpu.matrices import Matrix
from hearth_kernels.ops import BLOCK_TOKENS

_SLICE_WEIGHTS = 1 << 24  # how many are widened at a time


def normalize(
    x: Tensor, addend: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The sum of the first two, and its RMS norm."""
    total = x if addend is None else x + addend
    return total, reference.rms_norm(total.float(), weight, epsilon).to(dtype)


def swiglu(gate_and_up: Tensor) -> Tensor:
    return reference.swiglu(gate_and_up.float()).to(gate_and_up.dtype)


def rotate_and_store(
    qkv: Tensor,
    pages: Tensor,
    batch: Batch,
    query_norm: Tensor | None,
    key_norm: Tensor | None,
    epsilon: float,
) -> tuple[Tensor, Tensor]:
    """The queries after RoPE, and `pages`, one layer of the cache, with the keys and values in."""
    kv_heads, size = pages.shape[3:]
    heads = qkv.float().view(len(qkv), -1, size)
    q, k, v = heads.split([heads.shape[1] - 2 * kv_heads, kv_heads, kv_heads], dim=1)
    q, k = (
        reference.rope(x if norm is None else reference.rms_norm(x, norm, epsilon), batch.angles)
        for x, norm in ((q, query_norm), (k, key_norm))
    )
    slots = batch.slots[: sum(len(span.tokens) for span in batch.spans)].long()
    for page, rows in zip(pages.unbind(1), (k, v), strict=True):
        page[slots // BLOCK_TOKENS, slots % BLOCK_TOKENS] = rows[: len(slots)].to(page.dtype)
    return q.to(qkv.dtype), pages


def attend(
    queries: Tensor, pages: Tensor, batch: Batch, window: int | None, score_factor: float
) -> Tensor:
    output, row, entry = queries.new_zeros(queries.shape).flatten(1), 0, 0
    for span in batch.spans:
        rows, end = slice(row, row + len(span.tokens)), span.position + len(span.tokens)
        blocks = batch.blocks[entry : entry + -(-end // BLOCK_TOKENS)]
        keys, values = (
            page.flatten(0, 1)[:end] for page in pages.index_select(0, blocks).unbind(1)
        )
        output[rows] = reference.attend(queries[rows], keys, values, window, score_factor)
        row, entry = rows.stop, entry + len(blocks)
    return output


def multiply(x: Tensor, matrix: Matrix, processors: int) -> Tensor:
    return _product(x, matrix, 0)


def route(
    scores: Tensor, active: int, normalize: bool, first: int, held: int
) -> tuple[Tensor, Tensor]:
    """Experts are numbered among those held. Any other is -1, and has no share."""
    chosen, shares = reference.route(scores, active, normalize)
    here = (chosen >= first) & (chosen < first + held)
    return torch.where(here, chosen - first, -1).int().contiguous(), (shares * here).contiguous()


def mix_experts(
    x: Tensor, chosen: Tensor, shares: Tensor, gate_and_up: Matrix, down: Matrix, processors: int
) -> Tensor:
    total = torch.zeros_like(x, dtype=torch.float32)
    for expert in set(chosen.flatten().tolist()) - {-1}:
        rows, ranks = (chosen == expert).nonzero().unbind(1)
        result = _product(swiglu(_product(x[rows], gate_and_up, expert)), down, expert)
        total[rows] += shares[rows, ranks, None] * result
    return total.to(x.dtype)


def race(logits: Tensor, floors: Tensor, temperatures: Tensor, keys: Tensor) -> Tensor:
    """Each row's token, of those at or above its floor. A row's highest logit is zero."""
    waits = reference.waits(logits.shape[1], *keys.split(1, dim=1))
    times = waits.log() - logits / temperatures[:, None]
    return times.masked_fill(logits < floors[:, None], torch.inf).argmin(1)


def _product(x: Tensor, matrix: Matrix, which: int) -> Tensor:
    if matrix.order is not None:
        x = x.index_select(1, matrix.order[which])
    step = max(1, _SLICE_WEIGHTS // matrix.inputs)
    products = [
        F.linear(
            x,
            matrix.floats(which, rows).to(x.dtype),
            None if matrix.bias is None else matrix.bias[which, rows],
        )
        for rows in (slice(start, start + step) for start in range(0, matrix.outputs, step))
    ]
    return torch.cat(products, dim=1)
