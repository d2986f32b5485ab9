"""What the C++ kernels sustain on this machine, timed on made-up weights of a fixed shape."""

import statistics
import time

import numpy as np
from numpy.typing import NDArray

from hearth_kernels import _native
from hearth_kernels.cpu.backend import BITS
from hearth_kernels.cpu.memory import allocate
from hearth_kernels.cpu.products import LAYOUTS
from hearth_kernels.ops import BLOCK_TOKENS, Quantization, Rates

_BYTES = 1 << 29  # far more than the caches hold
_WIDTH, _WIDE = 1024, 3072
_HEADS, _KV_HEADS, _HEAD_SIZE, _LAYERS = 16, 4, 64, 16
_ROWS, _POSITION = 96, 512
_ROUNDS = 9


def sustained_rates(quantization: Quantization, threads: int, kernels: str | None = None) -> Rates:
    """Work over time, since a queue feels the slow moments too. The trials take turns."""
    chosen = _native.find_kernels(kernels) if kernels else _native.supported_kernels()[0]
    probe = _Probe(chosen, _native.Pool(threads), quantization)
    mlp_bytes = int(3 * _WIDTH * _WIDE * BITS[quantization] / 8)
    count = _BYTES // mlp_bytes
    memory = allocate(count * mlp_bytes).reshape(count, -1)
    memory.fill(0x3C)  # a normal number in every format
    reading, multiplying = probe.mlps(memory), probe.mlps(memory[: count // 4])
    attending = probe.attention()

    products = 2 * _ROWS * (count // 4) * 3 * _WIDTH * _WIDE
    scores = 4 * _ROWS * (_POSITION + _ROWS / 2) * _LAYERS * _HEADS * _HEAD_SIZE
    trials = [
        (
            memory.size / statistics.fmean(_seconds(reading, 1) for _ in range(5)),
            products / _seconds(multiplying, _ROWS),
            scores / _seconds(attending, _ROWS),
        )
        for _ in range(_ROUNDS)
    ]
    return Rates(*map(statistics.harmonic_mean, zip(*trials, strict=True)))


class _Probe:
    """Builds programs that do one kind of work. Their inputs never change, so nothing overflows."""

    def __init__(
        self, kernels: _native.Kernels, pool: _native.Pool, quantization: Quantization
    ) -> None:
        self._kernels, self._pool, self._layout = kernels, pool, LAYOUTS[quantization]
        self._half = quantization != "none"
        block = _LAYERS * _KV_HEADS * 2 * BLOCK_TOKENS * _HEAD_SIZE * (2 if self._half else 4)
        self._cache = allocate(len(_blocks()) * block).reshape(-1, block)
        self._cache.fill(0x2C)
        self._kept: list[NDArray[np.float32]] = []  # programs only point at their buffers

    def mlps(self, weights: NDArray[np.uint8]) -> _native.Program:
        program, ones = self._program(), self._keep(np.ones(2 * _WIDE))
        x, hidden, output = self._rows(_WIDTH), self._rows(_WIDE), self._rows(_WIDTH)
        scales = self._keep(np.full(2 * _WIDE, 1e-3))
        for layer in weights:
            gate_and_up, down = np.split(layer, [len(layer) // 3 * 2])
            for matrix, source, target in ((gate_and_up, x, hidden), (down, hidden, output)):
                gated = source is x
                program.add_linear(
                    self._layout,
                    matrix,
                    column_scale=ones[: source.shape[1]],
                    row_scale=scales[: target.shape[1] * (1 + gated)],
                    bias=None,
                    norm_size=_WIDTH * gated,
                    norm_epsilon=1e-6,
                    activation=("silu", 1.0, 0.0) if gated else None,
                    selected=False,
                    source=source,
                    residual=None,
                    output=target,
                )
        return program

    def attention(self) -> _native.Program:
        program = self._program()
        qkv, output = self._rows((_HEADS + 2 * _KV_HEADS) * _HEAD_SIZE), self._rows(_WIDTH)
        still = [0.0] * (_HEAD_SIZE // 2), 1.0, (), ()
        for layer in range(_LAYERS):
            program.add_attention(0, layer, _HEADS, _HEAD_SIZE**-0.5, qkv, output, rope=still)
        return program

    def _program(self) -> _native.Program:
        program = _native.Program(self._kernels, self._pool, _ROWS)
        program.add_cache(self._cache, self._half, _KV_HEADS, _HEAD_SIZE, 0)
        return program

    def _rows(self, width: int) -> NDArray[np.float32]:
        return self._keep(np.random.default_rng(0).normal(size=(_ROWS, width)))

    def _keep(self, values: NDArray[np.float64]) -> NDArray[np.float32]:
        aligned = allocate(values.size * 4).view(np.float32).reshape(values.shape)
        aligned[:] = values
        self._kept.append(aligned)
        return aligned


def _blocks() -> range:
    return range((_POSITION + _ROWS) // BLOCK_TOKENS)


def _seconds(program: _native.Program, rows: int) -> float:
    started = time.perf_counter()
    program.run([(_POSITION, rows, 0, [_blocks()], None, None, [], False)])
    return time.perf_counter() - started
