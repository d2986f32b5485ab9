"""The shapes of the JSON columns. The API uses them as they are."""

from typing import Annotated, Any, Literal, Self
from uuid import UUID

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from chatapp.base.text import storable


def _clean(value: Any) -> Any:
    return storable(value) if isinstance(value, str) else value


Storable = BeforeValidator(_clean)


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, json_schema_serialization_defaults_required=True)


class ReplySettings(Value):
    """Null leaves the choice to the next level: message, conversation, person, model."""

    model: Annotated[str, Field(min_length=1, max_length=500), Storable] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: Annotated[int, Field(ge=1, le=10_000_000)] | None = None
    # One that the reply must use; or "auto" to let the model choose, or "none".
    tool: Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")] | None = None
    think: bool | None = None  # whether a model that can do either reasons before it answers

    def chosen(self) -> dict[str, Any]:
        return self.model_dump(include=set(ReplySettings.model_fields), exclude_none=True)

    def applied_to(self, stored: dict[str, Any]) -> dict[str, Any]:
        """`stored`, with the fields that were given here set, or cleared where they are null."""
        kept = {name: stored[name] for name in stored.keys() - self.model_fields_set}
        return kept | self.chosen()

    @classmethod
    def layered(cls, *levels: dict[str, Any]) -> Self:
        """Later levels override earlier ones."""
        return cls.model_validate({key: level[key] for level in levels for key in level})


class Waiting(Value):
    """Why a live reply is not growing."""

    reason: Literal["previous_reply", "loading", "files", "queue", "reading", "recovering", "tool"]
    detail: str | None = None  # says it more exactly, for the person
    position: int | None = None  # in the queue; 1 is next
    tokens_read: int | None = None
    prompt_tokens: int | None = None


class Coverage(Value):
    """How much of a file the model was given for a reply."""

    file_id: str
    unit: Literal["pages", "percent"]  # the percentage is of its text
    read: int
    total: int
    partly: int = 0  # of the pages read, those of which it got only some passages
    in_parts: bool = False  # it took notes part by part, and answered from those
    totals: bool = False  # it was given the result of a query over all of a table's rows
    has_more: bool = False  # "read it all" would read more


class Trace(Value):
    prompt_tokens: int = 0
    cached_tokens: int = 0
    completion_tokens: int = 0
    from_cache: bool = False
    first_token_ms: float | None = None  # from the message's arrival
    tokens_per_second: float | None = None
    context_length: int | None = None
    foreign: bool = False  # a server outside Hearth wrote it
    instead_of: str | None = None  # the model that was asked for, if another answered
    stand_in: Literal["fallback", "easy"] | None = None  # why
    stages: dict[str, float] = {}  # milliseconds
    recalled: list[str] = []
    withheld: int = 0  # passages of files that the policy kept from the model
    files_skipped: int = 0  # by a summary, for lack of room
    files_sampled: int = 0  # in older replies: a summary read only some of their passages
    notes_merged: bool = False  # the notes on long files had to be shortened to fit
    parts_missed: list[str] = []  # what those notes lack, and why
    unsearched: bool = False  # the index was down, so no passage of the files was looked up
    found_nothing: bool = False  # a search of the files gave no passage
    from_passages: bool = False  # all that it had of the files is what a search found
    coverage: list[Coverage] = []  # of each attached file, and each other that was drawn on
    lost_base: bool = False  # a chosen knowledge base is deleted or no longer shared


class Moderation(Value):
    """What a policy did, as the person is told. A blocked message's is on its reply."""

    action: Literal["blocked", "withdrawn", "support", "redacted", "flagged"]
    reason: str
    case_id: UUID | None = None  # for an appeal
    appeal: Literal["pending", "granted", "refused"] | None = None

    def stored(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Citation(Value):
    file_id: str  # empty for a web page
    filename: str  # or the page's title
    page: int | None
    text: str
    quotes: list[str] = []  # the sentences of `text` that support the reply
    url: str | None = None
