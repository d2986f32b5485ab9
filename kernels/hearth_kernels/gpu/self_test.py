"""A small random network that uses every kernel, for checking a GPU without a model."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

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
    Ops,
    Rope,
    Rows,
    StateCache,
)
from hearth_kernels.weights import Coding, Quantized, Weight

_WIDTH, _EXPERTS, _VOCABULARY = 512, 4, 3000
_STATE = StateCache(1, key_heads=2, value_heads=4, key_size=128, value_size=128, taps=4)


class Format(NamedTuple):
    coding: Coding
    group: int
    has_zeros: bool = False  # of its own for each group
    has_offsets: bool = False


_AWQ, _FP8, _MXFP4 = Format("int4", 128, has_zeros=True), Format("fp8", 128), Format("fp4", 32)
_Q5_K, _Q6_K, _Q8_0 = Format("int5", 32, has_offsets=True), Format("int6", 16), Format("int8", 32)


class SelfTestNetwork:
    name = fingerprint = "specimen"
    geometry = Geometry(
        (KvCache(1, 1, 128, window=200), KvCache(1, 1, 256), KvCache(1, 1, 512)),
        _VOCABULARY,
        _STATE,
    )

    def forward(self, ops: Ops[Rows]) -> Rows:
        table = _random("table", (_VOCABULARY, _WIDTH))
        x = ops.embed(Embedding(table, factor=20.0))
        x = self._attend(ops, x, _AWQ, 0, Attention(0, 0, 4, 0.1, _rope(64)))
        x = self._attend(ops, x, _Q8_0, 1, Attention(1, 0, 2, 0.1, _rope(32, axes=3)))
        x = self._attend(ops, x, _Q6_K, 2, Attention(2, 0, 2, 0.05, _rope(256), sees_ahead=True))
        x = self._attend(ops, x, _FP8, 3, Attention(1, 0, 2, 0.1, borrows_kv=True))
        x = self._recur(ops, x)
        x = self._mix(ops, x, None, Activation("gelu"))
        x = self._mix(ops, x, _MXFP4, Activation("clamped", 1.702, 1.0))
        hidden = ops.linear(ops.norm(ops.select(x), _norm(_WIDTH)), _linear("up", 2 * _WIDTH))
        logits = ops.linear(ops.glu(hidden, Activation()), Linear(table))
        return ops.softcap(ops.scale(logits, Weight.constant(3)), 5.0)

    def typical_tokens(self) -> Sequence[int]:
        return range(64)

    def _attend(self, ops: Ops[Rows], x: Rows, form: Format, layer: int, how: Attention) -> Rows:
        size = self.geometry.caches[how.cache].head_size
        qkv = _linear(f"qkv {layer}", (how.heads + 2 * (not how.borrows_kv)) * size, form)
        if layer == 0:
            qkv = replace(qkv, bias=_random("bias", qkv.weight.shape[:1]))
            how = replace(how, sinks=_random("sinks", (how.heads,)), growth=(0.1, 64))
        else:
            how = replace(how, query_norm=_norm(size), key_norm=_norm(size), value_norm=_norm(size))
        mixed = ops.attention(ops.linear(ops.norm(x, _norm(_WIDTH)), qkv), how)
        out = _linear(f"out {layer}", _WIDTH, form, how.heads * size)
        return ops.add(x, ops.norm(ops.linear(mixed, out), _norm(_WIDTH)))

    def _recur(self, ops: Ops[Rows], x: Rows) -> Rows:
        heads, normed = _STATE.value_heads, ops.norm(x, _norm(_WIDTH))
        rule = DeltaRule(
            0,
            _random("convolution", (_STATE.channels, _STATE.taps)),
            _random("rates", (heads,)).mapped("abs", torch.abs),
            _random("biases", (heads,)),
        )
        both = ops.linear(normed, _linear("qkvz", _STATE.channels + _WIDTH, _Q5_K))
        gates = ops.linear(normed, replace(_linear("gates", 2 * heads), exact=True))
        z = ops.columns(both, _STATE.channels, _STATE.channels + _WIDTH)
        mixed = ops.delta_rule(ops.columns(both, 0, _STATE.channels), gates, rule)
        mixed = ops.gate(z, ops.norm(mixed, _norm(_STATE.value_size)), Activation())
        share = ops.linear(normed, replace(_linear("share", 1), exact=True))
        return ops.add(x, ops.gate(share, mixed, Activation("sigmoid")))

    def _mix(self, ops: Ops[Rows], x: Rows, form: Format | None, activation: Activation) -> Rows:
        experts = Experts(
            gate_and_up=tuple(_linear(f"up {i}", 2 * _WIDTH, form) for i in range(_EXPERTS)),
            down=tuple(_linear(f"down {i}", _WIDTH, form) for i in range(_EXPERTS)),
            active=2,
            normalize=True,
            activation=activation,
            scales=_random("scales", (_EXPERTS,)),
        )
        normed = ops.norm(x, _norm(_WIDTH))
        scores = ops.linear(normed, replace(_linear("router", _EXPERTS), exact=True))
        return ops.add(x, ops.experts(normed, scores, experts))


def _rope(pairs: int, axes: int = 0) -> Rope:
    frequencies = tuple(1e4 ** (-pair / pairs) for pair in range(pairs))
    return Rope(frequencies, 1.1, tuple(pair % axes for pair in range(pairs)) if axes else ())


def _norm(size: int) -> Norm:
    return Norm(_random(f"norm {size}", (size,)), 1e-6)


def _linear(name: str, outputs: int, form: Format | None = None, inputs: int = _WIDTH) -> Linear:
    return Linear(_random(f"{name} {form}", (outputs, inputs), form))


def _random(name: str, shape: tuple[int, ...], form: Format | None = None) -> Weight:
    def source(_: Sequence[range], device: torch.device | str) -> torch.Tensor | Quantized:
        chance = np.random.default_rng(list(name.encode()))
        if form is None:
            spread = 1 if len(shape) == 1 else shape[1] ** -0.5
            return torch.from_numpy(chance.normal(0, spread, shape)).to(device, torch.float32)
        levels, grouped = 1 << int(form.coding[-1]), (shape[0], shape[1] // form.group)
        codes = chance.integers(0, levels, shape, np.uint8)
        zeros = np.full(grouped, levels // 2 if form.coding.startswith("int") else 0, np.uint8)
        if form.has_zeros:
            zeros -= chance.integers(0, 2, grouped, np.uint8)
        if form.coding == "fp8":
            codes[codes & 0x7F == 0x7F] = 0  # those two codes are not numbers
        scales = (2.0 ** chance.integers(-4, -2, grouped) / levels).astype(np.float32)
        on_gpu = [torch.from_numpy(part).to(device) for part in (codes, scales, zeros)]
        groups, offsets = np.arange(shape[1]) // form.group, on_gpu[1] if form.has_offsets else None
        return Quantized(form.coding, on_gpu[0], on_gpu[1], on_gpu[2], groups, offsets)

    return Weight(name, shape, source)
