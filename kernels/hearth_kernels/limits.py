"""What this machine can do at best, for benchmarks to compare with and to choose a model by."""

import time

from hearth_kernels import _native
from hearth_kernels.cpu.memory import allocate

_TRIALS = 9


def memory_bandwidth(threads: int) -> float:
    """Bytes read per second, from a buffer far larger than the caches."""
    data = allocate(1 << 30)
    data.fill(1)
    kernels, pool = _native.supported_kernels()[0], _native.Pool(threads)
    return max(kernels.read_rate(pool, data) for _ in range(_TRIALS))


def burst_bandwidth(threads: int) -> float:
    """The same, quickly and on a busy machine too.

    A burst is shorter than a time slice and follows a pause, so some have every core to themselves.
    They go on for seconds, since a virtual machine's neighbors come and go at that pace.
    """
    data = allocate(min(max(threads, 2), 8) << 27)
    data.fill(1)
    kernels, pool = _native.supported_kernels()[0], _native.Pool(threads)
    rates = []
    for _ in range(10 * _TRIALS):
        time.sleep(0.01)
        rates += [kernels.read_rate(pool, burst) for burst in data.reshape(8, -1)]
    return max(rates)


def multiply_rate(threads: int) -> float:
    """Eight-bit multiply-adds per second, on registers alone."""
    kernels, pool = _native.supported_kernels()[0], _native.Pool(threads)
    return max(kernels.multiply_rate(pool) for _ in range(_TRIALS))
