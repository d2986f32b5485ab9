"""Every operation in plain PyTorch: what the kernels must agree with, and the last resort."""

from collections.abc import Callable, Sequence
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from hearth_kernels.ops import (
    BLOCK_TOKENS,
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Exchange,
    Experts,
    Filters,
    Geometry,
    KvCache,
    Linear,
    Logits,
    Network,
    Norm,
    Rope,
    Span,
    StateCache,
    given_rows,
    opening_span,
)
from hearth_kernels.weights import Weight

CPU = torch.device("cpu")
COLDEST = 1e-5  # any lower temperature is taken for zero


def rms_norm(x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
    runs = x.float().unflatten(-1, (x.shape[-1] // len(weight), len(weight)))
    return (F.rms_norm(runs, weight.shape, eps=epsilon) * weight).flatten(-2).to(x.dtype)


def rope(x: Tensor, angles: Tensor, factor: float = 1.0) -> Tensor:
    """x: [tokens, heads, head size]; angles: [tokens, pairs that turn]."""
    cos, sin = ((factor * each)[:, None].to(x.dtype) for each in (angles.cos(), angles.sin()))
    pairs = angles.shape[1]
    a, b, rest = x[..., :pairs], x[..., pairs : 2 * pairs], x[..., 2 * pairs :]
    return torch.cat([a * cos - b * sin, b * cos + a * sin, rest], dim=-1)


def attend(
    queries: Tensor, keys: Tensor, values: Tensor, visible: Tensor, sinks: Tensor | None = None
) -> Tensor:
    """The three are [tokens, heads, head size], and `visible` is [queries, keys]."""
    # The heads that share a key become rows of one, which spares a copy of the keys for each.
    grouped = queries.reshape(len(queries), keys.shape[1], -1, keys.shape[2]).transpose(0, 1)
    mask = visible[:, None].expand(-1, grouped.shape[2], -1).flatten(0, 1)
    q, k, v = grouped.flatten(1, 2)[None], keys.transpose(0, 1)[None], values.transpose(0, 1)[None]
    if sinks is not None:  # a key and a value of zeros, whose whole score is in the mask
        k, v = F.pad(k, (0, 0, 0, 1)), F.pad(v, (0, 0, 0, 1))
        hidden = torch.where(mask, 0, -torch.inf).expand(keys.shape[1], -1, -1)
        scores = sinks.view(keys.shape[1], 1, -1).expand(-1, len(queries), -1).flatten(1)
        mask = torch.cat([hidden, scores[..., None]], dim=-1).to(q.dtype)[None]
    mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=1.0)
    return mixed.reshape(grouped.shape).transpose(0, 1).flatten(1)


def gate(gates: Tensor, x: Tensor, activation: Activation) -> Tensor:
    match activation.kind:
        case "silu":
            return F.silu(gates) * x
        case "gelu":
            return F.gelu(gates, approximate="tanh") * x
        case "sigmoid":
            return gates.sigmoid() * x
        case "clamped":
            gates, limit = gates.clamp(max=activation.limit), activation.limit
            return gates * (activation.slope * gates).sigmoid() * (x.clamp(-limit, limit) + 1)


def route(scores: Tensor, active: int, normalize: bool) -> tuple[Tensor, Tensor]:
    """Each row's chosen experts and their shares, both [rows, active]."""
    ranked, experts = scores.float().sort(descending=True, stable=True)
    shares = (ranked[:, :active] if normalize else ranked).softmax(-1)
    return experts[:, :active], shares[:, :active]


def state_parts(state: Tensor, shape: StateCache) -> tuple[Tensor, Tensor]:
    """Views of one layer's: [value heads, key size, value size], then [taps - 1, channels]."""
    matrices = (shape.value_heads, shape.key_size, shape.value_size)
    history = (shape.taps - 1) * shape.channels
    return state[:-history].view(matrices), state[-history:].view(-1, shape.channels)


class ReferenceOps:
    """One batch, over the tensors of `empty_pools`. It has both the plain and the fused forms."""

    def __init__(
        self,
        geometry: Geometry,
        spans: Sequence[Span],
        pools: Sequence[Tensor],
        fetch: Callable[[Weight], Tensor],
    ) -> None:
        self.geometry, self.spans, self.pools, self.fetch = geometry, spans, pools, fetch
        self.lengths = [len(span.tokens) for span in spans]
        self.positions = self._indices(
            [span.position + offset for span in spans for offset in range(len(span.tokens))]
        )

    def embed(self, embedding: Embedding) -> Tensor:
        tokens = self._indices([token for span in self.spans for token in span.tokens])
        if embedding.stand_in is not None:
            for place, _ in given_rows(self.spans):
                tokens[place] = embedding.stand_in
        x = self.look_up(embedding.table, tokens) * embedding.factor
        if embedding.stand_in is None:
            for place, rows in given_rows(self.spans):
                x[place] = torch.from_numpy(rows).to(x)
        return x

    def look_up(self, table: Weight, tokens: Tensor) -> Tensor:
        return self.fetch(table)[tokens]

    def norm(self, x: Tensor, norm: Norm | None) -> Tensor:
        return rms_norm(x, self.fetch(norm.weight), norm.epsilon) if norm else x

    def linear(self, x: Tensor, linear: Linear) -> Tensor:
        bias = self.fetch(linear.bias) if linear.bias else None
        return F.linear(x, self.fetch(linear.weight), bias)

    def glu(self, x: Tensor, activation: Activation) -> Tensor:
        gates, values = x.chunk(2, dim=-1)
        return gate(gates, values, activation)

    def gate(self, gates: Tensor, x: Tensor, activation: Activation) -> Tensor:
        return gate(gates, x, activation)

    def add(self, x: Tensor, y: Tensor) -> Tensor:
        return x + y

    def scale(self, x: Tensor, factor: Weight) -> Tensor:
        return (x * self.fetch(factor)).to(x.dtype)

    def softcap(self, x: Tensor, cap: float) -> Tensor:
        return cap * (x / cap).tanh()

    def columns(self, x: Tensor, start: int, stop: int) -> Tensor:
        return x[:, start:stop].contiguous()

    def attention(self, qkv: Tensor, attention: Attention) -> Tensor:
        shape = self.geometry.caches[attention.cache]
        heads = qkv.unflatten(-1, (-1, shape.head_size))
        keys, values = self.pools[attention.cache][:, attention.layer].unbind(1)
        q = self._turn(self.norm(heads[:, : attention.heads], attention.query_norm), attention.rope)
        q = q * attention.scale
        if attention.growth:
            rate, period = attention.growth
            q *= 1 + rate * (self.positions // period).log1p()[:, None, None]
        if not attention.borrows_kv:
            k, v = heads[:, attention.heads :].chunk(2, dim=1)
            blocks = [
                span.blocks[attention.cache][position // BLOCK_TOKENS]
                for span in self.spans
                for position in range(span.position, span.position + len(span.tokens))
            ]
            slots = self._indices(blocks), self.positions % BLOCK_TOKENS
            keys[slots] = self._turn(self.norm(k, attention.key_norm), attention.rope)
            values[slots] = self.norm(v, attention.value_norm)

        mixed, sinks = [], self.fetch(attention.sinks) if attention.sinks else None
        for span, queries in zip(self.spans, q.split(self.lengths), strict=True):
            seen, visible = self._visible(span, shape, attention)
            slots = (
                self._indices(span.blocks[attention.cache])[seen // BLOCK_TOKENS],
                seen % BLOCK_TOKENS,
            )
            mixed.append(attend(queries, keys[slots], values[slots], visible, sinks))
        return torch.cat(mixed)

    def delta_rule(self, qkv: Tensor, gates: Tensor, rule: DeltaRule) -> Tensor:
        b, a = gates.float().chunk(2, dim=-1)
        decays = (-self.fetch(rule.rates) * F.softplus(a + self.fetch(rule.biases))).exp()
        pieces = (each.split(self.lengths) for each in (qkv.float(), b.sigmoid(), decays))
        mixed = [self._recur(rule, *each) for each in zip(self.spans, *pieces, strict=True)]
        return torch.cat(mixed).to(qkv.dtype)

    def experts(self, x: Tensor, scores: Tensor, experts: Experts) -> Tensor:
        return self.mixture(x, scores, experts, None, None)

    def receive(self, width: int, action: Exchange) -> Tensor:
        return self.exchange(self.pools[0].new_zeros(len(self.positions), width), action)

    def exchange(self, x: Tensor, action: Exchange) -> Tensor:
        action(rows := x.float().contiguous())
        return rows.to(x.dtype)

    def select(self, x: Tensor) -> Tensor:
        pieces = zip(self.spans, x.split(self.lengths), strict=True)
        return torch.cat([rows[len(rows) - span.outputs :] for span, rows in pieces])

    def width(self, x: Tensor) -> int:
        return x.shape[1]

    def product(
        self, x: Tensor, linear: Linear, norm: Norm | None, residual: Tensor | None
    ) -> Tensor:
        product = self.linear(self.norm(x, norm), linear)
        return product if residual is None else residual + product

    def gated_product(
        self, x: Tensor, gate_and_up: Linear, norm: Norm | None, activation: Activation
    ) -> Tensor:
        return self.glu(self.product(x, gate_and_up, norm, None), activation)

    def mixture(
        self,
        x: Tensor,
        scores: Tensor,
        experts: Experts,
        norm: Norm | None,
        residual: Tensor | None,
    ) -> Tensor:
        chosen, shares = route(scores, experts.active, experts.normalize)
        if experts.scales:
            shares = shares * self.fetch(experts.scales)[chosen]
        shares = torch.zeros_like(scores).scatter(1, chosen, shares.to(scores.dtype))
        total = torch.zeros_like(x) if residual is None else residual.clone()
        pairs = zip(experts.gate_and_up, experts.down, strict=True)
        for expert, (gate_and_up, down) in enumerate(pairs, experts.first):
            rows = self.rows_for(shares[:, expert])
            hidden = self.gated_product(x[rows], gate_and_up, norm, experts.activation)
            total[rows] += shares[rows, expert, None] * self.product(hidden, down, None, None)
        return total

    def rows_for(self, shares: Tensor) -> Tensor:
        """The rows that an expert with these shares computes."""
        return shares.nonzero()[:, 0]

    def _turn(self, x: Tensor, turning: Rope | None) -> Tensor:
        if turning is None:
            return x
        places = self.positions[:, None].repeat(1, 3)
        for span, rows in zip(self.spans, places.split(self.lengths), strict=True):
            if turning.axes and span.places is not None:
                rows.copy_(torch.from_numpy(span.places))
        frequencies = torch.tensor(turning.frequencies, device=x.device)
        if turning.long_frequencies:
            is_long = self._indices([span.is_long for span in self.spans for _ in span.tokens])
            long = frequencies.new_tensor(turning.long_frequencies)
            frequencies = torch.stack([frequencies, long])[is_long]
        return rope(x, places[:, list(turning.axes or [0])] * frequencies, turning.factor)

    def _visible(self, span: Span, shape: KvCache, attention: Attention) -> tuple[Tensor, Tensor]:
        """The positions that any of a span's tokens sees, and which of them each one does."""
        end = span.position + len(span.tokens)
        window, device = shape.window or end, self.positions.device
        seen = torch.arange(max(0, span.position - window + 1), end, device=device)
        own = torch.arange(span.position, end, device=device)[:, None]
        last = own.clone()
        for start, stop in span.together if attention.sees_ahead else ():
            last[start:stop] = span.position + stop - 1
        return seen, (own - window < seen) & (seen <= last)

    def _recur(
        self, rule: DeltaRule, span: Span, qkv: Tensor, strengths: Tensor, decays: Tensor
    ) -> Tensor:
        shape, use, pool = self.geometry.state, span.state, self.pools[-1][:, rule.layer]
        if shape is None or use is None:
            raise ValueError("A recurrent layer needs each span's state.")
        state = torch.zeros_like(pool[0]) if use.source is None else pool[use.source].clone()
        matrices, history = state_parts(state, shape)
        inputs = torch.cat([history, qkv])
        convolved = F.silu((inputs.unfold(0, shape.taps, 1) * self.fetch(rule.convolution)).sum(-1))
        qk = convolved[:, : 2 * shape.key_heads * shape.key_size].unflatten(1, (-1, shape.key_size))
        qk = qk * (qk.square().sum(-1, keepdim=True) + 1e-6).rsqrt()
        q, k = qk.repeat_interleave(shape.value_heads // shape.key_heads, dim=1).chunk(2, dim=1)
        v = convolved[:, 2 * shape.key_heads * shape.key_size :].unflatten(1, (q.shape[1], -1))
        mixed = torch.empty_like(v)
        for token in range(len(qkv)):
            matrices *= decays[token, :, None, None]
            change = strengths[token, :, None] * (v[token] - (k[token, :, None] @ matrices)[:, 0])
            matrices.addcmul_(k[token, :, :, None], change[:, None])
            mixed[token] = (q[token, :, None] @ matrices)[:, 0]
            for block in (block for count, block in use.saves if count == token + 1):
                history.copy_(inputs[token + 1 : token + shape.taps])
                pool[block] = state
        return mixed.flatten(1).mul_(shape.key_size**-0.5)

    def _indices(self, values: Sequence[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.pools[0].device)


def empty_pools(
    geometry: Geometry, blocks: Sequence[int], dtype: torch.dtype, device: torch.device
) -> list[Tensor]:
    """KV is [blocks, layers, key or value, tokens, heads, size]; state is [blocks, layers, all]."""
    pools = []
    for shape, count in zip(geometry.pools, blocks, strict=True):
        if isinstance(shape, KvCache):
            size = (count, shape.layers, 2, BLOCK_TOKENS, shape.kv_heads, shape.head_size)
            pools.append(torch.empty(size, dtype=dtype, device=device))
        else:
            each = shape.values_per_block // max(shape.layers, 1)
            pools.append(torch.empty(count, shape.layers, each, device=device))
    return pools


class BlockCopies:
    """For a runner whose pools are tensors of blocks."""

    _pools: list[Tensor]

    def read_block(self, pool: int, block: int) -> memoryview:
        return self._pools[pool][block].cpu().flatten().view(torch.uint8).numpy().data

    def write_block(self, pool: int, block: int, data: memoryview) -> None:
        if data.nbytes:
            stored = torch.frombuffer(bytearray(data), dtype=self._pools[pool].dtype)
            self._pools[pool][block].view(-1).copy_(stored)


class ReferenceRunner(BlockCopies):
    def __init__(self, network: Network, blocks: Sequence[int]) -> None:
        self._network = network
        self._pools = empty_pools(network.geometry, blocks, torch.float32, CPU)
        self.block_bytes = tuple(pool[0].nbytes for pool in self._pools)
        self.weight_bytes = 0

        @cache
        def fetch(weight: Weight) -> Tensor:
            tensor = weight.read().float()
            self.weight_bytes += tensor.nbytes
            return tensor

        self._fetch = fetch
        self.run([opening_span(network.geometry, [0])])  # fetches every weight

    def run(self, spans: Sequence[Span]) -> Logits:
        ops = ReferenceOps(self._network.geometry, spans, self._pools, self._fetch)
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

    def load(self, network: Network, blocks: Sequence[int]) -> ReferenceRunner:
        return ReferenceRunner(network, blocks)

    def sample(self, logits: Logits, filters: Filters, key: int) -> int:
        return sample(torch.from_numpy(logits), filters, key)
