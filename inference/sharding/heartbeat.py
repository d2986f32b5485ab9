"""Ends the group when a rank dies, falls silent, or lives on without getting anywhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

from inference.sharding.clock import Clock, Timing
from inference.sharding.placement import Placement, end_group

_BEAT_SECONDS = 0.5
_SERVING_TIMEOUT = 6
_LOADING_TIMEOUT = 120  # reading weights and compiling kernels can keep the GIL for long


class HeartbeatMonitor:
    """Rank 0 trades its clock's readings with every other rank, on threads of their own.

    Time is counted in beats, so a machine that wakes from sleep blames nobody.
    """

    def __init__(self, placement: Placement, heartbeats: dist.ProcessGroup, clock: Clock) -> None:
        self._placement, self._heartbeats, self._clock = placement, heartbeats, clock
        peers = [0] if placement.rank else range(1, placement.split.ranks)
        self._timings = dict.fromkeys(peers, Timing())
        self._silences = dict.fromkeys(peers, 0.0)
        self._serving = self._awaited = False
        for peer in peers:
            threading.Thread(target=self._exchange, args=[peer], name="beat", daemon=True).start()
        threading.Thread(target=self._check, name="monitor", daemon=True).start()

    def begin_serving(self) -> None:
        self._silences = dict.fromkeys(self._silences, 0.0)
        self._serving = True

    def timings(self) -> dict[int, Timing]:
        return {self._placement.rank: self._clock.read()} | self._timings

    @contextmanager
    def expecting_progress(self) -> Iterator[None]:
        self._clock.tick()
        self._awaited = True
        yield
        self._awaited = False

    def _exchange(self, peer: int) -> None:
        theirs = torch.zeros(len(Timing._fields), dtype=torch.float64)
        try:
            while True:
                ours = torch.tensor(self._clock.read(), dtype=torch.float64)
                sending = dist.isend(ours, peer, self._heartbeats)
                dist.recv(theirs, peer, self._heartbeats)
                assert sending is not None
                sending.wait()
                self._timings[peer], self._silences[peer] = Timing(*theirs.tolist()), 0.0
                time.sleep(_BEAT_SECONDS)
        except RuntimeError:
            end_group(f"Rank {peer} is gone, so the group ends.")

    def _check(self) -> None:
        ticks, stalled = 0.0, 0.0
        while True:
            time.sleep(_BEAT_SECONDS)
            timeout = _SERVING_TIMEOUT if self._serving else _LOADING_TIMEOUT
            for peer in self._silences:
                self._silences[peer] += _BEAT_SECONDS
                if self._silences[peer] > timeout:
                    end_group(f"Rank {peer} has been silent for {timeout} s, so the group ends.")
            timings, before = self.timings(), ticks
            ticks = sum(timing.ticks for timing in timings.values())
            is_stuck = self._serving and self._awaited and ticks == before
            stalled = stalled + _BEAT_SECONDS if is_stuck else 0.0
            if stalled > timeout + _BEAT_SECONDS:  # later than silence, which names the cause
                busy = ", ".join(str(rank) for rank, each in timings.items() if each.computing)
                end_group(
                    f"No rank has finished a layer for {timeout} s, so the group ends. "
                    f"Ranks still computing: {busy or 'none'}."
                )
