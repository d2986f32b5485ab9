"""How rows travel between ranks during a pass: over NCCL between GPUs, and otherwise gloo."""

import torch
import torch.distributed as dist
from torch import Tensor

from inference.sharding.clock import Clock
from inference.sharding.group import FOREVER
from inference.sharding.split import Split


class Communicator:
    """Every rank must make its own at the same time. They do nothing until `connect`."""

    def __init__(self, split: Split, rank: int, clock: Clock) -> None:
        self._split, self._rank, self._clock = split, rank, clock
        backend = "nccl" if clock.device.type == "cuda" else "gloo"
        if split.tensor > 1:
            self._stage, _ = dist.new_subgroups(split.tensor, timeout=FOREVER, backend=backend)
        if split.stages > 1:
            self._pipeline = dist.new_group(timeout=FOREVER, backend=backend)
        self._last = split.ranks - split.tensor  # the rank that returns the last layer's rows
        self._connected = False
        self._sending: list[tuple[dist.Work | None, Tensor]] = []
        self._kept: list[Tensor] = []

    def connect(self, *, calibrating: bool) -> bool:
        """Whether other ranks now wait for this one to join a pass over the typical text.

        Each rank votes once: as it starts to calibrate, or else when it has loaded.
        """
        if self._connected:
            return False
        votes = torch.tensor([int(calibrating)])
        dist.all_reduce(votes)
        self._connected = True
        return bool(votes) and not calibrating

    def begin(self, rows: Tensor) -> None:
        """Take a stage's input: rank 0's embeddings, or the rows of the stage before."""
        if not self._connected:
            rows.normal_()  # for a back end's own checks
        elif self._rank >= self._split.tensor:
            with self._clock.computing(False):
                dist.recv(rows, self._rank - self._split.tensor, self._pipeline)
        elif self._split.tensor > 1:
            with self._clock.computing(False):
                dist.broadcast(rows, 0, self._stage)

    def all_reduce(self, rows: Tensor) -> None:
        self._clock.tick()
        if self._connected and self._split.tensor > 1:
            with self._clock.computing(False):
                dist.all_reduce(rows, group=self._stage)

    def send_to_next_stage(self, rows: Tensor) -> None:
        """Without waiting, so that this stage can start on the next micro-batch."""
        if self._connected:
            copy = rows.clone()
            work = dist.isend(copy, self._rank + self._split.tensor, self._pipeline)
            self._sending.append((work, copy))

    def keep(self, rows: Tensor) -> None:
        if self._connected and self._rank == self._last:
            self._kept.append(rows.clone())

    def finish(self, outputs: int, width: int) -> Tensor:
        """End a step. On rank 0, the result is what the last stage kept of all micro-batches.

        They return in one piece, since NCCL deadlocks if two ranks send to each other at once.
        """
        for work, _ in self._sending:
            assert work is not None
            work.wait()
        kept, self._kept, self._sending = self._kept, [], []
        rows = torch.empty(outputs, width, device=self._clock.device)
        if outputs and self._rank == self._last:
            torch.cat(kept, out=rows)
            if self._rank != 0:
                dist.send(rows, 0, self._pipeline)
        elif outputs and self._rank == 0:
            dist.recv(rows, self._last, self._pipeline)
        return rows
