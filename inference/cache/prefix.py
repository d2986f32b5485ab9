"""What a sequence's prefixes are called in the cache, and which of them later prompts will want."""

import bisect
import hashlib
import itertools
from array import array

from hearth_kernels.ops import BLOCK_TOKENS, Geometry
from inference.request import Request

_LATEST_POINTS = 4
# A long message is often a document and a question, and the next differs only in the question.
_DOCUMENT_TOKENS, _QUESTION_TOKENS = 512, 128


class Prefixes:
    """`tokens` is the sequence's own list, which only grows."""

    def __init__(self, tokens: list[int], request: Request, geometry: Geometry) -> None:
        self.tokens, self.spillable = tokens, request.cache_spill
        self.is_long = geometry.is_long(len(tokens))
        self._request, self._geometry = request, geometry
        self._hashes: list[bytes] = []
        self.resume_points = self._resume_points()  # block boundaries, in rising order

    @property
    def is_outgrown(self) -> bool:
        """Whether the sequence has become long, so that none of its KV is of use to it."""
        return not self.is_long and self._geometry.is_long(len(self.tokens))

    def become_long(self) -> None:
        self.is_long = True
        self._hashes.clear()

    def draft_room(self, start: int, count: int) -> int:
        """How many of `count` tokens can follow the first `start` without making it long."""
        limit = self._geometry.short_tokens
        return count if limit is None or self.is_long else min(count, limit - start)

    def digest(self, index: int) -> bytes:
        """Covers everything up to the block's end, images too, and the salt if it applies."""
        while len(self._hashes) <= index:
            end = (len(self._hashes) + 1) * BLOCK_TOKENS
            before = self._hashes[-1] if self._hashes else bytes([self.is_long]) * 32
            for image in self._request.images:  # its tokens only hold room for it
                if end - BLOCK_TOKENS <= image.starts[0] < end:
                    before = hashlib.sha256(b"image" + before + image.digest).digest()
            digest = hashlib.sha256(before)
            digest.update(array("I", self.tokens[end - BLOCK_TOKENS : end]))
            if end > self._request.cache_salt_from:
                digest.update(self._request.cache_salt.encode(errors="surrogatepass"))
            self._hashes.append(digest.digest())
        return self._hashes[index]

    def boundary(self, position: int) -> int:
        """The last block boundary up to there that is not inside a run of `together`."""
        position -= position % BLOCK_TOKENS
        for start, stop in reversed(self._request.together):
            if start < position < stop:
                position = start - start % BLOCK_TOKENS
        return position

    def add_resume_point(self, position: int) -> None:
        if (point := self.boundary(position)) not in self.resume_points:
            bisect.insort(self.resume_points, point)

    def _resume_points(self) -> list[int]:
        """The system prompt's, the latest, and ever fewer of those between.

        So a long chat that is read afresh leaves few snapshots, and an edit recomputes at most
        about as much before it as there was after it.
        """
        request, last = self._request, len(self._request.prompt) - 1
        given = {min(point, last) for point in (*request.resume_points, last)}
        points = sorted({self.boundary(point) for point in given if point >= BLOCK_TOKENS})
        chosen = points[-_LATEST_POINTS:]
        for point in reversed(points[:-_LATEST_POINTS]):
            if point == points[0] or last - point >= 2 * (last - chosen[0]):
                chosen.insert(0, point)
        long = [b for a, b in itertools.pairwise([0, *points]) if b - a >= _DOCUMENT_TOKENS]
        chosen += [end - _QUESTION_TOKENS for end in long[-1:]]
        if request.cache_salt_from <= last:
            chosen.append(request.cache_salt_from)
        return sorted({self.boundary(point) for point in chosen if point >= BLOCK_TOKENS})
