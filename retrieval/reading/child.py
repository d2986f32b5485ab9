"""The process that parses. It takes a `ReadRequest` on stdin and answers in lines of JSON."""

import json
import os
import pickle
import resource
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TextIO

from retrieval.reading.blocks import Block
from retrieval.reading.formats import read_parts
from retrieval.reading.limits import Limits, UnreadableError, megabytes
from retrieval.reading.omissions import Omitted, in_words
from retrieval.reading.outline import outline
from retrieval.reading.parts import Source
from retrieval.reading.process import ReadRequest

if TYPE_CHECKING:
    from PIL.Image import Image

_BATCH_CHARACTERS = 16_000
_NICENESS = 10  # live replies come first


class _Reading:
    def __init__(self, request: ReadRequest, pipe: TextIO) -> None:
        self._request = request
        self._pipe = pipe
        self._batch: list[Block] = []
        self._share = 0.0
        self._characters = 0
        self._sent = 0
        self._seconds = request.limits.seconds

    def run(self) -> Counter[Omitted]:
        request = self._request
        self._allow_a_step()
        ocr = self._recognise if request.ocr else None
        source = Source(request.path, request.name, request.limits, ocr, self._report, read_parts)
        for block in outline(read_parts(source), request.tables, lambda: self._report(0)):
            self._batch.append(block)
            self._characters += len(block.text) + len(block.header) + len(block.heading)
            if self._characters - self._sent > _BATCH_CHARACTERS:
                self._report(self._share)
        if not self._characters:
            cause = f"No text was found in this file. {in_words(source.omissions)}"
            raise UnreadableError("no_text", cause.strip())
        self._report(self._share)
        return +source.omissions

    def _report(self, share: float) -> None:
        self._request.limits.check_unpacked(self._characters)
        self._share = min(max(self._share, share), 1)
        blocks = [
            (b.kind, b.text, b.page, b.heading, b.header, b.begins_table) for b in self._batch
        ]
        _send(self._pipe, {"share": self._share, "blocks": blocks})
        self._batch, self._sent = [], self._characters
        self._allow_a_step()

    def _recognise(self, image: "Image") -> Any:
        assert self._request.ocr
        self._report(self._share)
        start = time.process_time()
        lines = self._request.ocr(image)
        self._seconds += time.process_time() - start
        return lines

    def _allow_a_step(self) -> None:
        """The timer's signal ends the process, even inside a parser's own code."""
        left = min(self._request.limits.step_seconds, self._seconds - time.process_time())
        signal.setitimer(signal.ITIMER_PROF, max(left, 0.001))


def _confine(limits: Limits) -> None:
    os.nice(_NICENESS)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(ValueError):  # macOS refuses, as does a system with a lower limit of its own
        resource.setrlimit(resource.RLIMIT_DATA, (limits.memory_bytes, limits.memory_bytes))


def _send(pipe: TextIO, message: object) -> None:
    print(json.dumps(message, ensure_ascii=False), file=pipe, flush=True)


def main() -> None:
    # What the parsers print must not get into the answer.
    pipe = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    request: ReadRequest = pickle.load(sys.stdin.buffer)  # noqa: S301 (from our own parent)
    _confine(request.limits)
    answer: object
    try:
        answer = {"omissions": _Reading(request, pipe).run()}
    except UnreadableError as error:
        answer = {"code": error.code, "message": str(error)}
    except MemoryError:
        limit = megabytes(request.limits.memory_bytes)
        message = f"Reading this file needs more than the limit of {limit} of memory."
        answer = {"code": "too_large", "message": message}
    _send(pipe, answer)


if __name__ == "__main__":
    main()
