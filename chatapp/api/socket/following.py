"""Sending a stored reply as it grows, from any offset, with no gap and no repeat."""

import asyncio
from collections.abc import AsyncGenerator
from uuid import UUID

from chatapp import live
from chatapp.accounts.models import User
from chatapp.api import present
from chatapp.api.events import DeltaEvent, MessageEvent, ServerEvent, StepsEvent, WaitingEvent
from chatapp.conversations import access
from chatapp.conversations.values import Waiting
from chatapp.database import query
from chatapp.text import utf16_length, utf16_prefix
from chatapp.tools import steps

_POLL_SECONDS = 1.0  # how late a lost hint can make the text


async def follow(user: User, reply_id: UUID, offset: int) -> AsyncGenerator[ServerEvent]:
    key = str(reply_id)
    told: Waiting | bool | None = False  # False until the client has been told anything
    calls_told: list[object] = []

    with live.inbox(user.pk, lambda hint: hint.id == key) as hints:
        while True:
            reply = await query(access.message, user, reply_id)
            known = utf16_prefix(reply.content, offset)
            if text := reply.content[len(known) :]:
                yield DeltaEvent(message_id=reply_id, offset=utf16_length(known), text=text)
                told = None
            offset = utf16_length(reply.content)
            if not reply.is_live:
                yield MessageEvent(message=await query(present.message, reply))
                return
            if reply.tool_calls != calls_told:
                calls_told = reply.tool_calls
                yield StepsEvent(message_id=reply_id, tool_calls=steps.read(calls_told))
                told = None
            waiting = Waiting.model_validate(reply.waiting) if reply.waiting else None
            if waiting != told:
                yield WaitingEvent(message_id=reply_id, waiting=waiting)
                told = waiting

            # While hints join up with what was sent, the database need not be asked.
            while (hint := await _next(hints)) and hint.kind == "text" and hint.offset <= offset:
                if hint.offset == offset:
                    yield DeltaEvent(message_id=reply_id, offset=offset, text=hint.text)
                    offset += utf16_length(hint.text)
                    told = None


async def _next(hints: asyncio.Queue[live.Hint]) -> live.Hint | None:
    try:
        async with asyncio.timeout(_POLL_SECONDS):
            return await hints.get()
    except TimeoutError:
        return None
