"""Encodes images on a thread of its own, so that the engine's steps never wait for one."""

import logging
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from hearth_kernels.ops import Embeddings
from inference.request import Image, Request, Tile

logger = logging.getLogger(__name__)

CACHE_BYTES = 256 << 20  # 26,000 image tokens of a model that is 2,560 wide
_AT_ONCE = 4  # jobs that take turns, each holding an image's pixels
_NICENESS = 5

_Key = tuple[str, bytes, int]


@dataclass(frozen=True)
class ImageJob:
    """The choices of one completion, which share their images. Its calls must not block."""

    requests: Sequence[Request]
    is_wanted: Callable[[], bool]
    on_progress: Callable[[float], None]
    on_ready: Callable[[list[Request]], None]  # they now carry their embeddings
    on_failure: Callable[[str], None]


@dataclass(frozen=True, eq=False)
class _Turn:
    job: ImageJob
    work: Iterator[float]  # each item is a tile's worth, and gives the share that is done


class _AbandonedError(Exception):
    """Nobody waits any more for the tile that is being encoded."""


class ImageWorker:
    """The most urgent jobs take turns, a tile each, so none waits for all of another's images."""

    def __init__(self, encode: Callable[[Tile, Callable[[float], None]], Embeddings]) -> None:
        """`encode` calls its second argument between layers, with the share that is done."""
        self.encoded_tiles = 0
        self._encode = encode
        self._cache: OrderedDict[_Key, Embeddings] = OrderedDict()
        self._cached_bytes = 0
        self._turns: list[_Turn] = []
        self._changed = threading.Condition()  # guards the cache and the turns
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="images", daemon=True)
        self._thread.start()

    def add(self, job: ImageJob) -> None:
        """A job whose images are all known is ready before this returns."""
        request = job.requests[0]
        keys = {_key(request, image, tile) for image in request.images for tile in image.tiles}
        # Held from now on, or encoding one image of a long chat would evict the next, and so on.
        known = {key: rows for key in keys if (rows := self._recall(key)) is not None}
        if len(known) == len(keys):
            _hand_over(job, known)
            return
        job.on_progress(len(known) / len(keys))
        with self._changed:
            self._turns.append(_Turn(job, self._work(job, known, len(keys))))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        for turn in self._turns:
            turn.job.on_failure("The engine is shutting down.")

    def _work(self, job: ImageJob, known: dict[_Key, Embeddings], total: int) -> Iterator[float]:
        request = job.requests[0]
        for image in request.images:
            tiles: Sequence[Tile] = ()
            for number in image.tiles:
                if (key := _key(request, image, number)) in known:
                    continue
                if (rows := self._recall(key)) is None:
                    tiles = tiles or image.cut()
                    on_layer = partial(self._between_layers, job, len(known), total)
                    self._remember(key, rows := self._encode(tiles[number], on_layer))
                known[key] = rows
                if len(known) < total:
                    yield len(known) / total
        _hand_over(job, known)

    def _between_layers(self, job: ImageJob, done: int, total: int, share: float) -> None:
        if self._closed or not job.is_wanted():
            raise _AbandonedError
        job.on_progress((done + share) / total)

    def _recall(self, key: _Key) -> Embeddings | None:
        with self._changed:
            if key in self._cache:
                self._cache.move_to_end(key)
            return self._cache.get(key)

    def _remember(self, key: _Key, rows: Embeddings) -> None:
        with self._changed:
            self.encoded_tiles += 1
            self._cache[key] = rows
            self._cached_bytes += rows.nbytes
            while self._cached_bytes > CACHE_BYTES:
                self._cached_bytes -= self._cache.popitem(last=False)[1].nbytes

    def _serve(self) -> None:
        if sys.platform == "linux":  # where this is the thread's alone, and its own threads'
            os.nice(_NICENESS)
        while turn := self._next():
            share = None
            try:
                share = next(turn.work, None) if turn.job.is_wanted() else None
            except _AbandonedError:
                if self._closed:
                    return  # `close` fails its job with the others
            except Exception as error:
                logger.exception("An image could not be encoded.")
                turn.job.on_failure(f"The image could not be encoded: {error}")
            if share is None:
                with self._changed:
                    self._turns.remove(turn)
            else:
                turn.job.on_progress(share)

    def _next(self) -> _Turn | None:
        with self._changed:
            self._changed.wait_for(lambda: self._turns or self._closed)
            if self._closed:
                return None
            self._turns.sort(key=_priority)
            first = self._turns.pop(0)
            peers = sum(_priority(turn) == _priority(first) for turn in self._turns)
            self._turns.insert(min(peers, _AT_ONCE - 1), first)
            return first


def _hand_over(job: ImageJob, known: dict[_Key, Embeddings]) -> None:
    request, embeddings = job.requests[0], list[tuple[int, Embeddings]]()
    for image in request.images:
        tiles = (known[_key(request, image, tile)] for tile in image.tiles)
        runs = [run for rows in tiles for run in np.split(rows, image.runs)]
        embeddings += zip(image.starts, runs, strict=True)
    job.on_ready([replace(each, embeddings=embeddings) for each in job.requests])


def _priority(turn: _Turn) -> int:
    return turn.job.requests[0].priority


def _key(request: Request, image: Image, tile: int) -> _Key:
    """Salted, or the time to a first token would tell whether someone else had sent an image."""
    return request.cache_salt, image.digest, tile
