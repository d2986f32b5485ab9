"""A temporary chat's reply. The tab holds the chat, and nothing here touches a disk."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import replace

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import background
from chatapp.base.database import query
from chatapp.base.days import Day
from chatapp.base.errors import InvalidError
from chatapp.base.text import utf16_length
from chatapp.conversations.models import Status
from chatapp.history.prompt import PromptMessage
from chatapp.knowledge import attaching
from chatapp.plans import admission
from chatapp.policies import cooldowns
from chatapp.policies.access import require
from chatapp.turns import attempts, citing, preflight
from chatapp.turns.buffer import Progress, ReplyBuffer
from chatapp.turns.request import TurnRequest, request_for
from chatapp.web.api import schemas
from chatapp.web.socket.events import (
    CitationsEvent,
    DeltaEvent,
    MessageEvent,
    ServerEvent,
    StepsEvent,
    Temporary,
    WaitingEvent,
)


class TemporaryReply:
    def __init__(self, user: User, request: Temporary) -> None:
        now, said = timezone.now(), request.messages
        days = [Day.at(m.created_at or now, m.time_zone or request.time_zone) for m in said]
        messages = [
            PromptMessage(m.role, m.content, day=d) for m, d in zip(said, days, strict=True)
        ]
        begun = messages.pop().content if messages[-1].role == "assistant" else ""
        self._asked_at = (said[-1].created_at if begun else None) or now
        self._today = days[-1] if begun else Day.at(now, request.time_zone)
        if not messages or messages[-1].role != "user":
            raise InvalidError("A reply must follow a message of yours.")
        self._user, self._request, self._messages = user, request, messages
        self._buffer = ReplyBuffer(Progress(raw=begun, text=begun))

    def stop(self) -> None:
        self._buffer.end(Status.STOPPED)

    async def events(self) -> AsyncGenerator[ServerEvent]:
        reply_id, told = self._request.id, self._buffer.progress
        turn = await self._admit()
        writing = background.spawn(attempts.write_reply(turn, self._buffer))
        try:
            async for progress in self._buffer.snapshots():
                if text := progress.text[len(told.text) :]:
                    yield DeltaEvent(message_id=reply_id, offset=utf16_length(told.text), text=text)
                if progress.steps != told.steps:
                    yield StepsEvent(message_id=reply_id, tool_calls=list(progress.steps))
                if progress.has_ended:
                    yield MessageEvent(message=self._message(progress))
                elif progress.waiting and (text or progress.waiting != told.waiting):
                    yield WaitingEvent(message_id=reply_id, waiting=progress.waiting)
                told = progress
        finally:
            writing.cancel()
        if citing.is_due(told, self._buffer.citable):
            async with aclosing(citing.of_temporary(turn, told, self._buffer.citable)) as found:
                async for cited in found:
                    yield CitationsEvent(message_id=reply_id, **cited.columns())

    async def _admit(self) -> TurnRequest:
        turn = await query(request_for, self._user, None, self._request)
        require(turn.policy, "temporary_chats")
        await query(cooldowns.refuse_during, self._user)
        await preflight.check(turn, self._request.model, self._messages[-1].content)
        file_ids, base_ids = self._request.file_ids, self._request.vector_store_ids
        read_all_ids = self._request.read_all_ids
        needed = [] if self._request.skip_lost_bases else base_ids
        await query(attaching.check, self._user, [*file_ids, *read_all_ids], needed)
        turn = replace(turn, file_ids=file_ids, base_ids=base_ids, today=self._today)
        turn = replace(turn, read_all_ids=read_all_ids)
        await query(admission.admit, self._user, turn.reply_id)
        return replace(turn, unsaved=self._messages, raw_start=len(self._buffer.progress.raw))

    def _message(self, progress: Progress) -> schemas.Message:
        return schemas.Message.model_validate(
            {
                "id": self._request.id,
                "conversation_id": None,
                "parent_id": None,
                "role": "assistant",
                "content": progress.text,
                "status": progress.status.value,
                "files": [],
                "citations": [],
                "citations_pending": citing.is_due(progress, self._buffer.citable),
                "tool_calls": progress.steps,
                "trace": progress.trace,
                "model": progress.model.id if progress.model else "",
                "error": progress.error,
                "finish_reason": progress.finish_reason or None,
                "waiting": None,
                "moderation": progress.moderation,
                "sibling_ids": [self._request.id],
                "feedback": None,
                "created_at": self._asked_at,
            }
        )
