"""Stage: have the engine write, and record how it went."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, nullcontext

from django.utils import timezone

from chatapp.base.text import storable
from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.llm import engine, salt, tokens
from chatapp.llm import queue as line
from chatapp.llm.cards import ModelCard
from chatapp.plans.meters import in_words
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.context import Context
from chatapp.turns.repetition import LoopError, LoopGuard
from chatapp.turns.request import TurnRequest
from inference import client
from inference.protocol import (
    NO_THINKING,
    REASONING_CLOSE,
    REASONING_OPEN,
    ChatRequest,
    FunctionCall,
    Prediction,
    Usage,
)

_MAX_BACKOFF_SECONDS = 5
RATE_LIMIT_PAUSES = (1, 2, 4, 8, 16)  # seconds, or longer if the server asks
_RATE_LIMIT_SECONDS = 90  # in all
_MAX_SIDE_TOKENS = 4096


async def generate(
    turn: TurnRequest, model: ModelCard, context: Context, buffer: ReplyBuffer, may_call: bool
) -> AsyncGenerator[str | FunctionCall]:
    """Yield the model's words, and then its calls. Closing this ends the engine's work."""
    request = await _request(turn, model, context)
    request.prediction = Prediction.of(turn.draft)
    if request.tools and not may_call:
        request.tool_choice = "none"
    calls: dict[int, FunctionCall] = {}
    earlier, pieces = buffer.progress.raw, []
    loops = LoopGuard(turn.question, earlier[: turn.raw_start])
    asked = time.monotonic()
    began: float | None = None
    async with aclosing(admitted(model, request, buffer)) as events:
        async for event in events:
            match event:
                case client.Waiting():
                    buffer.wait(_reason(event))
                case client.TextDelta(text):
                    if began is None:
                        began = time.monotonic()
                        buffer.spent("reading", began - asked)
                        note_first_token(turn, buffer)
                    pieces.append(text)
                    yield storable(text)
                    loops.feed(text)
                case client.ToolCallDelta(index, _, name, arguments):
                    call = calls.setdefault(index, FunctionCall(name=name or "", arguments=""))
                    call.arguments += arguments
                    try:
                        loops.feed(arguments)
                    except LoopError:  # an unfinished call fails, and the model is told
                        break
                case client.Finished():
                    written = "".join(pieces)
                    has_acted = calls or buffer.progress.steps  # a tool's result may say it all
                    if not has_acted and _is_empty(earlier + written, event.reason):
                        raise client.EngineError("The model gave an empty reply.")
                    seconds = time.monotonic() - began if began else 0
                    _count(event.usage or Usage(), written, context, buffer, seconds)
                    _finish(event.reason, buffer)
    for call in calls.values():
        yield call


async def side_request(turn: TurnRequest, model: ModelCard, context: Context) -> ChatRequest:
    """For something short that the reply needs, such as a tool's arguments."""
    request = await _request(turn, model, context)
    request.max_tokens = min(model.context_length // 8, _MAX_SIDE_TOKENS)
    request.temperature = 0
    request.chat_template_kwargs = NO_THINKING  # the chat's effort stays, and so its cached prompt
    request.tool_choice = "none" if request.tools else None
    return request


async def whole(model: ModelCard, request: ChatRequest, buffer: ReplyBuffer) -> str:
    """The answer to a side request. None of it is shown."""
    text = ""
    with buffer.timing("tools"):
        async with aclosing(admitted(model, request, buffer)) as events:
            async for event in events:
                if isinstance(event, client.Waiting):
                    buffer.wait(_reason(event))
                elif isinstance(event, client.TextDelta):
                    buffer.wait(Waiting(reason="tool"))
                    text += event.text
    return text


async def _request(turn: TurnRequest, model: ModelCard, context: Context) -> ChatRequest:
    sampling = model.fallback_sampling | turn.settings.chosen()
    continuing = context.messages[-1].role == "assistant"
    shared = await salt.start(engine.client_for(model), model.id, turn.policy.system_prompt)
    return ChatRequest(
        model=model.id,
        messages=context.messages,
        tools=list(context.tools) or None,
        continue_final_message=continuing or None,
        add_generation_prompt=False if continuing else None,
        max_tokens=context.max_tokens,
        reasoning_effort=model.reasoning_effort,
        temperature=sampling.get("temperature"),
        top_p=sampling.get("top_p"),
        seed=turn.seed,
        priority=turn.priority or None,
        cache_salt=turn.user.cache_salt,
        cache_salt_from=shared,
        cache_spill=context.may_spill,
    )


async def admitted(
    model: ModelCard, request: ChatRequest, buffer: ReplyBuffer
) -> AsyncGenerator[client.ChatEvent]:
    """The engine's events. With no fallback, a full queue or a rate limit is a reason to wait."""
    queue, ticket = line.of(model.id), (request.priority or 0, time.monotonic())
    pauses: list[int] = []
    while True:
        if not model.fallback:
            await queue.wait(ticket, lambda at: buffer.wait(Waiting(reason="queue", position=at)))
        try:
            async with aclosing(_explained(model, request, buffer)) as events:
                async for event in events:
                    queue.admitted()
                    queue.inside.pop(ticket, None)
                    if isinstance(event, client.Waiting) and event.queue_position:
                        queue.inside[ticket] = event.queue_position
                    yield event
        except client.OverloadedError as full:
            if model.fallback:
                raise
            if isinstance(full, client.RateLimitedError):
                await _back_off(model, full, pauses, buffer)
            else:
                queue.refused(ticket, min(max(full.retry_after, 1), _MAX_BACKOFF_SECONDS))
        else:
            return
        finally:
            queue.inside.pop(ticket, None)


async def _explained(
    model: ModelCard, request: ChatRequest, buffer: ReplyBuffer
) -> AsyncGenerator[client.ChatEvent]:
    """Tells the person of a silence, and notes what the reply's first request found in the cache.

    A later one, after a tool or a break, finds what the first has just put there.
    """
    is_first, event = not buffer.has_asked, None
    async with aclosing(engine.chat_stream(model, request)) as events:
        while not isinstance(event, client.Finished):
            detail = f"Waiting for {model.id} to {'go on' if event else 'answer'}"
            with nullcontext() if isinstance(event, client.Waiting) else buffer.if_slow(detail):
                event = await anext(events)
            buffer.has_asked = True
            if is_first and isinstance(event, client.Finished) and event.usage:
                buffer.note(cached_tokens=event.usage.cached_tokens)
            yield event


async def _back_off(
    model: ModelCard, limit: client.RateLimitedError, pauses: list[int], buffer: ReplyBuffer
) -> None:
    """Wait before another try, and add that to `pauses`; or give up."""
    usual = RATE_LIMIT_PAUSES[len(pauses) :]
    pause = max([limit.retry_after, *usual[:1]])
    if not usual or sum(pauses) + pause > _RATE_LIMIT_SECONDS:
        when = "later" if limit.retry_after < 30 else f"in {in_words(limit.retry_after)}"
        text = f"The server of {model.id} is limiting requests. Try again {when}. {limit}"
        given_up = client.RateLimitedError(text, limit.retry_after)
        given_up.is_final = True
        raise given_up from limit
    pauses.append(pause)
    detail = f"The server of {model.id} is limiting requests. Trying again in {in_words(pause)}"
    buffer.wait(Waiting(reason="queue", detail=detail))
    await asyncio.sleep(pause)


def _reason(event: client.Waiting) -> Waiting:
    if event.images_read is not None:
        share = f", {event.images_read:.0%}" if event.images_read else ""
        return Waiting(reason="reading", detail=f"Looking at the image{share}")
    if event.queue_position:
        return Waiting(reason="queue", position=event.queue_position)
    return Waiting(
        reason="reading", tokens_read=event.prompt_tokens_read, prompt_tokens=event.prompt_tokens
    )


def note_first_token(turn: TurnRequest, buffer: ReplyBuffer) -> None:
    if buffer.progress.trace.first_token_ms is None:
        buffer.note(first_token_ms=round((timezone.now() - turn.asked_at).total_seconds() * 1e3, 1))


def _is_empty(raw: str, finish_reason: str) -> bool:
    """Reasoning alone is no answer. A reply that was cut short says why it has none."""
    if raw.lstrip().startswith(REASONING_OPEN) and REASONING_CLOSE in raw:
        raw = raw.partition(REASONING_CLOSE)[2]
    return finish_reason not in ("length", "content_filter") and not raw.strip()


def _count(
    usage: Usage, written: str, context: Context, buffer: ReplyBuffer, seconds: float
) -> None:
    """What the server has not counted is estimated."""
    buffer.spent("writing", seconds)
    # To the engine, what was written before an interruption is prompt. To the person it is not.
    trace = buffer.progress.trace
    prompt_tokens = (0 if context.written else usage.prompt_tokens) or trace.prompt_tokens
    new = usage.completion_tokens or tokens.about(storable(written))
    after_first = max(usage.completion_tokens - 1, 0)
    buffer.note(
        prompt_tokens=prompt_tokens,
        cached_tokens=min(trace.cached_tokens, prompt_tokens),
        completion_tokens=context.written + context.called + new,
        tokens_per_second=round(after_first / seconds, 1) if after_first and seconds else None,
    )


def _finish(reason: str, buffer: ReplyBuffer) -> None:
    if reason == "content_filter":
        buffer.end(Status.BLOCKED, error="The model's server withheld the rest of this reply.")
    else:
        buffer.update(finish_reason="length" if reason == "length" else "stop")
