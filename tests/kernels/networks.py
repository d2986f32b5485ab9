"""Made-up networks that between them use every operation in every way, at awkward sizes."""

import random
import zlib

import numpy as np
import torch

from hearth_kernels.ops import (
    Activation,
    Attention,
    DeltaRule,
    Embedding,
    Experts,
    Geometry,
    KvCache,
    Linear,
    Norm,
    Rope,
    StateCache,
)
from hearth_kernels.weights import Weight

VOCABULARY, WIDTH = 301, 72
ACTIVATIONS = [*map(Activation, ("silu", "gelu", "sigmoid")), Activation("clamped", 1.7, 0.9)]


def weight(name, *shape, spread=1.0, mean=0.0):
    """The same numbers for the same name."""

    def source(ranges, device):
        chance = torch.Generator().manual_seed(zlib.crc32(name.encode()))
        whole = mean + spread * torch.randn(shape, generator=chance)
        return whole[tuple(slice(each.start, each.stop) for each in ranges)]

    return Weight(name, shape, source)


def linear(name, outputs, inputs, *, bias=False, **options):
    biases = weight(f"{name}.bias", outputs, spread=0.3) if bias else None
    return Linear(weight(name, outputs, inputs, spread=inputs**-0.5), biases, **options)


def norm(name, size, epsilon=1e-5):
    return Norm(weight(name, size, spread=0.2, mean=1), epsilon)


class MadeUp:
    geometry = Geometry((KvCache(0, 1, 16),), VOCABULARY)
    fingerprint = "1"

    @property
    def name(self):
        return type(self).__name__

    def typical_tokens(self):
        return random.Random(0).choices(range(VOCABULARY), k=70)

    def forward(self, ops):
        x = self.body(ops, ops.embed(Embedding(weight("table", VOCABULARY, WIDTH, spread=2), 0.5)))
        x = ops.norm(ops.select(x), norm("last", WIDTH))
        return ops.softcap(ops.linear(x, linear("head", VOCABULARY, WIDTH, sensitive=True)), 3.0)


class Attending(MadeUp):
    geometry = Geometry(
        (KvCache(3, 2, 20, 37), KvCache(0, 3, 8), KvCache(1, 1, 512), KvCache(1, 2, 16, 140)),
        VOCABULARY,
    )
    layers = (
        Attention(0, 1, 6, 0.3, Rope((1.0, 0.3, 0.02), 1.2, (2, 0, 1)), sees_ahead=True),
        Attention(
            0,
            0,
            2,
            0.2,
            Rope(tuple(0.6**i for i in range(10))),
            norm("query", 20),
            norm("key", 20, epsilon=0.3),
            Norm(Weight.constant(1, 20), 1e-6),
            sinks=weight("sinks", 2, mean=2),
        ),
        Attention(2, 0, 2, 0.05, growth=(0.4, 50), sees_ahead=True),
        Attention(0, 1, 4, 0.3, Rope((1.0, 0.3, 0.02)), norm("query", 20), borrows_kv=True),
        Attention(3, 0, 14, 0.3, Rope((0.5,) * 8), sinks=weight("more sinks", 14, spread=30)),
        Attention(0, 2, 2, 0.3, value_norm=Norm(Weight.constant(1, 20), 1e-6)),
    )

    def body(self, ops, x):
        for index, layer in enumerate(self.layers):
            cache = self.geometry.caches[layer.cache]
            queries, keys = layer.heads * cache.head_size, cache.kv_heads * cache.head_size
            outputs = queries + (0 if layer.borrows_kv else 2 * keys)
            normed = ops.norm(x, norm("before", WIDTH))
            mixed = ops.attention(ops.linear(normed, linear(f"qkv{index}", outputs, WIDTH)), layer)
            x = ops.add(x, ops.linear(mixed, linear(f"out{index}", WIDTH, queries)))
        return x


class Gating(MadeUp):
    def body(self, ops, x):
        for index, activation in enumerate(ACTIVATIONS):
            # One matrix serves with a norm and without, gated and plain.
            both = linear("both", 2 * WIDTH, WIDTH, bias=True)
            normed = ops.norm(x, norm(f"norm{index}", WIDTH))
            x = ops.add(x, ops.glu(ops.linear(normed, both), activation))
            halves = ops.norm(ops.linear(x, both), norm("runs", 18))
            single = ops.linear(x, linear("single", 1, WIDTH, exact=True))
            x = ops.add(x, ops.gate(single, ops.glu(halves, activation), activation))
            x = ops.scale(x, Weight.constant(0.7))
        # By now a buffer of this width is free, and this table must not be looked up into it.
        extra = ops.embed(Embedding(weight("extra", VOCABULARY, 2 * WIDTH), 1.5, stand_in=7))
        return ops.add(x, ops.columns(extra, 5, 5 + WIDTH))


class Mixing(MadeUp):
    def body(self, ops, x):
        # The choices follow from the table alone, so that rounding tips none.
        scores = ops.linear(x, linear("router", 6, WIDTH, bias=True, exact=True))
        for index, activation in enumerate(ACTIVATIONS[1::2]):
            held = range(index, 6 - index)
            experts = Experts(
                tuple(linear(f"up{index}.{each}", 80, WIDTH, bias=True) for each in held),
                tuple(linear(f"down{index}.{each}", WIDTH, 40, bias=True) for each in held),
                active=2,
                normalize=not index,
                activation=activation,
                scales=weight("scales", 6, spread=0.5, mean=1),
                first=index,
            )
            if index:
                x = ops.add(x, ops.experts(ops.norm(x, norm("norm", WIDTH)), scores, experts))
            else:
                x = ops.add(ops.experts(x, scores, experts), x)
        return x


class Recurring(MadeUp):
    geometry = Geometry((KvCache(0, 1, 16),), VOCABULARY, StateCache(2, 2, 4, 10, 37, 4))

    def body(self, ops, x):
        channels = self.geometry.state.channels
        for layer in (1, 0):
            rates = weight(f"rates{layer}", 4, spread=2, mean=-3).mapped("exp", torch.exp)
            convolution = weight(f"convolution{layer}", channels, 4, spread=0.5)
            rule = DeltaRule(layer, convolution, rates, weight(f"biases{layer}", 4))
            qkv = ops.linear(x, linear(f"qkv{layer}", channels, WIDTH))
            gates = ops.linear(x, linear(f"gates{layer}", 8, WIDTH, exact=True))
            mixed = ops.norm(ops.delta_rule(qkv, gates, rule), norm("heads", 37, epsilon=0.01))
            x = ops.add(x, ops.linear(mixed, linear(f"out{layer}", WIDTH, 4 * 37)))
        return x


NETWORKS = [Attending, Gating, Mixing, Recurring]


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
