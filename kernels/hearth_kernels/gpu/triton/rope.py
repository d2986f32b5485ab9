"""What comes before attention, in one launch: each head's norm and RoPE, and the KV write."""

from collections.abc import Sequence

import triton
import triton.language as tl
from torch import Tensor

from hearth_kernels.gpu.batch import Batch, Paging
from hearth_kernels.gpu.plain import HeadNorm
from hearth_kernels.ops import BLOCK_TOKENS, Rope

_PAGE = tl.constexpr(BLOCK_TOKENS)
_VALUES_AT_ONCE = 4096  # which fit the registers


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
    kv_heads, size = pages.shape[3:]
    padded_size = triton.next_power_of_2(size)
    most = _VALUES_AT_ONCE // padded_size
    queries = pages.new_empty(len(qkv), paging.heads, size)
    _rotate_and_store[(len(qkv),)](
        qkv,
        queries,
        pages,
        paging.slots if stores else None,
        batch.rotations(rope) if rope else None,
        batch.query_factors(growth) if growth else None,
        *(weight for weight, _ in norms),
        *(float(epsilon) for _, epsilon in norms),
        qkv.stride(0),
        pages.stride(0),
        len(rope.frequencies) if rope else 0,
        paging.heads,
        kv_heads,
        size,
        padded_size,
        *(min(triton.next_power_of_2(count), most) for count in (paging.heads, kv_heads)),
        num_warps=8,
    )
    return queries, pages


@triton.jit
def _rotate_and_store(
    qkv: tl.tensor,
    queries: tl.tensor,
    pages: tl.tensor,
    slots: tl.tensor,
    rotations: tl.tensor,
    factors: tl.tensor,
    query_norm: tl.tensor,
    key_norm: tl.tensor,
    value_norm: tl.tensor,
    query_epsilon: float,
    key_epsilon: float,
    value_epsilon: float,
    row_stride: int,
    block_stride: int,
    pairs: tl.constexpr,
    heads: tl.constexpr,
    kv_heads: tl.constexpr,
    size: tl.constexpr,
    padded_size: tl.constexpr,
    heads_at_once: tl.constexpr,
    kv_at_once: tl.constexpr,
) -> None:
    row = tl.program_id(0)
    source = qkv + row * row_stride
    dims = tl.arange(0, padded_size)[None, :]
    for first in range(0, heads, heads_at_once):
        head = first + tl.arange(0, heads_at_once)[:, None]
        inside = (head < heads) & (dims < size)
        q = source + head * size
        query = _prepare(q, dims, inside, query_norm, query_epsilon, rotations, pairs, size)
        if factors is not None:
            query *= tl.load(factors + row)
        tl.store(queries + (row * heads + head) * size + dims, query, inside)

    if slots is not None:
        slot = tl.load(slots + row)
        if slot >= 0:  # or the row is padding
            width: tl.constexpr = kv_heads * size
            page = pages + (slot // _PAGE).to(tl.int64) * block_stride + (slot % _PAGE) * width
            for first_kv in range(0, kv_heads, kv_at_once):
                kv_head = first_kv + tl.arange(0, kv_at_once)[:, None]
                real = (kv_head < kv_heads) & (dims < size)
                k = source + (heads + kv_head) * size
                key = _prepare(k, dims, real, key_norm, key_epsilon, rotations, pairs, size)
                value = _prepare(k + width, dims, real, value_norm, value_epsilon, None, 0, size)
                tl.store(page + kv_head * size + dims, key, real)
                tl.store(page + _PAGE * width + kv_head * size + dims, value, real)


@triton.jit
def _prepare(
    heads: tl.tensor,
    dims: tl.tensor,
    inside: tl.tensor,
    norm: tl.tensor,
    epsilon: float,
    rotations: tl.tensor,
    pairs: tl.constexpr,
    size: tl.constexpr,
) -> tl.tensor:
    x = tl.load(heads + dims, inside, other=0.0).to(tl.float32)
    if norm is not None:
        factor = tl.rsqrt(tl.sum(x * x, 1) / size + epsilon)[:, None]
        x *= factor * tl.load(norm + dims, dims < size, other=0.0)
    if rotations is not None:
        turns = dims < 2 * pairs
        partners = (dims + pairs) % (2 * pairs)
        partner = tl.load(heads + partners, inside & turns, other=0.0).to(tl.float32)
        if norm is not None:
            partner *= factor * tl.load(norm + partners, turns, other=0.0)
        rotation = rotations + tl.program_id(0) * 2 * pairs + dims % pairs
        sin = tl.load(rotation + pairs, turns, other=0.0)
        x = x * tl.load(rotation, turns, other=1.0) + partner * tl.where(dims < pairs, -sin, sin)
    return x
