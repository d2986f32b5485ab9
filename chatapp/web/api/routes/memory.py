from datetime import datetime
from typing import Annotated
from uuid import UUID

from ninja import Router
from pydantic import BaseModel, StringConstraints

from chatapp.accounts.models import User
from chatapp.base.preconditions import Conditional
from chatapp.conversations.values import Storable, Value
from chatapp.memory import access, actions, models
from chatapp.web.api.auth import SignedIn

router = Router(tags=["memory"])


class Memory(Value):
    id: UUID
    text: str
    created_at: datetime
    updated_at: datetime


class MemoryList(Value):
    enabled: bool
    items: list[Memory]


class MemoryText(BaseModel):
    text: Annotated[
        str,
        StringConstraints(strip_whitespace=True, min_length=1, max_length=models.MEMORY_LENGTH),
        Storable,
    ]


class MemoryPatch(Conditional, MemoryText):
    pass


class MemorySwitch(BaseModel):
    enabled: bool


@router.get("/memories", response=MemoryList)
def list_memories(request: SignedIn) -> MemoryList:
    return _all(request.auth)


@router.post("/memories", response=Memory)
def save_memory(request: SignedIn, body: MemoryText) -> Memory:
    return _one(actions.save(request.auth, body.text))


@router.patch("/memories", response=MemoryList)
def switch_memory(request: SignedIn, body: MemorySwitch) -> MemoryList:
    actions.switch(request.auth, enabled=body.enabled)
    return _all(request.auth)


@router.delete("/memories", response={204: None})
def delete_all_memories(request: SignedIn) -> None:
    actions.delete(request.auth)


@router.patch("/memories/{memory_id}", response=Memory)
def edit_memory(request: SignedIn, memory_id: UUID, body: MemoryPatch) -> Memory:
    return _one(actions.edit(request.auth, memory_id, body.text, body.expected))


@router.delete("/memories/{memory_id}", response={204: None})
def delete_memory(request: SignedIn, memory_id: UUID) -> None:
    actions.delete(request.auth, access.memory(request.auth, memory_id))


def _one(memory: models.Memory) -> Memory:
    return Memory.model_validate(memory, from_attributes=True)


def _all(user: User) -> MemoryList:
    items = [_one(memory) for memory in access.memories(user)]
    return MemoryList(enabled=access.is_enabled(user), items=items)
