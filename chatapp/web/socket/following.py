"""Sending a stored reply as it grows, from any offset, with no gap and no repeat."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import suppress
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import live
from chatapp.base.database import query
from chatapp.base.text import utf16_length, utf16_prefix
from chatapp.conversations import access, steps
from chatapp.conversations.values import Waiting
from chatapp.turns import runner
from chatapp.web.api import present
from chatapp.web.socket.events import (
    DeltaEvent,
    MessageEvent,
    ServerEvent,
    StepsEvent,
    WaitingEvent,
)

_POLL_SECONDS = 1.0  # how late a lost hint can make the text
_MOST_POLLS_A_SECOND = 25  # of all followers, or a crowd's polls would starve its turns

_silent: set[asyncio.Queue[live.Hint]] = set()  # the inboxes that wait for a hint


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
            while hint := await _next(hints, reply_id):
                if hint.kind not in ("text", "waiting") or hint.offset > offset:
                    break
                if hint.offset < offset:
                    continue
                if hint.kind == "text":
                    yield DeltaEvent(message_id=reply_id, offset=offset, text=hint.text)
                    offset += utf16_length(hint.text)
                    told = None
                elif told != (
                    waiting := Waiting.model_validate_json(hint.text) if hint.text else None
                ):
                    yield WaitingEvent(message_id=reply_id, waiting=waiting)
                    told = waiting


async def _next(hints: asyncio.Queue[live.Hint], reply_id: UUID) -> live.Hint | None:
    """None after a silence in which a hint may have been lost."""
    _silent.add(hints)
    try:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(max(_POLL_SECONDS, len(_silent) / _MOST_POLLS_A_SECOND)):
                    return await hints.get()
            if not runner.is_writing(reply_id):
                return None
    finally:
        _silent.remove(hints)
