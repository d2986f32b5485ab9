"""Encodes images on a thread of its own, so that the engine's steps never wait for one."""

import logging
import os
import sys
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from hearth_kernels.ops import Embeddings
from inference.request import Image, Request, Tile

logger = logging.getLogger(__name__)

CACHE_BYTES = 256 << 20  # for the small models, more image tokens than the KV cache holds
_AT_ONCE = 4  # jobs that take turns, each holding an image's pixels
_NICENESS = 5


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


class ImageWorker:
    """The most urgent jobs take turns, a tile each, so a small image never waits for a large."""

    def __init__(self, encode: Callable[[Tile], Embeddings]) -> None:
        self.encoded_tiles = 0
        self._encode = encode
        self._cache: OrderedDict[tuple[str, bytes, int], Embeddings] = OrderedDict()
        self._turns: list[_Turn] = []
        self._changed = threading.Condition()  # guards the cache and the turns
        self._closed = False
        self._thread = threading.Thread(target=self._serve, name="images", daemon=True)
        self._thread.start()

    def add(self, job: ImageJob) -> None:
        """A job whose images are all known is ready before this returns."""
        request = job.requests[0]
        known = [
            (start, self._recall(request, image, number))
            for image in request.images
            for number, start in enumerate(image.starts)
        ]
        found = [(start, rows) for start, rows in known if rows is not None]
        if len(found) == len(known):
            job.on_ready([replace(each, embeddings=found) for each in job.requests])
            return
        job.on_progress(len(found) / len(known))
        with self._changed:
            self._turns.append(_Turn(job, self._work(job)))
            self._changed.notify()

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join()
        for turn in self._turns:
            turn.job.on_failure("The engine is shutting down.")

    def _work(self, job: ImageJob) -> Iterator[float]:
        request, embeddings = job.requests[0], list[tuple[int, Embeddings]]()
        total = sum(len(image.starts) for image in request.images)
        for image in request.images:
            tiles: Sequence[Tile] = ()
            for number, start in enumerate(image.starts):
                if (rows := self._recall(request, image, number)) is None:
                    tiles = tiles or image.cut()
                    rows = self._encode(tiles[number])
                    self._remember(_key(request, image, number), rows)
                    if len(embeddings) + 1 < total:
                        yield (len(embeddings) + 1) / total
                embeddings.append((start, rows))
        job.on_ready([replace(each, embeddings=embeddings) for each in job.requests])

    def _recall(self, request: Request, image: Image, tile: int) -> Embeddings | None:
        with self._changed:
            if (key := _key(request, image, tile)) in self._cache:
                self._cache.move_to_end(key)
            return self._cache.get(key)

    def _remember(self, key: tuple[str, bytes, int], rows: Embeddings) -> None:
        with self._changed:
            self.encoded_tiles += 1
            self._cache[key] = rows
            while len(self._cache) * rows.nbytes > CACHE_BYTES:  # all tiles are of one size
                self._cache.popitem(last=False)

    def _serve(self) -> None:
        if sys.platform == "linux":  # where this is the thread's alone, and its own threads'
            os.nice(_NICENESS)
        while turn := self._next():
            share = None
            try:
                share = next(turn.work, None) if turn.job.is_wanted() else None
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


def _priority(turn: _Turn) -> int:
    return turn.job.requests[0].priority


def _key(request: Request, image: Image, tile: int) -> tuple[str, bytes, int]:
    """Salted, or the time to a first token would tell whether someone else had sent an image."""
    return request.cache_salt, image.digest, tile
