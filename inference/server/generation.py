"""Runs a request on the engine for as long as its client stays."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from inference.http.errors import ApiError
from inference.protocol import PROGRESS_COMMENT
from inference.request import ContextLengthError, Event, Output, Progress, QueueFullError, Request
from inference.server.choices import Choice, Delta
from inference.server.formats import Json, ResponseWriter, to_json
from inference.server.reply_grammars import unenforceable

if TYPE_CHECKING:
    from inference.engine import Engine

# Each time this thread wakes, it takes a core from the kernels. So all streams share one tick.
_TICK = 0.025
_NO_NEWS = Delta()
_STREAM_HEADERS = [
    (b"content-type", b"text/event-stream; charset=utf-8"),
    (b"cache-control", b"no-cache"),
    (b"x-accel-buffering", b"no"),
]


@dataclass(frozen=True)
class GenerationPlan:
    """A checked request, ready to run. `requests` and `choices` go in step."""

    requests: Sequence[Request]
    choices: Sequence[Choice]
    writer: ResponseWriter
    stream: bool
    report_progress: bool
    grammar_field: str  # what to blame if the grammar fails midway


class _ClientLeftError(Exception):
    pass


class Generation(Response):
    """A response that the engine writes. It is submitted before a status is sent."""

    def __init__(self, engine: "Engine", plan: GenerationPlan) -> None:
        self._engine = engine
        self._plan = plan
        self._loop = asyncio.get_running_loop()
        self._events: deque[Event] = deque()
        self._news = asyncio.Event()
        self._unfinished = len(plan.choices)
        self._client_left = False
        self._flowing = False
        self._wants_waking = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            self._cancel = self._engine.submit(self._plan.requests, self._listen)
        except QueueFullError as error:
            wait = {"retry-after": str(error.retry_after)}
            raise ApiError(429, str(error), code="queue_full", headers=wait) from error
        except ContextLengthError as error:
            raise ApiError(400, str(error), code="context_length_exceeded") from error

        watcher = asyncio.create_task(self._watch(receive))
        try:
            if self._plan.stream:
                await self._stream(send)
            else:
                response = Response(await self._whole(), media_type="application/json")
                await response(scope, receive, send)
        except _ClientLeftError:
            return
        finally:
            watcher.cancel()
            if self._unfinished:
                self._cancel(None)

    def _listen(self, event: Event) -> None:
        """Runs on the engine's thread."""
        if self._plan.report_progress or isinstance(event, Output):
            self._events.append(event)
            if self._wants_waking or (isinstance(event, Output) and event.finish_reason):
                self._wants_waking = False
                self._loop.call_soon_threadsafe(self._news.set)

    async def _watch(self, receive: Receive) -> None:
        while (await receive())["type"] != "http.disconnect":
            pass
        self._client_left = True
        self._news.set()

    async def _wait_for_events(self) -> None:
        """Once a reply flows, its tokens gather until the next tick. Its end never waits."""
        if self._flowing:
            tick = self._loop.call_later(_TICK - self._loop.time() % _TICK, self._news.set)
            await self._news.wait()
            tick.cancel()
        self._news.clear()
        self._wants_waking = True
        if not self._events and not self._client_left:
            await self._news.wait()
            self._news.clear()
        self._wants_waking = False
        if self._client_left:
            raise _ClientLeftError

    async def _stream(self, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": _STREAM_HEADERS})
        text = ""
        try:
            while self._unfinished:
                if text:
                    body, text = text.encode(), ""
                    await send({"type": "http.response.body", "body": body, "more_body": True})
                await self._wait_for_events()
                while self._events:
                    text += await self._lines(self._events.popleft())
            if self._plan.writer.counted:
                text += self._plan.writer.usage_chunk(self._usage())
            text += "data: [DONE]\n\n"
        except ApiError as error:
            text += f"data: {to_json(error.body)}\n\n"
        await send({"type": "http.response.body", "body": text.encode()})

    async def _lines(self, event: Event) -> str:
        if isinstance(event, Progress):
            progress: Json = {
                "index": event.index,
                "queue_position": event.queue_position,
                "prompt_tokens_read": event.prompt_tokens_read,
                "prompt_tokens": len(self._plan.requests[event.index].prompt),
            }
            if event.images_read is not None:
                progress["images_read"] = event.images_read
            return f"{PROGRESS_COMMENT.decode()}{to_json(progress)}\n\n"
        if not (delta := self._read(event)):
            return ""
        if event.prompt_logprobs:
            return await asyncio.to_thread(self._plan.writer.chunk, event.index, delta)
        return self._plan.writer.chunk(event.index, delta)

    async def _whole(self) -> str:
        deltas: list[list[Delta]] = [[] for _ in self._plan.choices]
        while self._unfinished:
            await self._wait_for_events()
            while self._events:
                event = self._events.popleft()
                if isinstance(event, Output) and (delta := self._read(event)):
                    deltas[event.index].append(delta)
        if self._plan.writer.scored:  # can be megabytes, and this thread serves every stream
            return await asyncio.to_thread(self._plan.writer.whole, deltas, self._usage())
        return self._plan.writer.whole(deltas, self._usage())

    def _read(self, output: Output) -> Delta | None:
        """What an output has to tell the client, if anything."""
        choice = self._plan.choices[output.index]
        if choice.is_finished:
            return None  # it was on its way when a stop string was found
        if output.grammar_failed:
            raise unenforceable(self._plan.grammar_field, output.error)
        if output.finish_reason == "error":
            raise ApiError(500, output.error or "The engine failed.")
        delta = choice.feed(output)
        self._flowing |= bool(delta.text or delta.reasoning or delta.calls)
        if delta.finish_reason:
            self._unfinished -= 1
            if output.finish_reason is None:
                self._cancel(output.index)
        return None if delta == _NO_NEWS else delta

    def _usage(self) -> Json:
        """A prompt counts once, however many choices it has."""
        pairs = zip(self._plan.requests, self._plan.choices, strict=True)
        firsts = [(request, choice) for request, choice in pairs if request.choice == 0]
        prompt = sum(len(request.prompt) for request, _ in firsts)
        completion = sum(choice.completion_tokens for choice in self._plan.choices)
        usage: Json = {
            "prompt_tokens": prompt,
            "completion_tokens": completion,
            "total_tokens": prompt + completion,
            "prompt_tokens_details": {"cached_tokens": sum(c.cached_tokens for _, c in firsts)},
        }
        details = self._completion_details()
        return usage | ({"completion_tokens_details": details} if details else {})

    def _completion_details(self) -> Json:
        details: Json = {}
        if reasoning := sum(choice.reasoning_tokens for choice in self._plan.choices):
            details["reasoning_tokens"] = reasoning
        if predicted := [choice.predicted for choice in self._plan.choices if choice.predicted]:
            details["accepted_prediction_tokens"] = sum(each.accepted for each in predicted)
            details["rejected_prediction_tokens"] = sum(each.rejected for each in predicted)
        return details
