"""A model, as the app knows it when it asks."""

from dataclasses import dataclass, field
from typing import Literal

from inference.client import EngineError


@dataclass(frozen=True)
class Server:
    """Where a model that an admin added is served."""

    url: str
    key: str | None = field(repr=False)
    model: str  # what the server calls it
    external: bool = False
    hosted_id: str = ""  # what the engine's host calls it


@dataclass(frozen=True)
class ModelCard:
    id: str
    context_length: int
    server: Server | None = None  # None: the engine itself
    fallback: "ModelCard | None" = None  # answers if this one is down or overloaded
    first_token_timeout: float | None = None  # seconds, after which it counts as overloaded
    instead_of: str | None = None  # the model that was asked for, if this one stands in
    substitution: Literal["fallback", "easy"] | None = None
    reads_images: bool = False
    read_timeout: float | None = None  # seconds without news after which its server is given up
    outage: EngineError | None = field(default=None, compare=False)  # why a fallback was chosen

    @property
    def external(self) -> bool:
        return self.server is not None and self.server.external
