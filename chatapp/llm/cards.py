"""A model, as the app knows it when it asks."""

from dataclasses import dataclass, field, replace
from typing import Literal

from inference.client import EngineError
from inference.protocol import ReasoningEffort, Traits

# Tokens a second. Below it, a thought of 600 tokens delays the answer by more than 15 seconds.
_THINKING_SPEED = 40
# For a model whose publisher states none. At the protocol's defaults of 1, small models wander.
FALLBACK_SAMPLING = {"temperature": 0.6, "top_p": 0.9}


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
    traits: Traits = field(default_factory=Traits, compare=False)
    think: bool | None = None  # the person's choice
    quick_model: str | None = None  # one that the engine suggests beside it

    @property
    def external(self) -> bool:
        return self.server is not None and self.server.external

    @property
    def can_think(self) -> bool:
        return self.traits.thinking in ("optional", "always")

    @property
    def thinks_by_default(self) -> bool:
        """Not on a slow machine, unless the model was taught no other way."""
        is_fast = (self.traits.tokens_per_second or 0) >= _THINKING_SPEED
        return self.traits.thinking == "always" or (self.traits.thinks_by_default and is_fast)

    @property
    def reasoning_effort(self) -> ReasoningEffort | None:
        """It changes the whole prompt, so counting, warming and asking must all send it."""
        if not self.can_think:
            return None
        wanted = self.thinks_by_default if self.think is None else self.think
        return "medium" if wanted else "none"

    @property
    def fallback_sampling(self) -> dict[str, float]:
        """What to send where the person chose nothing. Empty leaves it to the model's own."""
        return FALLBACK_SAMPLING if self.traits.default_sampling.temperature is None else {}

    def thinking(self, think: bool | None) -> "ModelCard":
        return replace(self, think=think, fallback=self.fallback and self.fallback.thinking(think))
