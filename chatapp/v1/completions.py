"""/v1/chat/completions and /v1/completions: a request's whole way."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial

from django.conf import settings
from django.http import HttpRequest, HttpResponseBase, JsonResponse

from chatapp.errors import RefusalError
from chatapp.plans.models import Kind, Outcome
from chatapp.plans.stage import Grant
from chatapp.policies import programs
from chatapp.policies.models import Policy
from chatapp.turns import salt
from chatapp.v1 import catalogue, prompts, streaming
from chatapp.v1.calls import Call
from chatapp.v1.catalogue import Target
from chatapp.v1.chunks import Envelope, Json, whole
from chatapp.v1.endpoint import endpoint, read
from chatapp.v1.prompts import Prompted, Request
from chatapp.v1.screening import Screen
from chatapp.v1.tally import Tally
from inference.client import OverloadedError, UnavailableError
from inference.protocol import ChatRequest, CompletionRequest, Usage

logger = logging.getLogger(__name__)


@endpoint("POST")
async def chat(call: Call, request: HttpRequest) -> HttpResponseBase:
    body = await read(ChatRequest, request)
    policy = await programs.admit(call.user, [tool.function.name for tool in body.tools or ()])
    return await _respond(call, policy, body)


@endpoint("POST")
async def complete(call: Call, request: HttpRequest) -> HttpResponseBase:
    body = await read(CompletionRequest, request)
    return await _respond(call, await programs.admit(call.user), body)


async def _respond(call: Call, policy: Policy, body: Request) -> HttpResponseBase:
    chunks = _answer(call, policy, body)
    if body.stream:
        return await streaming.respond(chunks)
    async with aclosing(chunks):
        return JsonResponse(whole([chunk async for chunk in chunks]))


async def _answer(call: Call, policy: Policy, body: Request) -> AsyncGenerator[Json]:
    target = await catalogue.resolve(policy, body.model)
    kind = Kind.CHAT if isinstance(body, ChatRequest) else Kind.COMPLETION
    async with call.metered(kind, target.model.id, prompts.choices_of(body)) as grant:
        ours = {"priority": grant.priority, "cache_salt": call.user.cache_salt}
        body = body.model_copy(update=ours | {"model": target.name})
        model = grant.limits.fit(target.model)
        prompted = await prompts.prepare(body, call.user, policy, model, target.client)
        if prompted.support is not None:
            call.note(outcome=Outcome.BLOCKED)
            for chunk in _canned(prompted.support, body, target):
                yield chunk
            return
        async with aclosing(_from_any(call, policy, grant, prompted, target)) as chunks:
            async for chunk in chunks:
                yield chunk


async def _from_any(
    call: Call, policy: Policy, grant: Grant, prompted: Prompted, target: Target
) -> AsyncGenerator[Json]:
    """The model's answer, or its fallback's if it fails before its first word."""
    has_begun = False
    try:
        async with aclosing(_from_one(call, policy, grant, prompted, target)) as chunks:
            async for chunk in chunks:
                has_begun = True
                yield chunk
    except (UnavailableError, OverloadedError):
        if has_begun or (other := await catalogue.fallback(policy, target)) is None:
            raise
        async with aclosing(_from_one(call, policy, grant, prompted, other)) as chunks:
            async for chunk in chunks:
                yield chunk


async def _from_one(
    call: Call, policy: Policy, grant: Grant, prompted: Prompted, target: Target
) -> AsyncGenerator[Json]:
    request = await _addressed(prompted.request, policy, grant, target)
    envelope, count = _envelope(request, target), prompts.choices_of(request)
    new_guard = partial(programs.guard_reply, call.user, policy)
    is_chat = isinstance(request, ChatRequest)
    screens = {index: Screen(index, new_guard, is_chat=is_chat) for index in range(count)}
    model = grant.limits.fit(target.model)
    tally = Tally(model, call.arrived, count // (request.n or 1), count, prompted.characters)
    was_refused = False
    try:
        async with aclosing(target.client.relay_stream(request)) as chunks:
            async for chunk in chunks:
                for choice in await _screened(chunk, screens, tally):
                    yield envelope.around(choice)
                if any(screen.blocked for screen in screens.values()):
                    call.note(outcome=Outcome.BLOCKED)
                    if all(screen.has_ended for screen in screens.values()):
                        break  # which ends the engine's work
    except Exception:
        was_refused = not tally.characters_written
        raise
    finally:
        if not was_refused:
            call.note(**tally.for_record())
        await _close(screens)
    for chunk in envelope.closing(tally.for_client()):
        yield chunk


async def _addressed(request: Request, policy: Policy, grant: Grant, target: Target) -> Request:
    # The operator's words are all that people may share in the cache. A template can put the
    # caller's tools ahead of them.
    shares = isinstance(request, ChatRequest) and not request.tools and not target.client.foreign
    start = await salt.start(target.client, target.name, policy.system_prompt) if shares else None
    request = request.model_copy(update={"model": target.name, "cache_salt_from": start or 0})
    if grant.limits.context_length or settings.CONFIG.context:
        await prompts.confine(request, grant.limits.fit(target.model), target.client)
    return request


async def _screened(chunk: Json, screens: dict[int, Screen], tally: Tally) -> list[Json]:
    if chunk.get("usage"):
        tally.reported = Usage.model_validate(chunk["usage"])
    passed = []
    for choice in chunk.get("choices") or ():
        screen = screens[choice.get("index", 0)]
        before = screen.characters
        passed += await screen.feed(choice)
        tally.wrote(screen.characters - before)
    return passed


async def _close(screens: dict[int, Screen]) -> None:
    try:
        for screen in screens.values():
            await screen.close_part()
    except RefusalError as error:
        logger.warning("The end of a reply that was cut off could not be checked: %s", error)


def _canned(text: str, body: Request, target: Target) -> list[Json]:
    envelope = _envelope(body, target)
    said: Json = {"text": text}
    if isinstance(body, ChatRequest):
        said = {"delta": {"role": "assistant", "content": text}}
    chunks = [
        envelope.around({"index": index, **said, "logprobs": None, "finish_reason": "stop"})
        for index in range(prompts.choices_of(body))
    ]
    return chunks + envelope.closing(Usage().model_dump(exclude_none=True))


def _envelope(request: Request, target: Target) -> Envelope:
    options = request.stream_options
    counted = not request.stream or bool(options and options.include_usage)
    return Envelope(target.model.id, is_chat=isinstance(request, ChatRequest), counted=counted)
