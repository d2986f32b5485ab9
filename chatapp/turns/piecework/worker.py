"""Asking the model about parts: side by side, behind other replies, within the person's limits."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from typing import Any, Self

from chatapp.base.database import query
from chatapp.base.text import storable
from chatapp.knowledge.models import File
from chatapp.llm import engine, tokens
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.plans import slots, usage
from chatapp.turns import generation, metering, readiness
from chatapp.turns.buffer import Progress, ReplyBuffer
from chatapp.turns.piecework import brief, finished
from chatapp.turns.piecework.gauge import Gauge, Stretch
from chatapp.turns.piecework.patience import Heard, Patience
from chatapp.turns.repetition import LoopError, LoopGuard
from chatapp.turns.request import TurnRequest
from inference import client
from inference.protocol import ChatRequest, Message, Usage

AT_ONCE = 4
_THOUGHT_TOKENS = 4096  # for a model that cannot be kept from reasoning

Report = Callable[[float], None]
"""Takes the share of a part that is done."""


class Ending(Enum):
    WHOLE = auto()
    CUT = auto()  # at the token limit, or the part itself did not fit
    LOOPED = auto()
    REFUSED = auto()  # by the model's server


@dataclass(frozen=True)
class Answer:
    text: str
    ending: Ending


@dataclass(frozen=True)
class Part:
    stretch: Stretch
    asked: object  # any JSON that tells this work from all other on its file
    do: Callable[[Report], Awaitable[Any]]  # gives JSON, and never None
    take: Callable[[Any], Awaitable[None]] | None = None  # gets that, from this try or an earlier


class Worker:
    def __init__(
        self,
        turn: TurnRequest,
        model: ModelCard,
        buffer: ReplyBuffer,
        told: brief.Brief,
        attached: set[str],
    ) -> None:
        self.turn, self.model, self.buffer, self.brief = turn, model, buffer, told
        self.finished = finished.Finished(turn, buffer)
        self.refusal: client.BadRequestError | None = None  # the last
        self._attached, self._patience = attached, Patience(turn.priority)

    @classmethod
    async def begin(cls, turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> Self:
        turn = replace(turn, user=await query(metering.caller_of, turn.user, turn.reply_id))
        attached = await query(finished.attached_ids, turn.leaf)
        worker = cls(turn, model, buffer, await brief.of(turn, model), attached)
        await worker.finished.load()
        await readiness.load(model, buffer)
        return worker

    async def go_through(self, doing: str, parts: Sequence[Part]) -> list[Any]:
        """The parts' results. The first error ends all of them, and is raised."""
        gauge = Gauge(self.buffer, doing, [part.stretch for part in parts])
        results = [self.finished.get(part.stretch.file, part.asked) for part in parts]

        async def finish(index: int, *, was_kept: bool) -> None:
            if take := parts[index].take:
                await take(results[index])
            gauge.finish(index, was_kept=was_kept)

        for index in (at for at, result in enumerate(results) if result is not None):
            await finish(index, was_kept=True)
        waiting = iter([at for at, result in enumerate(results) if result is None])

        async def work() -> None:
            for index in waiting:
                part = parts[index]
                await self.refuse_if_gone(part.stretch.file)
                results[index] = await part.do(partial(gauge.advance, index))
                await self.refuse_if_gone(part.stretch.file)
                await self.finished.put(part.stretch.file, part.asked, results[index])
                await finish(index, was_kept=False)

        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(AT_ONCE):
                    group.create_task(work())
        except ExceptionGroup as errors:
            first = errors.exceptions[0]
            raise first from first.__cause__
        return results

    async def refuse_if_gone(self, file: File) -> None:
        was_attached = file.pk in self._attached
        await query(finished.refuse_if_gone, self.turn, file, was_attached=was_attached)

    async def ask(
        self,
        messages: list[Message],
        report: Report,
        *,
        max_tokens: int,
        expected: int,
        runs_on: Callable[[str], bool] = lambda _: False,
        **options: Any,
    ) -> Answer:
        """`expected` is the answer's likely length in characters. Raises QuotaError."""
        await query(usage.check_tokens, self.turn.user)

        async def attempt(priority: int, heard: Heard) -> Answer:
            request = self._request(messages, max_tokens, priority, options)
            return await self._answer(request, report, heard, expected, runs_on)

        if self.model.external:  # Its silence is not a matter of priority.
            return await attempt(slots.LAST_PRIORITY, lambda: None)
        return await self._patience.run(attempt)

    async def _answer(
        self,
        request: ChatRequest,
        report: Report,
        heard: Heard,
        expected: int,
        runs_on: Callable[[str], bool],
    ) -> Answer:
        text, ending, loops = "", Ending.WHOLE, LoopGuard()
        counted: Usage | None = None
        prompt = tokens.about("".join(message.text for message in request.messages))
        read = 0.0  # the share of the prompt
        # A part's place in a queue is no news: the gauge speaks for all of them.
        unheard = ReplyBuffer(Progress())
        try:
            async with aclosing(generation.admitted(self.model, request, unheard)) as events:
                async for event in events:
                    before = read, len(text)
                    match event:
                        case client.Waiting():
                            read = event.prompt_tokens_read / max(event.prompt_tokens, 1)
                        case client.TextDelta(piece):
                            text, read = text + piece, 1
                            loops.feed(piece)
                            if runs_on(without_reasoning(text)):
                                raise LoopError
                        case client.Finished(reason, counted):
                            ending = _ENDINGS.get(reason, Ending.WHOLE)
                    if (read, len(text)) != before:
                        heard()
                    # A token takes about four times as long to write as to read.
                    written = min(len(text), expected)
                    report((read * prompt + written) / (prompt + expected))
        except LoopError:
            ending = Ending.LOOPED
        except client.PromptTooLongError:
            ending = Ending.CUT
        except client.BadRequestError as error:
            ending, self.refusal = Ending.REFUSED, error
        finally:
            guessed = Usage(prompt_tokens=int(read * prompt), completion_tokens=tokens.about(text))
            await asyncio.shield(self._count(counted or guessed))
        return Answer(without_reasoning(storable(text)), ending)

    def _request(
        self, messages: list[Message], max_tokens: int, priority: int, options: dict[str, Any]
    ) -> ChatRequest:
        if self.model.traits.thinking == "always":
            max_tokens += min(_THOUGHT_TOKENS, self.brief.room // 8)
        return engine.greedy_request(
            self.model,
            messages,
            max_tokens=max_tokens,
            priority=priority or None,
            cache_salt=self.turn.user.cache_salt,
            cache_spill=False,
            **options,
        )

    async def _count(self, used: Usage) -> None:
        self.buffer.read_in_parts += used.prompt_tokens
        self.buffer.written_in_parts += used.completion_tokens
        if total := used.prompt_tokens + used.completion_tokens:
            await query(usage.count_tokens, self.turn.user, total)


_ENDINGS = {"length": Ending.CUT, "content_filter": Ending.REFUSED}
