"""How long a rank computes. Waiting is left out, or every rank would look like the slowest."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import torch

from inference.pace import MovingAverage


class Timing(NamedTuple):
    ticks: float = 0  # they change with every layer
    computing: float = 0  # 1 or 0
    busy_seconds: float = 0
    step_seconds: float = 0


class Clock:
    """A GPU runs behind its host, so it is timed with events of its own."""

    def __init__(self) -> None:
        self.device = torch.device("cpu")
        self._ticks, self._computing, self._busy = 0, False, 0.0
        self._step = MovingAverage(0.0, rate=0.1)
        self._times: list[float] = []  # starts and stops, in turn
        self._events: list[torch.cuda.Event] = []

    def read(self) -> Timing:
        return Timing(self._ticks, self._computing, self._busy, self._step.value)

    def tick(self) -> None:
        self._ticks += 1

    @contextmanager
    def computing(self, computing: bool = True) -> Iterator[None]:
        before = self._computing
        self._switch(computing)
        yield
        self._switch(before)

    def end_step(self) -> None:
        times = self._times
        if self._events:
            self._events[-1].synchronize()
            times = [self._events[0].elapsed_time(event) / 1000 for event in self._events]
        seconds = sum(stop - start for start, stop in zip(times[::2], times[1::2], strict=True))
        self._times, self._events = [], []
        self._busy += seconds
        self._step.add(seconds)

    def _switch(self, computing: bool) -> None:
        self.tick()
        if computing == self._computing:
            return
        self._computing = computing
        if self.device.type == "cuda":
            self._events.append(torch.cuda.Event(enable_timing=True))
            self._events[-1].record(torch.cuda.current_stream(self.device))
        else:
            self._times.append(time.perf_counter())
