"""A small random network that uses every kernel, for checking a GPU without a model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from hearth_kernels.ops import Attention, Experts, Geometry, Linear, Norm, Ops, Rows
from hearth_kernels.weights import Coding, Quantized, Weight

_CODINGS: tuple[Coding | None, ...] = (None, "int8", "int4", "fp8")  # a layer of each
_WIDTH, _HEAD, _EXPERTS = 512, 128, 4


class SelfTestNetwork:
    name = fingerprint = "specimen"
    geometry = Geometry(
        layers=len(_CODINGS),
        heads=_WIDTH // _HEAD,
        kv_heads=1,
        vocab_size=3000,
        frequencies=tuple(1e4 ** (-2 * pair / _HEAD) for pair in range(_HEAD // 2)),
    )

    def forward(self, ops: Ops[Rows]) -> Rows:
        table = _random("table", (self.geometry.vocab_size, _WIDTH))
        norm, head_norm = (Norm(_random(f"norm {size}", (size,)), 1e-6) for size in (_WIDTH, _HEAD))
        x = ops.embed(table)
        for layer, coding in enumerate(_CODINGS):
            qkv = _linear("qkv", _WIDTH + 2 * _HEAD, coding)
            if coding == "int4":  # as in Qwen2
                qkv = replace(qkv, bias=_random("bias", qkv.weight.shape[:1]))
            extras = (head_norm, head_norm, 200) if layer % 2 else (None, None, None)
            mixed = ops.attention(ops.linear(x, qkv, norm=norm), Attention(layer, *extras))
            x = ops.linear(mixed, _linear("out", _WIDTH, coding), residual=x)
            experts = Experts(
                router=_linear("router", _EXPERTS, None),
                gate_and_up=tuple(_linear(f"up {i}", 2 * _WIDTH, coding) for i in range(_EXPERTS)),
                down=tuple(_linear(f"down {i}", _WIDTH, coding) for i in range(_EXPERTS)),
                active=2,
                normalize=True,
            )
            x = ops.experts(x, experts, norm=norm, residual=x)
        hidden = ops.swiglu(ops.select(x), _linear("up", 2 * _WIDTH, None), norm=norm)
        return ops.linear(hidden, Linear(table))

    def typical_tokens(self) -> Sequence[int]:
        return range(64)


def _linear(name: str, outputs: int, coding: Coding | None) -> Linear:
    return Linear(_random(f"{name} {coding}", (outputs, _WIDTH), coding))


def _random(name: str, shape: tuple[int, ...], coding: Coding | None = None) -> Weight:
    def source(_: Sequence[range], device: torch.device | str) -> torch.Tensor | Quantized:
        chance = np.random.default_rng(list(name.encode()))
        if coding is None:
            spread = 1 if len(shape) == 1 else _WIDTH**-0.5
            return torch.from_numpy(chance.normal(0, spread, shape)).to(device, torch.float32)
        group = 32 if coding == "int8" else 128  # less than the kernel's step, or more
        levels, grouped = 16 if coding == "int4" else 256, (shape[0], _WIDTH // group)
        codes = chance.integers(0, levels, shape, np.uint8)
        zeros = chance.integers(levels // 2 - 2, levels // 2 + 2, grouped, np.uint8)
        if coding == "fp8":
            codes[codes & 0x7F == 0x7F], zeros[:] = 0, 0  # those two codes are not numbers
        scales = (chance.uniform(1, 4, grouped) / levels / _WIDTH**0.5).astype(np.float32)
        on_gpu = [torch.from_numpy(part).to(device) for part in (codes, scales, zeros)]
        return Quantized(coding, on_gpu[0], on_gpu[1], on_gpu[2], np.arange(_WIDTH) // group)

    return Weight(name, shape, source)
