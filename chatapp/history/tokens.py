"""Counting tokens: exactly through the engine, or by estimate where it has no tokenizer."""

import asyncio
import logging
import re
import time
from collections.abc import Sequence
from weakref import WeakKeyDictionary

from chatapp.tools import steps
from chatapp.turns.prompt import ModelCard, PromptMessage
from inference.client import BadRequestError, EngineClient, EngineError
from inference.protocol import Message, TokenizeRequest

_PIECE = re.compile(r" ?[a-z]{1,3}| {2,4}| ?[^\d\s]|.", re.DOTALL)
FOREIGN_IMAGE = 1400  # the most that the large providers count for one of the size we send
_MESSAGE_FRAME = 8
_TEMPLATE_FRAME = 48  # many templates add a system message of their own
_ASK_AGAIN_SECONDS = 600
_NO_SUCH_ROUTE = (404, 405)

logger = logging.getLogger(__name__)
_refused_at: WeakKeyDictionary[EngineClient, float] = WeakKeyDictionary()


def at_most(text: str) -> int:
    """An estimate that errs high, even for a small vocabulary.

    It counts a token for every three small letters, for each capital, digit and sign, and for each
    byte after the first of a character outside ASCII.
    """
    pieces = len(_PIECE.findall(text))
    if text.isascii():
        return pieces
    ascii_characters = len(text.encode("ascii", "ignore"))
    wide_characters = len(text) - ascii_characters
    return pieces + len(text.encode()) - ascii_characters - 2 * wide_characters


def about(text: str) -> int:
    """A likely count, for dividing a prompt into parts. The whole is then counted exactly."""
    return (2 * at_most(text) + 2) // 3


def estimate(messages: Sequence[PromptMessage]) -> int:
    images = FOREIGN_IMAGE * sum(len(message.pixels) for message in messages)
    texts = (message.content + steps.size_text(message.steps) for message in messages)
    return _TEMPLATE_FRAME + images + sum(at_most(text) + _MESSAGE_FRAME for text in texts)


async def count(client: EngineClient, model: ModelCard, messages: Sequence[PromptMessage]) -> int:
    """The prompt's length with its template. An engine that is down raises, as a chat would."""
    refused_at = _refused_at.get(client)
    if messages and (refused_at is None or time.monotonic() - refused_at > _ASK_AGAIN_SECONDS):
        request = TokenizeRequest(model=model.id, messages=on_the_wire(messages))
        try:
            return (await client.tokenize(request)).count
        except EngineError as error:
            if not isinstance(error, BadRequestError) and not client.foreign:
                raise
            logger.info("Estimating tokens, since /tokenize failed with %s", type(error).__name__)
            if isinstance(error, BadRequestError) and error.status in _NO_SUCH_ROUTE:
                _refused_at[client] = time.monotonic()
    return await asyncio.to_thread(estimate, messages)


def on_the_wire(messages: Sequence[PromptMessage]) -> list[Message]:
    wire: list[Message] = []
    for message in messages:
        if message.steps:
            wire += steps.unfold(message.content, message.steps)
        else:
            wire.append(Message(role=message.role, content=message.parts))
    return wire
