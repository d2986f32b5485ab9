"""Each kernel in the reference's terms: what it is checked against, and what replaces it."""

import itertools
from collections.abc import Iterator, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels import reference
from hearth_kernels.gpu.batch import Batch, Paging
from hearth_kernels.gpu.layout import first_block
from hearth_kernels.gpu.matrices import Matrix
from hearth_kernels.ops import BLOCK_TOKENS, Activation, Rope, Span, StateUse

HeadNorm = tuple[Tensor | None, float]
"""A weight, if there is a norm, and an epsilon."""

_SLICE_WEIGHTS = 1 << 24  # how many are widened at a time
_SLICE_SCORES = 1 << 24  # how many attention holds at a time
_CHUNK_TOKENS = 64  # that the delta rule takes at a time


def normalize(
    x: Tensor, addend: Tensor | None, weight: Tensor, epsilon: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """The sum of the first two, and its RMS norm, in runs of the weight's size."""
    total = x if addend is None else x.float() + addend
    return total, reference.rms_norm(total.float(), weight, epsilon).to(dtype)


def gate(gates: Tensor, x: Tensor, activation: Activation, dtype: torch.dtype) -> Tensor:
    return reference.gate(gates.float(), x.float(), activation).to(dtype)


def softcap(x: Tensor, cap: float) -> Tensor:
    return (x.float() / cap).tanh_().mul_(cap).to(x.dtype)


def rotate_and_store(
    qkv: Tensor,
    pages: Tensor,
    batch: Batch,
    paging: Paging,
    norms: Sequence[HeadNorm],
    rope: Rope | None,
    growth: tuple[float, int] | None,
    stores: bool,
) -> tuple[Tensor, Tensor]:
    """The queries after RoPE, and `pages`, one layer of the cache, with the keys and values in."""

    def prepared(x: Tensor, norm: HeadNorm, turning: Rope | None) -> Tensor:
        x = x if norm[0] is None else reference.rms_norm(x, norm[0], norm[1])
        return reference.rope(x, batch.angles(turning), turning.factor) if turning else x

    heads = qkv.float().unflatten(1, (-1, pages.shape[4]))
    queries = prepared(heads[:, : paging.heads], norms[0], rope)
    if growth:
        queries = queries * batch.query_factors(growth)[:, None, None]
    if stores:
        k, v = heads[:, paging.heads :].chunk(2, dim=1)
        both = prepared(k, norms[1], rope), prepared(v, norms[2], None)
        slots = paging.slots[: sum(len(span.tokens) for span in batch.spans)].long()
        for page, rows in zip(pages.unbind(1), both, strict=True):
            page[slots // BLOCK_TOKENS, slots % BLOCK_TOKENS] = rows[: len(slots)].to(page.dtype)
    return queries.to(pages.dtype).contiguous(), pages


def attend(
    queries: Tensor,
    pages: Tensor,
    batch: Batch,
    paging: Paging,
    reach: Tensor,
    sinks: Tensor | None,
    scale: float,
) -> Tensor:
    """`reach` has the last position that each row sees."""
    output = queries.new_zeros(queries.shape).flatten(1)
    for (span, rows), start in zip(_rows_of(batch), paging.starts, strict=True):
        end, first = span.position + len(span.tokens), first_block(span, paging.window)
        window, skipped = paging.window or end, first * BLOCK_TOKENS
        horizon = max(0, span.position + 1 - window)
        blocks = batch.blocks[start + first : start + -(-end // BLOCK_TOKENS)]
        keys, values = (
            page.flatten(0, 1)[horizon - skipped : end - skipped]
            for page in pages.index_select(0, blocks).unbind(1)
        )
        seen = torch.arange(horizon, end, device=queries.device)
        step = max(1, _SLICE_SCORES // (paging.heads * len(seen)))
        for row in range(rows.start, rows.stop, step):
            some = slice(row, min(row + step, rows.stop))
            visible = (batch.positions[some, None] - window < seen) & (seen <= reach[some, None])
            output[some] = reference.attend(queries[some] * scale, keys, values, visible, sinks)
    return output


def convolve(qkv: Tensor, histories: Tensor, batch: Batch, taps: Tensor) -> tuple[Tensor, Tensor]:
    """After SiLU, in float32; and `histories`, each block's last inputs, with the saves made."""
    output = torch.zeros(qkv.shape, device=qkv.device)
    for span, rows in _rows_of(batch):
        inputs = torch.cat([_source(histories, span.state), qkv[rows].float()])
        output[rows] = F.silu((inputs.unfold(0, len(taps), 1) * taps.T).sum(-1))
        for count, block in span.state.saves if span.state else ():
            histories[block] = inputs[count : count + len(taps) - 1]
    return output, histories


def recur(
    qkv: Tensor, gates: Tensor, matrices: Tensor, batch: Batch, rates: Tensor, biases: Tensor
) -> tuple[Tensor, Tensor]:
    """The delta rule's results, and `matrices`, each block's, with the saves made."""
    heads, key_size, value_size = matrices.shape[1:]
    qk = qkv[:, : -heads * value_size].unflatten(1, (-1, key_size))
    qk = qk * (qk.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
    q, k = qk.repeat_interleave(2 * heads // qk.shape[1], dim=1).chunk(2, dim=1)
    v = qkv[:, -heads * value_size :].unflatten(1, (heads, value_size))
    b, a = gates.float().chunk(2, dim=1)
    strengths, log_decays = b.sigmoid(), -rates * F.softplus(a + biases)
    terms = q * key_size**-0.5, k, v, strengths[..., None], log_decays[..., None]

    output = qkv.new_zeros(v.shape)
    for span, rows in _rows_of(batch):
        state, saves = _source(matrices, span.state), span.state.saves if span.state else ()
        length = len(span.tokens)
        cuts = {*range(0, length, _CHUNK_TOKENS), *(count for count, _ in saves), length}
        for start, stop in itertools.pairwise(sorted(cuts)):
            chunk = slice(rows.start + start, rows.start + stop)
            mixed, state = _delta_chunk(state, *(term[chunk].transpose(0, 1) for term in terms))
            output[chunk] = mixed.transpose(0, 1)
            for block in (block for count, block in saves if count == stop):
                matrices[block] = state
    return output.flatten(1), matrices


def multiply(x: Tensor, matrix: Matrix, processors: int) -> Tensor:
    return _product(x, matrix, 0)


def route(
    scores: Tensor, scales: Tensor | None, active: int, normalize: bool, first: int, held: int
) -> tuple[Tensor, Tensor]:
    """Experts are numbered among those held. Any other is -1, and has no share."""
    chosen, shares = reference.route(scores, active, normalize)
    if scales is not None:
        shares = shares * scales[chosen]
    here = (chosen >= first) & (chosen < first + held)
    return torch.where(here, chosen - first, -1).int().contiguous(), (shares * here).contiguous()


def mix_experts(
    x: Tensor,
    chosen: Tensor,
    shares: Tensor,
    gate_and_up: Matrix,
    down: Matrix,
    activation: Activation,
    processors: int,
) -> Tensor:
    total = torch.zeros_like(x, dtype=torch.float32)
    for expert in set(chosen.flatten().tolist()) - {-1}:
        rows, ranks = (chosen == expert).nonzero().unbind(1)
        gates, values = _product(x[rows], gate_and_up, expert).chunk(2, dim=1)
        result = _product(gate(gates, values, activation, x.dtype), down, expert)
        total[rows] += shares[rows, ranks, None] * result
    return total.to(x.dtype)


def race(logits: Tensor, floors: Tensor, temperatures: Tensor, keys: Tensor) -> Tensor:
    """Each row's token, of those at or above its floor. A row's highest logit is zero."""
    waits = reference.waits(logits.shape[1], *keys.split(1, dim=1))
    times = waits.log() - logits / temperatures[:, None]
    return times.masked_fill(logits < floors[:, None], torch.inf).argmin(1)


def _rows_of(batch: Batch) -> Iterator[tuple[Span, slice]]:
    row = 0
    for span in batch.spans:
        yield span, slice(row, row := row + len(span.tokens))


def _source(blocks: Tensor, use: StateUse | None) -> Tensor:
    return torch.zeros_like(blocks[0]) if use is None or use.source is None else blocks[use.source]


def _delta_chunk(
    state: Tensor, q: Tensor, k: Tensor, v: Tensor, strengths: Tensor, log_decays: Tensor
) -> tuple[Tensor, Tensor]:
    """The results and the next state. All but the state are [heads, tokens, size].

    A token's change to the state is linear in the changes before it, so one triangular system
    gives them all, where a loop over tokens would take a dozen launches for each.
    """
    faded = log_decays.cumsum(1)
    between = (faded - faded.mT).clamp_max(0).exp().tril()  # what is left at i of a change at j
    changes = torch.linalg.solve_triangular(
        strengths * between * (k @ k.mT),
        strengths * (v - faded.exp() * (k @ state)),
        upper=False,
        unitriangular=True,
    )
    mixed = faded.exp() * (q @ state) + (between * (q @ k.mT)) @ changes
    return mixed, faded[:, -1:].exp() * state + (between[:, -1:] * k.mT) @ changes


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
