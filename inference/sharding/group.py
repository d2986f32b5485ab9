"""Joins the ranks, and carries messages between them over gloo."""

import logging
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from pydantic import BaseModel
from torch.distributed import FileStore, PrefixStore, Store  # type: ignore[attr-defined]
from torch.distributed.rendezvous import rendezvous

from inference.sharding.placement import Placement, end_group

logger = logging.getLogger(__name__)

FOREVER = timedelta(days=3650)  # an idle rank waits without end; heartbeats find a hung one
_CONNECT_SECONDS = 120
_FRAME_BYTES = 4096  # a length and the start of a message, which is mostly all of it
_MAX_MESSAGE_BYTES = 1 << 28

_Message = TypeVar("_Message", bound=BaseModel)


def join(placement: Placement) -> dist.ProcessGroup:
    """Makes the default group. Returns a second one, for heartbeats."""
    store: Store
    with connecting(f"Not all {placement.split.ranks} ranks have joined"):
        if placement.rendezvous_file:
            store = FileStore(placement.rendezvous_file, -1)
        else:
            store, _, _ = next(rendezvous("env://", placement.rank, placement.split.ranks))
        store = PrefixStore(_name_attempt(store, placement), store)
        dist.init_process_group("gloo", None, FOREVER, placement.split.ranks, placement.rank, store)
        heartbeats: dist.ProcessGroup = dist.new_group(timeout=FOREVER)
    return heartbeats


@contextmanager
def connecting(failure: str, advice: str = "") -> Iterator[None]:
    """A deadline for what may hang where the monitor cannot see it."""
    reason = f"{failure} within {_CONNECT_SECONDS} s, so the group ends. {advice}".strip()
    timer = threading.Timer(_CONNECT_SECONDS, end_group, [reason])
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _name_attempt(store: Store, placement: Placement) -> str:
    """A name that all agree on. torchrun's store still holds the addresses of earlier attempts."""
    name = secrets.token_hex(8)
    if placement.rank != 0:
        store.set(f"hearth/asks/{placement.rank}", name)
        name = str(store.get(f"hearth/answers/{name}"), "ascii")
        store.set(f"{name}/has/{placement.rank}", "")
        return name
    for rank in range(1, placement.split.ranks):
        while not store.check([f"{name}/has/{rank}"]):
            store.set(f"hearth/answers/{store.get(f'hearth/asks/{rank}').decode()}", name)
            time.sleep(0.05)
    return name


@contextmanager
def in_step() -> Iterator[None]:
    """For work that all ranks do together. If it fails on one, the group ends."""
    try:
        yield
    except Exception:
        time.sleep(1)  # if the cause is a dead rank, the monitor names it meanwhile
        logger.exception("The ranks' work failed.")
        end_group("The group ends.")


class Outbox:
    """Sends without waiting for the receiver, who may still be at work on the last step."""

    def __init__(self) -> None:
        self._sending: list[tuple[dist.Work | None, torch.Tensor]] = []

    def post(self, message: BaseModel, ranks: Iterable[int]) -> None:
        text = message.model_dump_json().encode()
        data = memoryview((len(text).to_bytes(4) + text).ljust(_FRAME_BYTES))
        for rank in ranks:
            for part in filter(None, (data[:_FRAME_BYTES], data[_FRAME_BYTES:])):
                self.post_bytes(part, rank)

    def post_bytes(self, data: memoryview, rank: int) -> None:
        if data.nbytes:  # a stage may have no layer of a pool's kind
            tensor = torch.frombuffer(bytearray(data), dtype=torch.uint8)
            self._sending.append((dist.isend(tensor, rank), tensor))

    def flush(self) -> None:
        for work, _ in self._sending:
            assert work is not None
            work.wait()
        self._sending.clear()


def receive(kind: type[_Message], rank: int) -> _Message:
    data = receive_bytes(_FRAME_BYTES, rank)
    if (end := 4 + int.from_bytes(data[:4])) > _MAX_MESSAGE_BYTES:
        raise ValueError(f"Rank {rank} announced a message of {end} bytes.")
    if end > _FRAME_BYTES:
        data += receive_bytes(end - _FRAME_BYTES, rank)
    return kind.model_validate_json(data[4:end])


def receive_bytes(size: int, rank: int) -> bytes:
    tensor = torch.empty(size, dtype=torch.uint8)
    if size:
        dist.recv(tensor, rank)
    return tensor.numpy().tobytes()
