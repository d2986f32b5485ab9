"""What a turn asks of the history stage (`chatapp.history.stage`), and what it gets back."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from chatapp.accounts.models import User
from chatapp.conversations.models import Message
from chatapp.history.models import Material
from chatapp.tools.steps import Step
from inference.client import EngineError
from inference.protocol import ContentPart


@dataclass(frozen=True)
class Server:
    """Where a model that an admin added is served."""

    url: str
    key: str | None = field(repr=False)
    model: str  # what the server calls it
    foreign: bool = False
    hosted_id: str = ""  # what the engine's host calls it


@dataclass(frozen=True)
class ModelCard:
    id: str
    context_length: int
    server: Server | None = None  # None: the engine itself
    fallback: "ModelCard | None" = None  # answers if this one is down or overloaded
    patience: float | None = None  # seconds without a first word that count as overload
    instead_of: str | None = None  # the model that was asked for, if this one stands in
    stand_in: Literal["fallback", "easy"] | None = None
    reads_images: bool = False
    silence: float | None = None  # seconds without news after which its server is given up
    outage: EngineError | None = field(default=None, compare=False)  # why a fallback was chosen

    @property
    def foreign(self) -> bool:
        return self.server is not None and self.server.foreign


@dataclass(frozen=True)
class PromptImage:
    file_id: str  # empty if no model may see its pixels
    words: str  # what stands in for it


@dataclass(frozen=True)
class PromptMessage:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[PromptImage, ...] = ()  # as rendered, for any model
    pixels: tuple[ContentPart, ...] = ()  # those of them that this model is shown
    steps: Sequence[Step] = ()  # a reply's tool calls

    @property
    def parts(self) -> str | list[ContentPart]:
        return [*self.pixels, ContentPart(text=self.content)] if self.pixels else self.content


@dataclass(frozen=True)
class PromptRequest:
    user: User
    model: ModelCard
    instructions: str  # the policy's, the person's and the project's; empty if there are none
    reply_tokens: int  # how much of the context to leave free
    leaf: Message | None = None  # the prompt's last message; None in a temporary chat
    unsaved: Sequence[PromptMessage] = ()  # a temporary chat's messages
    warming: bool = False  # only to fill the cache: `leaf` is the last reply
    materials: Sequence[Material] = ()  # for a temporary chat's last message


@dataclass(frozen=True)
class Prompt:
    messages: Sequence[PromptMessage]
    tokens: int
    recalled: Sequence[str] = ()  # what stands in for older history
    has_deletables: bool = False  # it quotes memories or files, so its cache must not spill to disk
