"""What a GPU sustains, timed with PyTorch's own kernels."""

import statistics
import time
from collections.abc import Callable

import torch
import torch.nn.functional as F

from hearth_kernels.gpu.device import Gpu
from hearth_kernels.ops import MAX_ROWS, Rates

_HEADS, _HEAD_SIZE = 32, 128
_TRIALS, _REPEATS = 5, 4


def sustained_rates(gpu: Gpu, width: int = 16384) -> Rates:
    """One matrix of `width` squared, which by default is far more than a GPU's cache holds."""

    def made_up(*shape: int) -> torch.Tensor:
        return torch.randn(shape, dtype=gpu.dtype, device=gpu.device)

    def seconds(work: Callable[[], object]) -> float:
        trials = []
        for _ in range(_TRIALS):
            gpu.wait()
            started = time.perf_counter()
            for _ in range(_REPEATS):
                work()
            gpu.wait()
            trials.append((time.perf_counter() - started) / _REPEATS)
        return statistics.median(trials)

    with gpu.active():
        matrix, rows = made_up(width, width), made_up(MAX_ROWS, width)
        queries, keys = (made_up(1, _HEADS, count, _HEAD_SIZE) for count in (MAX_ROWS, width // 4))
        return Rates(
            bandwidth=matrix.nbytes / seconds(lambda: F.linear(rows[:1], matrix)),
            arithmetic=2 * MAX_ROWS * matrix.numel() / seconds(lambda: F.linear(rows, matrix)),
            attention=(4 * MAX_ROWS * keys.numel())
            / seconds(lambda: F.scaled_dot_product_attention(queries, keys, keys)),
        )
