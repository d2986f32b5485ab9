"""The JSON of the routes for files and knowledge bases."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

from chatapp.base.preconditions import Conditional
from chatapp.conversations.values import Storable, Value
from chatapp.web.api.schemas import BaseIds, Name, StoredFile

Description = Annotated[str, Field(max_length=2000), Storable]
GroupIds = Annotated[list[Annotated[int, Field(ge=0, lt=2**31)]], Field(max_length=1000)]
Query = Annotated[str, Field(min_length=1, max_length=10_000), Storable]


class FileList(Value):
    items: list[StoredFile]
    next: str | None = Field(description="Pass as `after` to get the next page.")


class KnowledgeBase(Value):
    id: str
    name: str
    description: str
    owner: str
    can_edit: bool
    group_ids: list[int]
    file_count: int
    reading_count: int
    failed_count: int
    size: int
    created_at: datetime


class Group(Value):
    id: int
    name: str


class KnowledgeBaseList(Value):
    items: list[KnowledgeBase]
    groups: list[Group] = Field(description="Those with which the person may share.")


class NewKnowledgeBase(BaseModel):
    name: Name
    description: Description = ""
    group_ids: GroupIds = []


class KnowledgeBasePatch(Conditional):
    name: Name | None = None
    description: Description | None = None
    group_ids: GroupIds | None = None


class KnowledgeBaseChoice(Value):
    ids: BaseIds


class ChosenBases(KnowledgeBaseChoice):
    lost: bool = Field(description="Another was chosen, and is now deleted or no longer shared.")


class PassageQuery(BaseModel):
    query: Query


class PassageHit(Value):
    file_id: str
    filename: str
    page: int | None
    heading: str
    text: str
    score: float


class PassageList(Value):
    items: list[PassageHit]
