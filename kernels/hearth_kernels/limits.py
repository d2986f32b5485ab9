"""What this machine can do at best, for benchmarks to compare with."""

from hearth_kernels import _native
from hearth_kernels.cpu.memory import allocate

_TRIALS = 9


def memory_bandwidth(threads: int) -> float:
    """Bytes read per second, from a buffer far larger than the caches."""
    data = allocate(1 << 30)
    data.fill(1)
    kernels, pool = _native.supported_kernels()[0], _native.Pool(threads)
    return max(kernels.read_rate(pool, data) for _ in range(_TRIALS))


def multiply_rate(threads: int) -> float:
    """Eight-bit multiply-adds per second, on registers alone."""
    kernels, pool = _native.supported_kernels()[0], _native.Pool(threads)
    return max(kernels.multiply_rate(pool) for _ in range(_TRIALS))
