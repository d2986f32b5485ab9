"""A thread of each web process that returns freed memory to the system in a quiet moment.

glibc keeps what is freed amid what is still used, so the process would stay as large as its busiest
moments left it. A trim briefly stalls the threads that allocate, and the next turn has to fault its
pages in again, so it waits for a lull and for much work to have been done.
"""

import ctypes
import time
from collections.abc import Iterator

_LULL_SECONDS = 2.0
_QUIET_CPU_SECONDS = 0.1  # within a lull
_WORK_CPU_SECONDS = 10.0  # between trims


def keep() -> None:
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        for _ in idle_periods():
            trim(ctypes.c_size_t(0))


def idle_periods() -> Iterator[None]:
    last = 0.0
    while True:
        before = time.process_time()
        time.sleep(_LULL_SECONDS)
        used = time.process_time()
        if used - before < _QUIET_CPU_SECONDS and used - last > _WORK_CPU_SECONDS:
            last = used
            yield
