"""A request while the engine works on it."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hearth_kernels.ops import Span
from inference.cache.pools import Cache
from inference.request import IDLE_PRIORITY, Request


class Sequence:
    """Two counters: the tokens that are known, and those that are computed."""

    def __init__(self, request: Request, arrival: int, cache: Cache) -> None:
        self.request = request
        self.rank = (request.priority, arrival)
        self.tokens = list(request.prompt)
        self.table = cache.table(self.tokens, request)
        self.running = False
        self.prompt_read = 0  # the furthest that it has come, preempted since or not
        self.cached_tokens = 0

    @property
    def gap(self) -> int:
        return len(self.tokens) - self.table.computed

    @property
    def generated(self) -> int:
        return len(self.tokens) - len(self.request.prompt)

    @property
    def is_streaming(self) -> bool:
        """Whether its reply has begun, so that a person would notice it pause."""
        return self.generated > 0 and self.prompt_read == len(self.request.prompt)

    @property
    def is_idle(self) -> bool:
        return self.request.priority >= IDLE_PRIORITY

    @property
    def scores_prompt(self) -> bool:
        """Whether it still needs the logits of prompt tokens."""
        return self.request.prompt_logprobs and self.prompt_read < len(self.request.prompt)

    @property
    def skippable(self) -> int:
        """How many tokens may come from a cache: all but those whose logits are needed."""
        return self.prompt_read if self.scores_prompt else len(self.tokens) - 1

    def run_around(self, position: int) -> tuple[int, int] | None:
        """The run of `together` that a chunk would split by ending there."""
        return next((run for run in self.request.together if run[0] < position < run[1]), None)


@dataclass
class Work:
    """One sequence's part in one step: known tokens from `start` to `end`, then a draft."""

    sequence: Sequence
    start: int
    end: int
    outputs: int  # how many of the known tokens need logits
    draft: list[int] = field(default_factory=list)

    def span(self) -> Span:
        request, table, start = self.sequence.request, self.sequence.table, self.start
        tokens = self.sequence.tokens[start : self.end] + self.draft
        outputs, state = self.outputs + len(self.draft), table.state_use(start)
        if not (request.embeddings or request.together) and request.places is None:
            return Span(tokens, start, table.blocks, outputs, (), state, is_long=table.is_long)
        embeddings = [
            (max(first - start, 0), rows[max(start - first, 0) : self.end - first])
            for first, rows in request.embeddings
            if first < self.end and start < first + len(rows)
        ]
        together = [(a - start, b - start) for a, b in request.together if start <= a < self.end]
        places = None if request.places is None else _places(request.places, start, len(tokens))
        return Span(
            tokens, start, table.blocks, outputs, embeddings, state, places, together, table.is_long
        )


def _places(of_prompt: NDArray[np.int32], start: int, count: int) -> NDArray[np.int32]:
    positions = np.arange(start, start + count, dtype=np.int32)
    within = np.minimum(positions, len(of_prompt) - 1)
    return (of_prompt[within] + (positions - within)[:, None]).astype(np.int32)
