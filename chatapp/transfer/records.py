"""Hearth's export format, which is also what every other format is read into.

It is public: add fields with defaults, and raise VERSION only for a change that an older Hearth
would misread.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, Field

from chatapp.base.days import ZONE_LENGTH
from chatapp.base.text import storable
from chatapp.conversations.steps import MAX_NESTING, nesting
from chatapp.conversations.values import Citation, Moderation, ReplySettings, Storable, Trace

FORMAT = "hearth"
VERSION = 1


def storable_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): storable_throughout(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [storable_throughout(inner) for inner in value]
    if isinstance(value, float) and not -float("inf") < value < float("inf"):
        return None
    return storable(value) if isinstance(value, str) else value


def _shallow(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if any(nesting(part) > MAX_NESTING for call in calls for part in call.values()):
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    return calls


def _flat(values: dict[str, Any]) -> dict[str, Any]:
    return _shallow([values])[0]


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Text = Annotated[str, Storable]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Nested = BeforeValidator(storable_throughout)
Labels = Annotated[dict[str, Any], Nested, AfterValidator(_flat)]


class FileRecord(BaseModel):
    id: Text
    name: Text
    source_id: Text = ""  # what it was known as when it was first imported
    size: int | None = None
    purpose: Annotated[str, Field(max_length=32), Storable] = "user_data"
    is_kept: bool = False  # also while nothing holds it
    expires_at: Time | None = None  # if a program chose one
    created_at: Time | None = None
    path: Text = ""  # in a ZIP, from the folder of the JSON
    is_lost: bool = False  # the storage did not have its content


class ContentRecord(BaseModel):
    """The next piece of a file's content, in an export that is no ZIP."""

    file_id: Text
    base64: str


class FeedbackRecord(BaseModel):
    rating: Literal["up", "down"]
    comment: Text = ""
    created_at: Time | None = None


class MessageRecord(BaseModel):
    id: Text
    parent_id: Text | None
    role: Literal["user", "assistant"]
    content: Text
    created_at: Time
    status: Literal["complete", "stopped", "blocked", "failed"] = "complete"
    model: Text = ""
    finish_reason: Literal["", "stop", "length"] = ""
    error: Text = ""
    citations: Annotated[list[Citation], Nested] = []
    passages_read: Annotated[list[Citation] | None, Nested] = None
    tool_calls: Annotated[list[dict[str, Any]], Nested, AfterValidator(_shallow)] = []
    trace: Annotated[Trace | None, Nested] = None
    feedback: FeedbackRecord | None = None
    moderation: Annotated[Moderation | None, Nested] = None
    unchecked: bool = False  # moderation has yet to read it
    file_ids: list[Text] = []
    removed_files: Annotated[int, Field(ge=0, lt=2**31)] | None = None

    @property
    def passages(self) -> list[Citation]:
        return [*self.citations, *(self.passages_read or ())]

    time_zone: Annotated[str, Field(max_length=ZONE_LENGTH), Storable] | None = None


COPIED = {
    "role",
    "content",
    "created_at",
    "status",
    "finish_reason",
    "error",
    "citations",
    "passages_read",
    "tool_calls",
    "trace",
    "removed_files",
    "time_zone",
}
"""The fields of a message that are columns of the same name and shape."""


def without_case(moderation: Moderation) -> Moderation:
    """A case stays with the moderators who have it, and so does an appeal that waits for them."""
    appeal = None if moderation.appeal == "pending" else moderation.appeal
    return moderation.model_copy(update={"case_id": None, "appeal": appeal})


class ConversationRecord(BaseModel):
    id: Text
    title: Text = ""
    created_at: Time
    updated_at: Time
    renamed_at: Time | None = None
    pinned: bool = False
    archived: bool = False
    project_id: Text | None = None
    settings: ReplySettings = ReplySettings()
    source_id: Text = ""  # what it was known as when it was first imported
    knowledge_base_ids: list[Text] = []
    current_id: Text | None = None
    messages: list[MessageRecord]  # parents before their children


class ProjectRecord(BaseModel):
    id: Text
    name: Annotated[str, Field(min_length=1), Storable]
    instructions: Text = ""
    knowledge_base_ids: list[Text] = []
    created_at: Time


class EntryRecord(BaseModel):
    file_id: Text
    attributes: Labels = {}
    created_at: Time


class KnowledgeBaseRecord(BaseModel):
    id: Text
    name: Annotated[str, Field(min_length=1), Storable]
    description: Text = ""
    metadata: Labels = {}
    is_shared: bool = False
    created_at: Time
    entries: list[EntryRecord] = []
    other_entries: Annotated[int, Field(ge=0)] = 0  # which one conversation's export leaves out


class MemoryRecord(BaseModel):
    text: Annotated[str, Field(min_length=1), Storable]
    created_at: Time
    updated_at: Time


class AccountRecord(BaseModel):
    """Everything in an export but its conversations and the content of its files."""

    format: str = FORMAT
    version: int = VERSION
    instructions: Text = ""
    settings: ReplySettings = ReplySettings()
    memory_enabled: bool = True
    memories: list[MemoryRecord] = []
    projects: list[ProjectRecord] = []
    knowledge_bases: list[KnowledgeBaseRecord] = []
    files: list[FileRecord] | None = None  # Hearth 0.1.0 did not even name them
