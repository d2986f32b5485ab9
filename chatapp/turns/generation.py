"""Stage: have the engine write, and record how it went."""

import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from django.utils import timezone

from chatapp.conversations.models import Status
from chatapp.conversations.values import Waiting
from chatapp.text import storable
from chatapp.turns import engine, line, salt
from chatapp.turns.context import Context
from chatapp.turns.draft import Draft
from chatapp.turns.order import Order
from chatapp.turns.prompt import ModelCard
from inference import client
from inference.protocol import ChatRequest, FunctionCall

# At the protocol's defaults of 1, small models wander.
DEFAULT_TEMPERATURE = 0.6
DEFAULT_TOP_P = 0.9
_MAX_BACKOFF_SECONDS = 5
_MAX_SIDE_TOKENS = 4096


async def generate(
    order: Order, model: ModelCard, context: Context, draft: Draft, may_call: bool
) -> AsyncGenerator[str | FunctionCall]:
    """Yield the model's words, and then its calls. Closing this ends the engine's work."""
    request = await _request(order, model, context)
    if request.tools and not may_call:
        request.tool_choice = "none"
    calls: dict[int, FunctionCall] = {}
    asked = time.monotonic()
    began: float | None = None
    async with aclosing(_admitted(model, request, draft)) as events:
        async for event in events:
            match event:
                case client.Waiting():
                    draft.wait(_reason(event))
                case client.TextDelta(text):
                    if began is None:
                        began = time.monotonic()
                        draft.spent("reading", began - asked)
                        note_first_token(order, draft)
                    yield storable(text)
                case client.ToolCallDelta(index, _, name, arguments):
                    call = calls.setdefault(index, FunctionCall(name=name or "", arguments=""))
                    call.arguments += arguments
                case client.Finished():
                    _finish(event, context, draft, time.monotonic() - began if began else 0)
    for call in calls.values():
        yield call


async def side_request(order: Order, model: ModelCard, context: Context) -> ChatRequest:
    """For something short that the reply needs, such as a tool's arguments."""
    request = await _request(order, model, context)
    request.max_tokens = min(model.context_length // 8, _MAX_SIDE_TOKENS)
    request.temperature = 0
    request.tool_choice = "none" if request.tools else None
    return request


async def whole(model: ModelCard, request: ChatRequest, draft: Draft) -> str:
    """The answer to a side request. None of it is shown."""
    text = ""
    with draft.timing("tools"):
        async with aclosing(_admitted(model, request, draft)) as events:
            async for event in events:
                if isinstance(event, client.Waiting):
                    draft.wait(_reason(event))
                elif isinstance(event, client.TextDelta):
                    draft.wait(Waiting(reason="tool"))
                    text += event.text
    return text


async def _request(order: Order, model: ModelCard, context: Context) -> ChatRequest:
    chosen = order.settings
    continuing = context.messages[-1].role == "assistant"
    shared = await salt.start(engine.client_for(model), model.id, order.policy.system_prompt)
    return ChatRequest(
        model=model.id,
        messages=context.messages,
        tools=list(context.tools) or None,
        continue_final_message=continuing or None,
        add_generation_prompt=False if continuing else None,
        max_tokens=context.max_tokens,
        temperature=DEFAULT_TEMPERATURE if chosen.temperature is None else chosen.temperature,
        top_p=chosen.top_p or DEFAULT_TOP_P,
        seed=order.seed,
        priority=order.priority or None,
        cache_salt=order.user.cache_salt,
        cache_salt_from=shared,
        cache_spill=context.may_spill,
    )


async def _admitted(
    model: ModelCard, request: ChatRequest, draft: Draft
) -> AsyncGenerator[client.ChatEvent]:
    """The engine's events. With no fallback, a full queue is a reason to wait, not a failure."""
    queue, ticket = line.of(model.id), (request.priority or 0, time.monotonic())
    while True:
        if not model.fallback:
            await queue.wait(ticket, lambda at: draft.wait(Waiting(reason="queue", position=at)))
        try:
            async with aclosing(engine.chat_stream(model, request)) as events:
                async for event in events:
                    queue.inside.pop(ticket, None)
                    if isinstance(event, client.Waiting) and event.queue_position:
                        queue.inside[ticket] = event.queue_position
                    yield event
        except client.OverloadedError as full:
            if model.fallback:
                raise
            queue.refused(ticket, min(max(full.retry_after, 1), _MAX_BACKOFF_SECONDS))
        else:
            return
        finally:
            queue.inside.pop(ticket, None)


def _reason(event: client.Waiting) -> Waiting:
    if event.images_read is not None:
        share = f", {event.images_read:.0%}" if event.images_read else ""
        return Waiting(reason="reading", detail=f"Looking at the image{share}")
    if event.queue_position:
        return Waiting(reason="queue", position=event.queue_position)
    return Waiting(
        reason="reading", tokens_read=event.prompt_tokens_read, prompt_tokens=event.prompt_tokens
    )


def note_first_token(order: Order, draft: Draft) -> None:
    if draft.progress.trace.first_token_ms is None:
        draft.note(first_token_ms=round((timezone.now() - order.asked_at).total_seconds() * 1e3, 1))


def _finish(event: client.Finished, context: Context, draft: Draft, seconds: float) -> None:
    draft.spent("writing", seconds)
    if usage := event.usage:
        # To the engine, what was written before an interruption is prompt. To the person it is not.
        counted = draft.progress.trace.prompt_tokens
        prompt_tokens = counted if context.written else usage.prompt_tokens
        after_first = max(usage.completion_tokens - 1, 0)
        draft.note(
            prompt_tokens=prompt_tokens,
            cached_tokens=min(usage.cached_tokens, prompt_tokens),
            completion_tokens=context.written + context.called + usage.completion_tokens,
            tokens_per_second=round(after_first / seconds, 1) if after_first and seconds else None,
        )
    if event.reason == "content_filter":
        draft.end(Status.BLOCKED, error="The model's server withheld the rest of this reply.")
    else:
        draft.update(finish_reason="length" if event.reason == "length" else "stop")
