"""The JSON of the websocket. Offsets count UTF-16 code units, as JavaScript's `length` does."""

from typing import Annotated, Literal
from uuid import UUID

from pydantic import AwareDatetime, BaseModel, Field

from chatapp.base.days import TimeZone
from chatapp.base.outages import Outage
from chatapp.conversations.steps import Step
from chatapp.conversations.values import Citation, ReplySettings, Storable, Value, Waiting
from chatapp.web.api.schemas import (
    MAX_CONTENT,
    BaseIds,
    Id,
    Message,
    NewMessage,
    Role,
    Sent,
    Summary,
)


class Watch(BaseModel):
    type: Literal["watch"]
    message_id: UUID
    offset: Annotated[int, Field(ge=0)] = 0


class Unwatch(BaseModel):
    type: Literal["unwatch"]
    message_id: UUID


class Stop(BaseModel):
    type: Literal["stop"]
    message_id: UUID


class Ping(BaseModel):
    type: Literal["ping"]


class Send(NewMessage):
    type: Literal["send"]
    conversation_id: UUID


class TemporaryMessage(BaseModel):
    role: Role
    content: Annotated[str, Field(max_length=MAX_CONTENT), Storable]
    # Of a reply: when and where it was asked for. By default, now and here.
    created_at: AwareDatetime | None = None
    time_zone: TimeZone | None = None


class Temporary(ReplySettings):
    type: Literal["temporary"]
    id: UUID
    messages: Annotated[list[TemporaryMessage], Field(min_length=1, max_length=10_000)]
    file_ids: Annotated[list[Id], Field(max_length=100)] = []  # all of the chat's
    vector_store_ids: BaseIds = []
    skip_lost_bases: bool = False
    time_zone: TimeZone | None = None
    read_all_ids: Annotated[list[Id], Field(max_length=200)] = []  # of these, or the bases', files


ClientMessage = Annotated[
    Watch | Unwatch | Stop | Ping | Send | Temporary, Field(discriminator="type")
]


class DeltaEvent(Value):
    """The reply is its first `offset` units followed by `text`."""

    type: Literal["delta"] = "delta"
    message_id: UUID
    offset: int
    text: str


class WaitingEvent(Value):
    type: Literal["waiting"] = "waiting"
    message_id: UUID
    waiting: Waiting | None


class StepsEvent(Value):
    """All of the reply's tool calls, whenever one of them changes."""

    type: Literal["steps"] = "steps"
    message_id: UUID
    tool_calls: list[Step]


class MessageEvent(Value):
    """The reply has ended."""

    type: Literal["message"] = "message"
    message: Message


class CitationsEvent(Value):
    """Follows the end of a temporary reply. A stored one's come with its conversation's event."""

    type: Literal["citations"] = "citations"
    message_id: UUID
    citations: list[Citation]
    citations_pending: bool
    passages_read: list[Citation]


class SentEvent(Sent):
    type: Literal["sent"] = "sent"


class ErrorEvent(Value):
    type: Literal["error"] = "error"
    message_id: UUID | None
    code: str
    message: str


class PongEvent(Value):
    type: Literal["pong"] = "pong"
    outages: list[Outage]


class ConversationEvent(Value):
    type: Literal["conversation"] = "conversation"
    conversation: Summary
    leaf_id: UUID | None


class ConversationDeletedEvent(Value):
    type: Literal["conversation_deleted"] = "conversation_deleted"
    conversation_id: UUID


class SettingsEvent(Value):
    """The person's preferences, projects, memories or knowledge bases have changed."""

    type: Literal["settings"] = "settings"


ServerEvent = Annotated[
    DeltaEvent
    | WaitingEvent
    | StepsEvent
    | MessageEvent
    | CitationsEvent
    | SentEvent
    | ErrorEvent
    | PongEvent
    | ConversationEvent
    | ConversationDeletedEvent
    | SettingsEvent,
    Field(discriminator="type"),
]
