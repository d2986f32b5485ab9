"""How a model's context is shared out, in tokens."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeVar

from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about

T = TypeVar("T")

_ALWAYS_READ = 4000  # tokens


@dataclass(frozen=True)
class ContextBudget:
    context: int

    @property
    def compact_above(self) -> int:
        """Leaves room for a reply, and for the turns that arrive while the job works."""
        return self.context - min(self.context // 4, 4096) - self.context // 8

    @property
    def recent(self) -> int:
        """The turns that a compaction leaves as they are. Few, so that the next one is far off."""
        return self.context // 8

    @property
    def smallest_step(self) -> int:
        return self.context // 8

    @property
    def kept(self) -> int:
        return min(self.context // 6, 2000)

    @property
    def summary_part(self) -> int:
        return min(self.context // 36, 300)

    @property
    def recalled(self) -> int:
        return min(self.context // 12, 1000)

    @property
    def sources(self) -> int:
        """Files and passages with one message."""
        return self.context // 2

    @property
    def memories(self) -> int:
        return min(self.context // 8, 2000)


def read_at_once(model: ModelCard) -> int:
    """How much of files a message may bring unasked: a minute's reading, on a slow machine."""
    share = ContextBudget(model.context_length).sources
    minute = model.traits.prompt_tokens_per_minute
    if model.external or minute is None:
        return share
    return min(share, max(minute, _ALWAYS_READ))


def fill(tokens: int, best_first: Iterable[T], text: Callable[[T], str]) -> list[T]:
    """Those that fit, passing over any that is too long for the room left."""
    chosen = []
    for candidate in best_first:
        cost = about(text(candidate)) + 2  # a list's dash and line break
        if cost <= tokens:
            chosen.append(candidate)
            tokens -= cost
    return chosen
