"""Every operation in plain PyTorch: what the kernels must agree with, and the last resort."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.ops import (
    BLOCK_TOKENS,
    Attention,
    Exchange,
    Experts,
    Filters,
    Geometry,
    Linear,
    Logits,
    Network,
    Norm,
    Span,
    given_rows,
)
from hearth_kernels.weights import Weight

CPU = torch.device("cpu")
COLDEST = 1e-5  # any lower temperature is taken for zero


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    return F.rms_norm(x.float(), x.shape[-1:], eps=epsilon).to(x.dtype) * weight


def rope(x: Tensor, angles: Tensor) -> Tensor:
    """x: [tokens, heads, head size]; angles: [tokens, head size / 2]."""
    cos, sin = angles.cos()[:, None].to(x.dtype), angles.sin()[:, None].to(x.dtype)
    a, b = x.chunk(2, dim=-1)
    return torch.cat([a * cos - b * sin, b * cos + a * sin], dim=-1)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, window: int | None, score_factor: float
) -> Tensor:
    """All are [tokens, heads, head size]. The queries are those of the last keys."""
    visible = torch.ones(len(queries), len(keys), dtype=torch.bool, device=queries.device)
    visible = visible.tril(len(keys) - len(queries))
    if window:
        visible = visible.triu(len(keys) - len(queries) - window + 1)
    scale = score_factor * queries.shape[-1] ** -0.5
    # The heads that share a key become rows of one, which spares a copy of the keys for each.
    grouped = queries.reshape(len(queries), keys.shape[1], -1, keys.shape[2]).transpose(0, 1)
    visible = visible[:, None].expand(-1, grouped.shape[2], -1).flatten(0, 1)
    q, k, v = grouped.flatten(1, 2)[None], keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
    mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=visible, scale=scale)
    return mixed.reshape(grouped.shape).transpose(0, 1).flatten(1)


def swiglu(gate_and_up: Tensor) -> Tensor:
    gate, up = gate_and_up.chunk(2, dim=-1)
    return F.silu(gate) * up


def route(scores: Tensor, active: int, normalize: bool) -> tuple[Tensor, Tensor]:
    """Each row's chosen experts and their shares, both [rows, active]."""
    ranked, experts = scores.float().sort(descending=True, stable=True)
    shares = (ranked[:, :active] if normalize else ranked).softmax(-1)
    return experts[:, :active], shares[:, :active]


