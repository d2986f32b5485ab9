"""Notices other work on the machine, which spoils a comparison.

Threads that spin while they wait, as llama.cpp's do, can lose nine tenths of their speed to it.
"""

import time

import psutil

TOLERATED_CORES = 0.1


class Disturbance:
    """Covers the time since it was made. No server may start or end in between."""

    def __init__(self) -> None:
        self._began, self._before = time.perf_counter(), foreign_cpu_seconds()

    def warning(self) -> str:
        # The system counts in ticks, which over less than a second are mostly rounding.
        seconds = max(time.perf_counter() - self._began, 1)
        cores = (foreign_cpu_seconds() - self._before) / seconds
        return (
            f"disturbed: other programs used {cores:.1f} cores" if cores > TOLERATED_CORES else ""
        )


def foreign_cpu_seconds() -> float:
    """Of everything but this process and its servers, from an arbitrary zero."""
    machine, benchmark = psutil.cpu_times(), psutil.Process()
    ours = [process.cpu_times() for process in (benchmark, *benchmark.children(recursive=True))]
    return machine.user + machine.nice + machine.system - sum(t.user + t.system for t in ours)
