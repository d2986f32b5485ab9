"""The JSON of the REST routes. The front end's types are generated from these."""

from datetime import datetime
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, field_validator

from chatapp.base.days import TimeZone
from chatapp.base.preconditions import Conditional
from chatapp.conversations import steps
from chatapp.conversations.models import MAX_INSTRUCTIONS, TITLE_LENGTH
from chatapp.conversations.steps import Step
from chatapp.conversations.values import (
    Citation,
    Moderation,
    ReplySettings,
    Storable,
    Trace,
    Value,
    Waiting,
)

MAX_CONTENT = 1_000_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


def _one_line(text: str) -> str:
    return _not_blank(" ".join(text.split()))


Content = Annotated[str, Field(max_length=MAX_CONTENT), Storable, AfterValidator(_not_blank)]
Instructions = Annotated[str, Field(max_length=MAX_INSTRUCTIONS), Storable]
Name = Annotated[str, Field(max_length=TITLE_LENGTH), Storable, AfterValidator(_one_line)]
Secret = Annotated[str, Field(max_length=1000), Storable]
Id = Annotated[str, Field(max_length=100)]
BaseIds = Annotated[list[Id], Field(max_length=20)]
Role = Literal["user", "assistant"]
Status = Literal["queued", "streaming", "complete", "stopped", "blocked", "failed"]


class Error(Value):
    code: str
    message: str


# Accounts


class Person(Value):
    id: int
    username: str
    is_admin: bool
    is_moderator: bool
    has_password: bool


class Provider(Value):
    id: str
    name: str


class Features(Value):
    """What the person's policy leaves switched on."""

    sharing: bool
    temporary_chats: bool
    self_deletion: bool
    voice: bool


class Session(Value):
    user: Person | None
    csrf_token: str
    needs_setup: bool
    public_shares: bool
    features: Features
    retention_days: int | None
    second_factor: bool  # the first step is done, and a code is due
    providers: list[Provider]
    sign_in_error: str  # why single sign-on has just failed; given once
    password_reset: bool  # whether a link can be had by mail


class Code(BaseModel):
    code: Secret


class ProviderChoice(BaseModel):
    id: Annotated[str, Field(pattern=r"^[0-9]{1,9}$")]
    next: Secret | None = None


class Departure(Value):
    url: str


class LinkRequest(BaseModel):
    name: Name


class Credentials(BaseModel):
    username: Name
    password: Secret


class LinkToken(BaseModel):
    token: Secret


class Link(Value):
    username: str | None


class LinkRedemption(LinkToken):
    username: Name | None = None
    password: Secret


class PasswordCheck(BaseModel):
    password: Secret = ""


class PasswordChange(BaseModel):
    current_password: Secret
    password: Secret


class Preferences(ReplySettings):
    instructions: str


class PreferencesPatch(Conditional, ReplySettings):
    instructions: Instructions | None = None


class NewInvitation(BaseModel):
    username: Name
    is_admin: bool = False


class Invitation(Value):
    url: str


class SiteSettings(Value):
    public_shares: bool


class Model(Value):
    id: str
    context_length: int
    foreign: bool  # messages to it leave Hearth
    quick: bool  # the small one that is offered beside the default
    think: bool | None  # whether it reasons unless told otherwise; null if that cannot be chosen
    temperature: float  # and what else applies unless the person chooses
    top_p: float
    replaces: list[str]  # former names, which stored settings may still hold


class ModelList(Value):
    items: list[Model]


# Messages


class Feedback(Value):
    rating: Literal["up", "down"]
    comment: Annotated[str, Field(max_length=5000), Storable] = ""


class StoredFile(Value):
    id: str
    name: str
    size: int
    media_type: str
    kind: Literal["document", "image", "recording"]
    status: Literal["queued", "reading", "ready", "failed"]
    progress: float
    error: str
    omissions: dict[str, int] = Field(description="What was left out or not read, by kind.")
    omissions_in_words: str
    withheld: str = Field("", description="Why you cannot download it. Empty if you can.")
    pages: int | None
    details: dict[str, Any]
    created_at: datetime


class Message(Value):
    id: UUID
    conversation_id: UUID | None  # null in a temporary chat
    parent_id: UUID | None
    role: Role
    content: str
    status: Status
    files: list[StoredFile]
    removed_files: Annotated[int, BeforeValidator(lambda count: count or 0)] = 0
    citations: list[Citation]
    citations_pending: Annotated[bool, BeforeValidator(bool)] = False
    passages_read: Annotated[list[Citation], BeforeValidator(lambda listed: listed or [])] = []
    tool_calls: Annotated[list[Step], BeforeValidator(steps.read)]
    trace: Trace | None
    model: str
    error: str
    finish_reason: Literal["stop", "length"] | None
    waiting: Waiting | None
    moderation: Moderation | None
    sibling_ids: list[UUID]
    feedback: Feedback | None
    created_at: datetime


class NewReply(ReplySettings):
    id: UUID | None = Field(None, description="Chosen by the client, it makes a repeat harmless.")
    time_zone: TimeZone | None = Field(None, description="As in Europe/Paris. By default, UTC.")


class NewMessage(NewReply):
    content: Content
    parent_id: UUID | None = Field(
        None, description="Omitted: the end of the current branch. Null: a new first message."
    )
    file_ids: Annotated[list[Id], Field(max_length=20)] = []
    vector_store_ids: BaseIds = Field([], description="They are added to the conversation's.")
    skip_lost_bases: bool = Field(False, description="Go on without any that cannot be read.")

    @field_validator("file_ids", "vector_store_ids", mode="before")
    @classmethod
    def _null_is_none(cls, ids: object) -> object:
        return [] if ids is None else ids


class Draft(ReplySettings):
    file_ids: Annotated[list[Id], Field(min_length=1, max_length=20)]
    conversation_id: UUID | None = Field(None, description="Omitted for a new chat.")
    project_id: UUID | None = Field(None, description="Of a new chat.")
    vector_store_ids: BaseIds = Field([], description="Of a new chat.")
    temporary: bool = False
    time_zone: TimeZone | None = None


class Sent(Value):
    message_id: UUID
    reply_id: UUID
    messages: list[Message]


# Conversations


class Summary(Value):
    id: UUID
    title: str
    pinned: bool
    archived: bool
    project_id: UUID | None
    created_at: datetime
    updated_at: datetime


class Conversation(Summary):
    settings: ReplySettings
    messages: list[Message]
    older: UUID | None = Field(description="Pass as `before` to get the page above this one.")


class ConversationList(Value):
    items: list[Summary]
    next: str | None


class NewConversation(BaseModel):
    id: UUID | None = None
    project_id: UUID | None = None
    settings: ReplySettings | None = None


class ConversationPatch(Conditional):
    title: Name | None = None
    pinned: bool | None = None
    archived: bool | None = None
    project_id: UUID | None = None
    settings: ReplySettings | None = None


class BranchChoice(BaseModel):
    message_id: UUID


class Snippet(Value):
    before: str
    match: str
    after: str


class SearchHit(Value):
    conversation: Summary
    message_id: UUID | None
    snippet: Snippet


class SearchResults(Value):
    items: list[SearchHit]
    next: int | None  # the `start` of the next page


# Projects


class Project(Value):
    id: UUID
    name: str
    instructions: str


class ProjectList(Value):
    items: list[Project]


class NewProject(BaseModel):
    name: Name
    instructions: Instructions = ""


class ProjectPatch(Conditional):
    name: Name | None = None
    instructions: Instructions | None = None
