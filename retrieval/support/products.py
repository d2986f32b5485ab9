"""Linear layers on our own kernels, in eight bits.

DeBERTa's activations have outliers that ruin plain rounding. The kernels rotate them away first.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

try:
    from hearth_kernels import _native
    from hearth_kernels.cpu.memory import GROUP
    from hearth_kernels.cpu.quantize import balance, pack_int8
except ImportError:
    _HAS_FAST_KERNELS = False
else:
    _HAS_FAST_KERNELS = _native.supported_kernels()[0].name != "portable"

Product = Callable[[Tensor], Tensor]


class Products:
    """For one thread, since its layers share their buffers."""

    def __init__(self, most_rows: int) -> None:
        self._most_rows = most_rows
        self._buffers: dict[tuple[str, int], Tensor] = {}
        self._pool = _native.Pool(1) if _HAS_FAST_KERNELS else None

    def of(self, weight: Tensor, bias: Tensor) -> Product:
        if self._pool is None or any(size % GROUP for size in weight.shape):
            return partial(functional.linear, weight=weight, bias=bias)
        factors = balance(torch.ones(weight.shape[1]), weight.square().sum(0))
        codes, row_scale = pack_int8(weight * factors)
        source, output = self._buffer("in", weight.shape[1]), self._buffer("out", len(weight))
        program = _native.Program(_native.supported_kernels()[0], self._pool, self._most_rows)
        held = codes.flatten().numpy(), (1 / factors).numpy(), row_scale.numpy(), bias.numpy()
        program.add_linear(
            _native.Format.INT8, *held, 0, 0.0, None, False, source.numpy(), None, output.numpy()
        )

        def multiply(rows: Tensor, _held: object = held) -> Tensor:  # the program only points at it
            source[: len(rows)] = rows
            program.run([(0, len(rows), 0, [], None, None, [], False)])
            return output[: len(rows)].clone()

        return multiply

    def _buffer(self, use: str, width: int) -> Tensor:
        if (use, width) not in self._buffers:
            self._buffers[use, width] = torch.zeros(self._most_rows, width)
        return self._buffers[use, width]
