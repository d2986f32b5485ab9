"""What a turn asks of the history stage (`chatapp.history.stage`), and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from chatapp.accounts.models import User
from chatapp.conversations.models import Message


@dataclass(frozen=True)
class ModelCard:
    id: str
    context_length: int


@dataclass(frozen=True)
class PromptMessage:
    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class PromptRequest:
    user: User
    model: ModelCard
    instructions: str  # the policy's, the person's and the project's; empty if there are none
    reply_tokens: int  # how much of the context to leave free
    leaf: Message | None = None  # the prompt's last message; None in a temporary chat
    unsaved: Sequence[PromptMessage] = ()  # a temporary chat's messages
    warming: bool = False  # only to fill the cache: `leaf` is the last reply


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[PromptMessage]
    tokens: int
    recalled: Sequence[str] = ()  # what stands in for older history
    has_memories: bool = False  # they can be deleted, so its cache must not spill to disk
