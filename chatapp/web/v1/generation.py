"""Has one model answer a prepared request, and passes on what the policy lets through."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Iterable
from contextlib import aclosing
from dataclasses import dataclass
from functools import partial

from django.conf import settings

from chatapp.base.errors import RefusalError
from chatapp.catalog import hosting, judges
from chatapp.llm import engine, salt
from chatapp.llm.cards import ModelCard
from chatapp.plans.limits import Limits
from chatapp.plans.models import Outcome
from chatapp.policies import programs
from chatapp.policies.models import Policy
from chatapp.web.v1 import images, prompts
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.chunks import Envelope, Json
from chatapp.web.v1.prompts import Prompted, Request
from chatapp.web.v1.screening import Screen
from chatapp.web.v1.tally import ResponseUsage
from inference.client import OverloadedError
from inference.protocol import NO_THINKING, ChatRequest, Usage

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Generation:
    call: ApiCall
    policy: Policy
    limits: Limits
    prompted: Prompted

    async def by(self, model: ModelCard) -> AsyncGenerator[Json]:
        """The response's chunks. Closing this ends the engine's work."""
        await hosting.ready(model)
        model = self.limits.fit(model)
        request = await self._addressed(model)
        envelope, count = _envelope(request, model), prompts.choices_of(request)
        second = judges.second_opinion(self.call.user, self.policy, request.priority or 0)
        new_guard = partial(programs.guard_reply, self.call.user, self.policy, second)
        is_chat = isinstance(request, ChatRequest)
        screens = [Screen(index, new_guard, is_chat=is_chat) for index in range(count)]
        read = self.prompted.characters
        tally = ResponseUsage(model, self.call.arrived, count // (request.n or 1), count, read)
        tally.most_cached = self.prompted.most_cached
        was_refused = False
        try:
            async with aclosing(_stream(model, request)) as chunks:
                async for chunk in chunks:
                    for choice in await _screened(chunk, screens, tally):
                        yield envelope.around(choice)
                    if any(screen.blocked for screen in screens):
                        self.call.note(outcome=Outcome.BLOCKED)
                        if all(screen.has_ended for screen in screens):
                            break
        except Exception:
            was_refused = not tally.characters_written
            raise
        finally:
            if not was_refused:
                self.call.note(**tally.for_record())
            await _close(screens)
        for chunk in envelope.closing(tally.usage.model_dump(exclude_none=True)):
            yield chunk

    async def _addressed(self, model: ModelCard) -> Request:
        request, client, start = self.prompted.request, engine.client_for(model), None
        # The operator's words are all that people may share in the cache, and a template can put
        # the caller's tools ahead of them.
        if isinstance(request, ChatRequest) and not request.tools:
            start = await salt.start(client, model.id, self.policy.system_prompt)
        request = request.model_copy(update={"model": model.id, "cache_salt_from": start or 0})
        if isinstance(request, ChatRequest):
            request.messages = images.for_model(request.messages, model)
            if model.external and (model.instead_of or model.id != self.prompted.request.model):
                request.prediction = None  # a stand-in was not asked, and may refuse or bill it
            switches = request.chat_template_kwargs
            if not request.reasoning_effort and not (
                switches and switches.enable_thinking is not None
            ):
                request.reasoning_effort = model.reasoning_effort
                if model.can_think and request.wants_only_data:
                    request.chat_template_kwargs = NO_THINKING
        if self.limits.context_length or settings.CONFIG.context:
            await prompts.confine(request, model, client)
        return request


def canned(text: str, request: Request, model: ModelCard) -> list[Json]:
    """The chunks of an answer that no model wrote."""
    envelope = _envelope(request, model)
    said: Json = {"text": text}
    if isinstance(request, ChatRequest):
        said = {"delta": {"role": "assistant", "content": text}}
    chunks = [
        envelope.around({"index": index, **said, "logprobs": None, "finish_reason": "stop"})
        for index in range(prompts.choices_of(request))
    ]
    return chunks + envelope.closing(Usage().model_dump(exclude_none=True))


async def _stream(model: ModelCard, request: Request) -> AsyncGenerator[Json]:
    async with aclosing(engine.client_for(model).relay_stream(request)) as chunks:
        try:
            async with asyncio.timeout(model.first_token_timeout):
                first = await anext(chunks)
        except TimeoutError:
            raise OverloadedError(f"{model.id} is slow to begin.", 1) from None
        yield first
        async for chunk in chunks:
            yield chunk


async def _screened(chunk: Json, screens: list[Screen], tally: ResponseUsage) -> list[Json]:
    tally.reported = Usage.read(chunk.get("usage")) or tally.reported
    passed = []
    for choice in chunk.get("choices") or ():
        screen = screens[choice.get("index") or 0]
        before = screen.characters
        passed += await screen.feed(choice)
        tally.wrote(screen.characters - before)
    return passed


async def _close(screens: Iterable[Screen]) -> None:
    try:
        for screen in screens:
            await screen.close_part()
    except RefusalError as error:
        logger.warning("The end of a reply that was cut off could not be checked: %s", error)


def _envelope(request: Request, model: ModelCard) -> Envelope:
    options = request.stream_options
    counted = not request.stream or bool(options and options.include_usage)
    return Envelope(model.id, is_chat=isinstance(request, ChatRequest), counted=counted)
