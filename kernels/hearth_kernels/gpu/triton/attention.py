"""Paged attention.

A tile is a few consecutive tokens of one sequence, times the query heads that share a KV head, so
that keys are read once for all of them and even one token's heads go through the tensor cores.
When tiles are too few to fill the card, each one's context is split, and the pieces are merged.
"""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.batch import Batch, Paging, Tiles
from hearth_kernels.ops import BLOCK_TOKENS

_PAGE = tl.constexpr(BLOCK_TOKENS)
_MOST_SPLITS = tl.constexpr(32)
_SHORTEST_PIECE = tl.constexpr(128)  # positions; a shorter one costs more to merge than it saves
_NO_WINDOW = 1 << 30
_LOG2_E = tl.constexpr(math.log2(math.e))


def attend(
    queries: Tensor,
    pages: Tensor,
    batch: Batch,
    paging: Paging,
    reach: Tensor,
    sinks: Tensor | None,
    scale: float,
) -> Tensor:
    _, heads, size = queries.shape
    kv_heads, padded_size = pages.shape[3], max(16, triton.next_power_of_2(size))
    output = torch.zeros_like(queries)  # nothing writes the padding's rows
    for tiles in paging.tiles:
        splits = _splits(tiles, kv_heads, batch.processors)
        pieces = (len(tiles.rows) if splits > 1 else 1, heads, splits)
        partials = queries.new_empty(*pieces, size, dtype=torch.float32)
        masses = queries.new_empty(pieces, dtype=torch.float32)
        _attend[len(tiles.table), kv_heads, splits](
            queries,
            pages,
            batch.blocks,
            tiles.table,
            tiles.rows,
            reach,
            sinks,
            output,
            partials,
            masses,
            scale * _LOG2_E.value,
            paging.window or _NO_WINDOW,
            pages.stride(0),
            heads,
            kv_heads,
            size,
            padded_size,
            tiles.queries,
            64 if padded_size <= 128 else 16,  # keys at a time, to stay within 99 KB
            num_warps=4 if tiles.queries * padded_size <= 8192 else 8,
            num_stages=3 if padded_size <= 256 else 2,
        )
        if splits > 1:
            grid = (len(tiles.rows), heads)
            _merge[grid](partials, masses, tiles.rows, output, splits, size, padded_size)
    return output.flatten(1)


def _splits(tiles: Tiles, kv_heads: int, processors: int) -> int:
    """It depends on no context's length, so that a graph can hold it."""
    wanted = (4 if tiles.short else 2) * processors // (len(tiles.table) * kv_heads)
    fewest = 4 if tiles.short else 1  # or one long chat would hold up a batch of short ones
    return int(min(max(wanted, fewest), _MOST_SPLITS.value))


@triton.jit(do_not_specialize=["window"])
def _attend(
    queries: tl.tensor,
    pages: tl.tensor,
    blocks: tl.tensor,
    tiles: tl.tensor,
    rows: tl.tensor,
    reach: tl.tensor,
    sinks: tl.tensor,
    output: tl.tensor,
    partials: tl.tensor,
    masses: tl.tensor,
    scale: float,
    window: int,
    block_stride: int,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    size: tl.constexpr,
    padded_size: tl.constexpr,
    tile_queries: tl.constexpr,
    tile_keys: tl.constexpr,
) -> None:
    tile = tiles + 4 * tl.program_id(0)
    count = tl.load(tile + 1)
    if count == 0:
        return
    position = tl.load(tile + 2)
    blocks += tl.load(tile + 3)
    kv_head = tl.program_id(1)
    splits = tl.num_programs(2)

    sharing: tl.constexpr = heads // kv_heads
    token = tl.arange(0, tile_queries) // sharing
    head = kv_head * sharing + tl.arange(0, tile_queries) % sharing
    live = token < count
    index = tl.load(tile) + token
    dimensions = tl.arange(0, padded_size)
    real = dimensions < size
    row = tl.load(rows + index, live, other=0)
    places = (row * heads + head)[:, None] * size + dimensions[None, :]
    inside = live[:, None] & real[None, :]
    query = tl.load(queries + places, inside, other=0.0)

    last = tl.load(reach + row, live, other=0)
    stop = tl.max(last) + 1
    horizon = tl.maximum(position + 1 - window, 0)
    piece = tl.cdiv(stop - horizon, splits * tile_keys) * tile_keys
    piece = tl.maximum(piece, _SHORTEST_PIECE)
    begin = horizon + tl.program_id(2) * piece
    end = tl.minimum(begin + piece, stop)

    # The peak starts finite, so that a query that sees nothing in this piece gets zeros, not NaN.
    peak = tl.full([tile_queries], -1e30, tl.float32)
    total = tl.zeros([tile_queries], tl.float32)
    if sinks is not None:  # one more score, which the first piece counts
        counted = live & (tl.program_id(2) == 0)
        peak = tl.where(counted, tl.load(sinks + head, counted, other=0.0) * _LOG2_E, peak)
        total = tl.where(counted, 1.0, total)
    mixed = tl.zeros([tile_queries, padded_size], tl.float32)
    for start in range(begin, end, tile_keys):
        at = start + tl.arange(0, tile_keys)
        stored = at < end
        block = tl.load(blocks + at // _PAGE, stored, other=0).to(tl.int64)
        slots = block * block_stride + ((at % _PAGE) * kv_heads + kv_head) * size
        keys = tl.load(
            pages + slots[None, :] + dimensions[:, None], stored[None, :] & real[:, None], other=0.0
        )
        values = tl.load(
            pages + _PAGE * kv_heads * size + slots[:, None] + dimensions[None, :],
            stored[:, None] & real[None, :],
            other=0.0,
        )
        age = (position + token)[:, None] - at[None, :]
        visible = stored[None, :] & (at[None, :] <= last[:, None]) & (age < window)
        scores = tl.where(visible, tl.dot(query, keys) * scale, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        fade = tl.exp2(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        mixed = tl.dot(weights.to(values.dtype), values, mixed * fade[:, None])
        peak = new_peak

    seen = total > 0
    total = tl.where(seen, total, 1.0)
    mixed /= total[:, None]
    if splits == 1:
        tl.store(output + places, mixed, inside)
    else:
        part = (index * heads + head) * splits + tl.program_id(2)
        tl.store(masses + part, tl.where(seen, peak + tl.log2(total), -float("inf")), live)
        tl.store(
            partials + part[:, None] * size + dimensions[None, :], mixed, inside & seen[:, None]
        )


@triton.jit(do_not_specialize=["splits"])
def _merge(
    partials: tl.tensor,
    masses: tl.tensor,
    rows: tl.tensor,
    output: tl.tensor,
    splits: int,
    size: tl.constexpr,
    padded_size: tl.constexpr,
) -> None:
    """A piece's mass is the base-two logarithm of the sum of its weights."""
    row = tl.load(rows + tl.program_id(0))
    if row < 0:
        return
    head = tl.program_id(1)
    heads = tl.num_programs(1)
    split = tl.arange(0, _MOST_SPLITS)
    parts = (tl.program_id(0) * heads + head) * splits + split
    mass = tl.load(masses + parts, split < splits, other=-float("inf"))
    dimensions = tl.arange(0, padded_size)
    written = (mass > -float("inf"))[:, None] & (dimensions < size)[None, :]
    pieces = tl.load(partials + parts[:, None] * size + dimensions[None, :], written, other=0.0)
    weights = tl.exp2(mass - tl.max(mass))
    mixed = tl.sum(pieces * weights[:, None], 0) / tl.sum(weights)
    tl.store(output + (row * heads + head) * size + dimensions, mixed, dimensions < size)
