"""Telling the person how far the work has come, and how long the rest will take."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from chatapp.conversations.values import Waiting
from chatapp.knowledge.models import File
from chatapp.plans.meters import in_words
from chatapp.turns.buffer import ReplyBuffer

_STEPS = 200  # of the bar: each is a write to the database
_NAME_CHARACTERS = 40


@dataclass(frozen=True)
class Stretch:
    """A part, as progress counts it."""

    file: File
    page: int | None  # its first
    number: int  # from 1
    of: int  # the parts of its file
    tokens: int

    def __str__(self) -> str:
        name = self.file.name
        name = name if len(name) <= _NAME_CHARACTERS else f"…{name[-_NAME_CHARACTERS:]}"
        if self.page and self.file.pages:
            return f"{name}, page {self.page:,} of {self.file.pages:,}"
        return f"{name}, part {self.number:,} of {self.of:,}"


class Gauge:
    def __init__(self, buffer: ReplyBuffer, doing: str, parts: Sequence[Stretch]) -> None:
        self._buffer, self._doing, self._parts = buffer, doing, parts
        self._total = sum(part.tokens for part in parts)
        self._shares = [0.0] * len(parts)
        self._done = self._done_before = 0.0  # tokens; those of an earlier try took no time now
        self._first_open = 0
        self._began = time.monotonic()
        self._left = ""
        self._tell()

    def advance(self, index: int, share: float) -> None:
        """A part that is being tried again does not move the bar back."""
        self._move(index, min(share, 0.99))
        self._tell()

    def finish(self, index: int, *, was_kept: bool) -> None:
        self._move(index, 1)
        while self._first_open < len(self._parts) - 1 and self._shares[self._first_open] == 1:
            self._first_open += 1
        if was_kept:
            self._done_before += self._parts[index].tokens
        elif (worked := self._done - self._done_before) > 0:
            seconds = (time.monotonic() - self._began) * (self._total - self._done) / worked
            minutes = round(seconds / 60)
            self._left = f", about {in_words(60 * minutes)} left" if minutes > 1 else ""
        self._tell()

    def _move(self, index: int, share: float) -> None:
        if (gain := share - self._shares[index]) > 0:
            self._shares[index] = share
            self._done += gain * self._parts[index].tokens

    def _tell(self) -> None:
        if not self._total or self._buffer.progress.has_ended:
            return
        # Fine enough for news within every part, since a reply without any is given up.
        step = max(min(self._total // _STEPS, self._parts[self._first_open].tokens // 4), 1)
        detail = f"{self._doing} {self._parts[self._first_open]}{self._left}"
        read = int(self._done) // step * step
        self._buffer.wait(
            Waiting(reason="reading", detail=detail, tokens_read=read, prompt_tokens=self._total)
        )
