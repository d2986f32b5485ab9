"""A temporary chat's reply. The tab holds the chat, and nothing here touches a disk."""

from collections.abc import AsyncGenerator

from django.utils import timezone

from chatapp import background
from chatapp.accounts.models import User
from chatapp.api import schemas
from chatapp.api.events import DeltaEvent, MessageEvent, ServerEvent, Temporary, WaitingEvent
from chatapp.conversations.models import Status
from chatapp.errors import InvalidError
from chatapp.text import utf16_length
from chatapp.turns import limits, pipeline
from chatapp.turns.draft import Draft, Progress
from chatapp.turns.order import Order, instructions_for, settings_for
from chatapp.turns.prompt import PromptMessage


class TemporaryReply:
    def __init__(self, user: User, request: Temporary) -> None:
        messages = [PromptMessage(message.role, message.content) for message in request.messages]
        begun = messages.pop().content if messages[-1].role == "assistant" else ""
        if not messages or messages[-1].role != "user":
            raise InvalidError("messages: a reply must follow a message of yours.")
        self._request = request
        self._draft = Draft(Progress(raw=begun, text=begun))
        self._order = Order(
            user,
            settings_for(user, None, request),
            instructions_for(user, None),
            unsaved=messages,
            raw_start=len(begun),
        )

    def stop(self) -> None:
        self._draft.end(Status.STOPPED)

    async def events(self) -> AsyncGenerator[ServerEvent]:
        reply_id, told = self._request.id, self._draft.progress
        await limits.check_model(self._request.model)
        await limits.check_length(self._order, self._order.unsaved[-1].content)
        writing = background.spawn(pipeline.write_reply(self._order, self._draft))
        try:
            async for progress in self._draft.snapshots():
                if text := progress.text[len(told.text) :]:
                    yield DeltaEvent(message_id=reply_id, offset=utf16_length(told.text), text=text)
                if progress.has_ended:
                    yield MessageEvent(message=self._message(progress))
                elif progress.waiting and (text or progress.waiting != told.waiting):
                    yield WaitingEvent(message_id=reply_id, waiting=progress.waiting)
                told = progress
        finally:
            writing.cancel()

    def _message(self, progress: Progress) -> schemas.Message:
        return schemas.Message.model_validate(
            {
                "id": self._request.id,
                "conversation_id": None,
                "parent_id": None,
                "role": "assistant",
                "content": progress.text,
                "status": progress.status.value,
                "citations": [],
                "tool_calls": [],
                "trace": progress.trace,
                "model": progress.model.id if progress.model else "",
                "error": progress.error,
                "finish_reason": progress.finish_reason or None,
                "waiting": None,
                "moderation": None,
                "sibling_ids": [self._request.id],
                "feedback": None,
                "created_at": timezone.now(),
            }
        )
