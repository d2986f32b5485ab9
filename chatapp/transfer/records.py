"""Hearth's export format, which is also what every other format is read into.

It is public: add fields with defaults, and raise VERSION only for a change that an older Hearth
would misread.
"""

from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, BeforeValidator, Field

from chatapp.conversations.values import Citation, ReplySettings, Storable, Trace
from chatapp.text import storable
from chatapp.tools.steps import MAX_NESTING, nesting

FORMAT = "hearth"
VERSION = 1


def _storable_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {storable(key): _storable_throughout(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_storable_throughout(inner) for inner in value]
    if isinstance(value, float) and not -float("inf") < value < float("inf"):
        return None
    return storable(value) if isinstance(value, str) else value


def _shallow(calls: list[dict[str, Any]]) -> list[dict[str, Any]]:
    if any(nesting(part) > MAX_NESTING for call in calls for part in call.values()):
        raise ValueError(f"it is nested more than {MAX_NESTING} deep")
    return calls


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


Text = Annotated[str, Storable]
Time = Annotated[AwareDatetime, AfterValidator(_in_utc)]
Nested = BeforeValidator(_storable_throughout)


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
    tool_calls: Annotated[list[dict[str, Any]], Nested, AfterValidator(_shallow)] = []
    trace: Annotated[Trace | None, Nested] = None
    feedback: FeedbackRecord | None = None


class ConversationRecord(BaseModel):
    id: Text
    title: Text = ""
    created_at: Time
    updated_at: Time
    pinned: bool = False
    archived: bool = False
    project_id: Text | None = None
    settings: ReplySettings = ReplySettings()
    source_id: Text = ""  # what it was known as when it was first imported
    current_id: Text | None = None
    messages: list[MessageRecord]  # parents before their children


class ProjectRecord(BaseModel):
    id: Text
    name: Annotated[str, Field(min_length=1), Storable]
    instructions: Text = ""
    created_at: Time


class MemoryRecord(BaseModel):
    text: Annotated[str, Field(min_length=1), Storable]
    created_at: Time
    updated_at: Time


class AccountRecord(BaseModel):
    """Everything in an export but its conversations."""

    format: str = FORMAT
    version: int = VERSION
    instructions: Text = ""
    settings: ReplySettings = ReplySettings()
    memory_enabled: bool = True
    memories: list[MemoryRecord] = []
    projects: list[ProjectRecord] = []
