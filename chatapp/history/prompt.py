"""A prompt: what is asked for, what is built, its length, and its form on the wire."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from weakref import WeakKeyDictionary

from chatapp.accounts.models import User
from chatapp.base.days import Day
from chatapp.conversations import steps
from chatapp.conversations.models import Message
from chatapp.conversations.steps import Step
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import at_most
from inference.client import BadRequestError, EngineClient, EngineError
from inference.protocol import ContentPart, TokenizeRequest
from inference.protocol import Message as ChatMessage

EXTERNAL_IMAGE = 1400  # the most that the large providers count for one of the size we send
_MESSAGE_FRAME = 8
_TEMPLATE_FRAME = 48  # many templates add a system message of their own
_ASK_AGAIN_SECONDS = 600
_NO_SUCH_ROUTE = (404, 405)

logger = logging.getLogger(__name__)
_refused_at: WeakKeyDictionary[EngineClient, float] = WeakKeyDictionary()


@dataclass(frozen=True)
class PromptImage:
    file_id: str  # empty if no model may see its pixels
    words: str  # what stands in for it


@dataclass(frozen=True)
class PromptMessage:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[PromptImage, ...] = ()  # as rendered, for any model
    pixels: tuple[ContentPart, ...] = ()  # those of them that this model is shown
    steps: Sequence[Step] = ()  # a reply's tool calls
    day: Day | None = None  # the one that a system message tells, or an unsaved reply was asked on

    @property
    def parts(self) -> str | list[ContentPart]:
        return [*self.pixels, ContentPart(text=self.content)] if self.pixels else self.content


@dataclass(frozen=True)
class PromptRequest:
    user: User
    model: ModelCard
    instructions: str  # the policy's, the person's and the project's; empty if there are none
    reply_tokens: int  # how much of the context to leave free
    leaf: Message | None = None  # the prompt's last message; None in a temporary chat
    unsaved: Sequence[PromptMessage] = ()  # a temporary chat's messages
    warming: bool = False  # only to fill the cache: `leaf` is the last reply
    sources: Sequence[Source] = ()  # for a temporary chat's last message
    today: Day = field(default_factory=Day.today)


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[PromptMessage]
    tokens: int
    recalled: Sequence[str] = ()  # what stands in for older history
    has_deletables: bool = False  # it quotes memories or files, so its cache must not spill to disk


def estimate(messages: Sequence[PromptMessage]) -> int:
    images = EXTERNAL_IMAGE * sum(len(message.pixels) for message in messages)
    texts = (message.content + steps.size_text(message.steps) for message in messages)
    return _TEMPLATE_FRAME + images + sum(at_most(text) + _MESSAGE_FRAME for text in texts)


async def count_prompt(
    client: EngineClient, model: ModelCard, messages: Sequence[PromptMessage]
) -> int:
    """The prompt's length with its template. An engine that is down raises, as a chat would."""
    refused_at = _refused_at.get(client)
    if messages and (refused_at is None or time.monotonic() - refused_at > _ASK_AGAIN_SECONDS):
        request = TokenizeRequest(
            model=model.id,
            messages=on_the_wire(messages),
            reasoning_effort=model.reasoning_effort,
        )
        try:
            return (await client.tokenize(request)).count
        except EngineError as error:
            if not isinstance(error, BadRequestError) and not client.external:
                raise
            logger.info("Estimating tokens, since /tokenize failed with %s", type(error).__name__)
            if isinstance(error, BadRequestError) and error.status in _NO_SUCH_ROUTE:
                _refused_at[client] = time.monotonic()
    return await asyncio.to_thread(estimate, messages)


def on_the_wire(messages: Sequence[PromptMessage]) -> list[ChatMessage]:
    wire: list[ChatMessage] = []
    for message in messages:
        if message.steps:
            wire += steps.unfold(message.content, message.steps)
        else:
            dated = message.day.date if message.day and message.role == "system" else None
            wire.append(ChatMessage(role=message.role, content=message.parts, chat_date=dated))
    return wire
