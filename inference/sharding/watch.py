"""Ends the group when a rank dies, falls silent, or lives on without getting anywhere."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import torch
import torch.distributed as dist

from inference.sharding.clock import Clock, Reading
from inference.sharding.place import Place, end_group

_BEAT_SECONDS = 0.5
_SERVING_PATIENCE = 6
_LOADING_PATIENCE = 120  # reading weights and compiling kernels can keep the GIL for long


class Watch:
    """Rank 0 trades its clock's readings with every other rank, on threads of their own.

    Time is counted in beats, so a machine that wakes from sleep blames nobody.
    """

    def __init__(self, place: Place, heartbeats: dist.ProcessGroup, clock: Clock) -> None:
        self._place, self._heartbeats, self._clock = place, heartbeats, clock
        peers = [0] if place.rank else range(1, place.split.ranks)
        self._readings = dict.fromkeys(peers, Reading())
        self._silences = dict.fromkeys(peers, 0.0)
        self._serving = self._awaited = False
        for peer in peers:
            threading.Thread(target=self._trade, args=[peer], name="beat", daemon=True).start()
        threading.Thread(target=self._judge, name="watch", daemon=True).start()

    def begin_serving(self) -> None:
        self._silences = dict.fromkeys(self._silences, 0.0)
        self._serving = True

    def readings(self) -> dict[int, Reading]:
        return {self._place.rank: self._clock.read()} | self._readings

    @contextmanager
    def expecting_progress(self) -> Iterator[None]:
        self._clock.tick()
        self._awaited = True
        yield
        self._awaited = False

    def _trade(self, peer: int) -> None:
        theirs = torch.zeros(len(Reading._fields), dtype=torch.float64)
        try:
            while True:
                ours = torch.tensor(self._clock.read(), dtype=torch.float64)
                sending = dist.isend(ours, peer, self._heartbeats)
                dist.recv(theirs, peer, self._heartbeats)
                assert sending is not None
                sending.wait()
                self._readings[peer], self._silences[peer] = Reading(*theirs.tolist()), 0.0
                time.sleep(_BEAT_SECONDS)
        except RuntimeError:
            end_group(f"Rank {peer} is gone, so the group ends.")

    def _judge(self) -> None:
        ticks, stalled = 0.0, 0.0
        while True:
            time.sleep(_BEAT_SECONDS)
            patience = _SERVING_PATIENCE if self._serving else _LOADING_PATIENCE
            for peer in self._silences:
                self._silences[peer] += _BEAT_SECONDS
                if self._silences[peer] > patience:
                    end_group(f"Rank {peer} has been silent for {patience} s, so the group ends.")
            readings, before = self.readings(), ticks
            ticks = sum(reading.ticks for reading in readings.values())
            is_stuck = self._serving and self._awaited and ticks == before
            stalled = stalled + _BEAT_SECONDS if is_stuck else 0.0
            if stalled > patience + _BEAT_SECONDS:  # later than silence, which names the cause
                busy = ", ".join(str(rank) for rank, each in readings.items() if each.computing)
                end_group(
                    f"No rank has finished a layer for {patience} s, so the group ends. "
                    f"Ranks still computing: {busy or 'none'}."
                )
