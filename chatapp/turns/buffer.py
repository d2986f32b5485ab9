"""A reply while it is being written."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

from chatapp.conversations.models import LIVE, Status
from chatapp.conversations.steps import Step
from chatapp.conversations.values import Moderation, Trace, Waiting
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard

_BATCH_SECONDS = 0.03  # tokens that come within this time are passed on together
_NOTABLE_STEP = 0.1
EXPLAIN_AFTER_SECONDS = 5.0


@dataclass(frozen=True)
class Progress:
    raw: str = ""  # the model's output
    text: str = ""  # what the person may see
    status: Status = Status.QUEUED
    waiting: Waiting | None = None
    model: ModelCard | None = None
    trace: Trace = field(default_factory=Trace)
    failures: int = 0
    finish_reason: str = ""
    error: str = ""
    moderation: Moderation | None = None
    steps: tuple[Step, ...] = ()  # its tool calls

    @property
    def has_ended(self) -> bool:
        return self.status not in LIVE


class ReplyBuffer:
    """The stages write here and never wait; whoever stores or sends the reply reads at its pace."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.citable: list[Source] = []  # what a temporary chat's reply may cite
        self.has_asked = False  # whether its model has read the prompt, which is then cached
        self.finished_parts: dict[str, Any] = {}  # of long files; see `piecework`
        self.read_in_parts = self.written_in_parts = 0  # tokens, which the meter has already
        self._changed = asyncio.Event()
        self._waiting_for_reader: list[asyncio.Event] = []

    def update(self, **changes: Any) -> None:
        self.progress = replace(self.progress, **changes)
        self._changed.set()

    def note(self, **figures: Any) -> None:
        """Add to the trace. That alone is no reason to wake the reader."""
        trace = self.progress.trace.model_copy(update=figures)
        self.progress = replace(self.progress, trace=trace)

    def remember(self, model: ModelCard) -> None:
        self.progress = replace(self.progress, model=model)
        self.note(
            context_length=model.context_length,
            foreign=model.external,
            instead_of=model.instead_of,
            stand_in=model.substitution,
        )

    def spent(self, stage: str, seconds: float) -> None:
        stages = self.progress.trace.stages
        self.note(stages=stages | {stage: round(stages.get(stage, 0) + 1000 * seconds, 1)})

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        start = time.monotonic()
        try:
            yield
        finally:
            self.spent(stage, time.monotonic() - start)

    def wait(self, waiting: Waiting) -> None:
        """Far back in a queue, not every step is news: hundreds would be told of each."""
        told = self.progress.waiting
        was, now = (told and told.position) or 0, waiting.position
        is_small_step = now is not None and abs(now - was) < was * _NOTABLE_STEP
        if waiting != told and not is_small_step:
            self.update(waiting=waiting)

    @contextmanager
    def if_slow(self, detail: str) -> Iterator[None]:
        """Around what is usually quick: if it lasts, and gives no reason itself, this is it."""
        before = self.progress.waiting

        def explain() -> None:
            if self.progress.waiting in (None, before) and not self.progress.has_ended:
                self.update(waiting=Waiting(reason="reading", detail=detail))

        timer = asyncio.get_running_loop().call_later(EXPLAIN_AFTER_SECONDS, explain)
        try:
            yield
        finally:
            timer.cancel()
            if self.progress.waiting and self.progress.waiting.detail == detail:
                self.update(waiting=None)

    def write(self, raw: str, released: str) -> None:
        if self.progress.has_ended:  # it was stopped, and its writer has not yet been cancelled
            return
        raw, text = self.progress.raw + raw, self.progress.text + released
        self.update(raw=raw, text=text, status=Status.STREAMING, waiting=None)

    def put(self, step: Step) -> None:
        """Add a step, or replace the one with its id."""
        if not self.progress.has_ended:
            steps = {old.id: old for old in self.progress.steps} | {step.id: step}
            self.update(steps=tuple(steps.values()), status=Status.STREAMING, waiting=None)

    async def passed_on(self) -> None:
        """The one wait: until the progress so far is stored. If it cannot be, this is cancelled."""
        self._waiting_for_reader.append(done := asyncio.Event())
        self._changed.set()
        await done.wait()

    def end(self, status: Status, *, finish_reason: str = "", error: str = "", **last: Any) -> None:
        """The first ending stands."""
        if not self.progress.has_ended:
            self.update(
                status=status, finish_reason=finish_reason, error=error, waiting=None, **last
            )

    async def snapshots(self, at_least_every: float | None = None) -> AsyncIterator[Progress]:
        """The progress whenever it has changed, up to and including its end."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(at_least_every):
                    await self._changed.wait()
            self._changed.clear()
            progress = self.progress
            served, self._waiting_for_reader = self._waiting_for_reader, []
            yield progress
            if progress.has_ended:
                return
            for done in served:
                done.set()
            if progress.text:  # the first token never waits
                await asyncio.sleep(_BATCH_SECONDS)