class ReferenceOps:
    """One batch. The cache is [blocks, layers, key or value, tokens, KV heads, head size]."""

    def __init__(
        self,
        geometry: Geometry,
        spans: Sequence[Span],
        kv_cache: Tensor,
        fetch: Callable[[Weight], Tensor],
    ) -> None:
        self.geometry, self.spans, self.kv_cache, self.fetch = geometry, spans, kv_cache, fetch
        places = [
            (position, span.blocks[position // BLOCK_TOKENS])
            for span in spans
            for position in range(span.position, span.position + len(span.tokens))
        ]
        self.positions, self.blocks = self._indices(places).T
        frequencies = torch.tensor(geometry.frequencies, device=kv_cache.device)
        self.angles = self.positions[:, None] * frequencies

    def embed(self, table: Weight) -> Tensor:
        tokens = self._indices([token for span in self.spans for token in span.tokens])
        x = self.fetch(table)[tokens]
        for place, rows in given_rows(self.spans):
            x[place] = torch.from_numpy(rows).to(x)
        return x

    def linear(
        self, x: Tensor, linear: Linear, *, norm: Norm | None = None, residual: Tensor | None = None
    ) -> Tensor:
        bias = self.fetch(linear.bias) if linear.bias else None
        product = F.linear(self.normalize(x, norm), self.fetch(linear.weight), bias)
        return product if residual is None else residual + product

    def swiglu(self, x: Tensor, gate_and_up: Linear, *, norm: Norm) -> Tensor:
        return swiglu(self.linear(x, gate_and_up, norm=norm))

    def attention(self, qkv: Tensor, attention: Attention) -> Tensor:
        shape = self.geometry
        heads = qkv.unflatten(-1, (-1, shape.head_size))
        q, k, v = heads.split([shape.heads, shape.kv_heads, shape.kv_heads], dim=1)
        q = rope(self.normalize(q, attention.query_norm), self.angles)
        k = rope(self.normalize(k, attention.key_norm), self.angles)
        keys, values = self.kv_cache[:, attention.layer].unbind(1)
        keys[self.blocks, self.positions % BLOCK_TOKENS] = k
        values[self.blocks, self.positions % BLOCK_TOKENS] = v

        mixed = []
        lengths = [len(span.tokens) for span in self.spans]
        for span, queries in zip(self.spans, q.split(lengths), strict=True):
            blocks, end = self._indices(span.blocks), span.position + len(queries)
            k, v = (pages[blocks].flatten(0, 1)[:end] for pages in (keys, values))
            mixed.append(attend(queries, k, v, attention.window, attention.score_factor))
        return torch.cat(mixed)

    def experts(
        self, x: Tensor, experts: Experts, *, norm: Norm, residual: Tensor | None
    ) -> Tensor:
        scores = self.score_experts(x, experts.router, norm)
        chosen, shares = route(scores, experts.active, experts.normalize)
        shares = torch.zeros_like(scores).scatter(1, chosen, shares.to(scores.dtype))
        total = torch.zeros_like(x) if residual is None else residual.clone()
        pairs = zip(experts.gate_and_up, experts.down, strict=True)
        for expert, (gate_and_up, down) in enumerate(pairs, experts.first):
            rows = self.rows_for(shares[:, expert])
            result = self.linear(self.swiglu(x[rows], gate_and_up, norm=norm), down)
            total[rows] += shares[rows, expert, None] * result
        return total

    def score_experts(self, x: Tensor, router: Linear, norm: Norm) -> Tensor:
        return self.linear(x, router, norm=norm)

    def rows_for(self, shares: Tensor) -> Tensor:
        """The rows that an expert with these shares computes."""
        return shares.nonzero()[:, 0]

    def receive(self, width: int, action: Exchange) -> Tensor:
        return self.exchange(self.kv_cache.new_zeros(len(self.positions), width), action)

    def exchange(self, x: Tensor, action: Exchange) -> Tensor:
        action(rows := x.float().contiguous())
        return rows.to(x.dtype)

    def select(self, x: Tensor) -> Tensor:
        pieces = zip(self.spans, x.split([len(span.tokens) for span in self.spans]), strict=True)
        return torch.cat([rows[len(rows) - span.outputs :] for span, rows in pieces])

    def normalize(self, x: Tensor, norm: Norm | None) -> Tensor:
        return rms_norm(x, self.fetch(norm.weight), norm.epsilon) if norm else x

    def _indices(self, values: Sequence[object]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.kv_cache.device)


def empty_cache(shape: Geometry, blocks: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    size = (blocks, shape.layers, 2, BLOCK_TOKENS, shape.kv_heads, shape.head_size)
    return torch.empty(size, dtype=dtype, device=device)


class BlockCopies:
    """For a runner whose cache is a tensor of blocks."""

    _cache: Tensor

    def read_block(self, block: int) -> memoryview:
        return self._cache[block].cpu().flatten().view(torch.uint8).numpy().data

    def write_block(self, block: int, data: memoryview) -> None:
        stored = torch.frombuffer(bytearray(data), dtype=self._cache.dtype)
        self._cache[block].view(-1).copy_(stored)


class ReferenceRunner(BlockCopies):
    def __init__(self, network: Network, blocks: int) -> None:
        self._network = network
        self._cache = empty_cache(network.geometry, blocks, torch.float32, CPU)
        self.block_bytes = self._cache[0].nbytes
        self.weight_bytes = 0

        @cache
        def fetch(weight: Weight) -> Tensor:
            tensor = weight.read().float()
            self.weight_bytes += tensor.nbytes
            return tensor

        self._fetch = fetch
        self.run([Span([0], 0, [0], 1)])  # fetches every weight

    def run(self, spans: Sequence[Span]) -> Logits:
        ops = ReferenceOps(self._network.geometry, spans, self._cache, self._fetch)
        return self._network.forward(ops).numpy()


def _scramble(x: Tensor) -> Tensor:
    """MurmurHash3's finalizer, on 32-bit numbers held in 64."""
    x = (x ^ (x >> 16)) * 0x85EBCA6B & 0xFFFFFFFF
    x = (x ^ (x >> 13)) * 0xC2B2AE35 & 0xFFFFFFFF
    return x ^ (x >> 16)


def waits(size: int, low: Tensor, high: Tensor) -> Tensor:
    """An exponentially distributed number for each token, from the two halves of a key."""
    tokens = torch.arange(size, device=low.device)
    noise = _scramble(_scramble(tokens ^ low) + high & 0xFFFFFFFF)
    return -(-((noise >> 1).double() + 0.5) / 2**31).log1p()


def sample(logits: Tensor, filters: Filters, key: int) -> int:
    """Each token arrives after a keyed exponential time over its weight, and the first wins."""
    if filters.temperature < COLDEST:
        return int(logits.argmax())
    weights = ((logits - logits.max()).double() / filters.temperature).exp()
    ranked = weights.sort(descending=True).values
    if 0 < filters.top_k < len(ranked):
        ranked = ranked[ranked >= ranked[filters.top_k - 1]]
    if filters.top_p < 1:
        heavier = ranked.cumsum(0) - ranked
        ranked = ranked[: max(1, int((heavier < filters.top_p * ranked.sum()).sum()))]
    weights[weights < max(float(ranked[-1]), filters.min_p)] = 0
    halves = torch.tensor([key & 0xFFFFFFFF, key >> 32])
    return int((weights / waits(len(logits), *halves)).argmax())


class ReferenceBackend:
    """On the host, in float32."""

    name = "PyTorch reference on cpu, float32"
    weight_bits = 32.0
    kv_bits = 32

    def __init__(self, threads: int) -> None:
        torch.set_num_threads(threads)

    def device_memory(self) -> None:
        return None

    def load(self, network: Network, blocks: int) -> ReferenceRunner:
        return ReferenceRunner(network, blocks)

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        return sample(torch.from_numpy(logits), filters, key)
