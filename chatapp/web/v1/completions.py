"""/v1/chat/completions and /v1/completions: a request's whole way."""

import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

from django.http import HttpRequest, HttpResponseBase, JsonResponse

from chatapp.catalog import routing
from chatapp.llm.cards import ModelCard
from chatapp.monitoring import failures
from chatapp.plans.models import Kind, Outcome
from chatapp.policies import programs
from chatapp.policies.models import Policy
from chatapp.web.v1 import prompts, streaming
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Json, whole
from chatapp.web.v1.endpoint import endpoint, read
from chatapp.web.v1.generation import Generation, canned
from chatapp.web.v1.prompts import Request
from inference.client import BadRequestError, EngineError
from inference.protocol import ChatRequest, CompletionRequest

logger = logging.getLogger(__name__)


@endpoint("POST")
async def chat(call: ApiCall, request: HttpRequest) -> HttpResponseBase:
    body = await read(ChatRequest, request)
    policy = await programs.admit(call.user, [tool.function.name for tool in body.tools or ()])
    return await _respond(call, policy, body)


@endpoint("POST")
async def complete(call: ApiCall, request: HttpRequest) -> HttpResponseBase:
    body = await read(CompletionRequest, request)
    return await _respond(call, await programs.admit(call.user), body)


async def _respond(call: ApiCall, policy: Policy, body: Request) -> HttpResponseBase:
    chunks = _answer(call, policy, body)
    if body.stream:
        return await streaming.respond(chunks)
    async with aclosing(chunks):
        return JsonResponse(whole([chunk async for chunk in chunks]))


async def _answer(call: ApiCall, policy: Policy, body: Request) -> AsyncGenerator[Json]:
    model = await _choose(call, policy, body.model)
    kind = Kind.CHAT if isinstance(body, ChatRequest) else Kind.COMPLETION
    async with call.metered(kind, model.id, prompts.choices_of(body)) as grant:
        ours = {"model": model.id, "priority": grant.priority, "cache_salt": call.user.cache_salt}
        body = body.model_copy(update=ours)
        prompted = await prompts.prepare(body, call.user, policy, grant.limits.fit(model))
        if prompted.support is not None:
            call.note(outcome=Outcome.BLOCKED)
            for chunk in canned(prompted.support, body, model):
                yield chunk
            return

        generation, has_begun = Generation(call, policy, grant.limits, prompted), False
        for candidate in filter(None, (model, model.fallback)):
            unsent = []
            try:
                async with aclosing(generation.by(candidate)) as chunks:
                    async for chunk in chunks:
                        if body.stream:
                            has_begun = True
                            yield chunk
                        else:  # so that a fallback can still begin afresh
                            unsent.append(chunk)
            except BadRequestError:
                raise
            except EngineError as error:
                fallback = model.fallback if candidate is model else None
                if fallback is None or has_begun or prompted.has_ids:
                    await failures.note(call.id, candidate.id, error)
                    raise
                logger.warning("%s failed, so its fallback answers: %s", model.id, error)
                await failures.note(call.id, model.id, error, fallback.id)
            else:
                for chunk in unsent:
                    yield chunk
                return


async def _choose(call: ApiCall, policy: Policy, name: str) -> ModelCard:
    try:
        model = await routing.resolve(policy, name, strict=True)
    except EngineError as error:
        await failures.note(call.id, "", error)
        raise
    if model.outage and model.instead_of:
        await failures.note(call.id, model.instead_of, model.outage, model.id)
    return model
