"""A request while the engine works on it."""

from dataclasses import dataclass, field

from hearth_kernels.ops import Span
from inference.cache.pool import BlockPool
from inference.cache.table import BlockTable
from inference.request import IDLE_PRIORITY, Request


class Sequence:
    """Two counters: the tokens that are known, and those that are computed."""

    def __init__(self, request: Request, arrival: int, pool: BlockPool) -> None:
        self.request = request
        self.rank = (request.priority, arrival)
        self.tokens = list(request.prompt)
        self.table = BlockTable(pool, self.tokens, request)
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


@dataclass
class Work:
    """One sequence's part in one step: known tokens from `start` to `end`, then a draft."""

    sequence: Sequence
    start: int
    end: int
    outputs: int  # how many of the known tokens need logits
    draft: list[int] = field(default_factory=list)

    def span(self) -> Span:
        tokens = self.sequence.tokens[self.start : self.end] + self.draft
        embeddings = [
            (max(first - self.start, 0), rows[max(self.start - first, 0) : self.end - first])
            for first, rows in self.sequence.request.embeddings
            if first < self.end and self.start < first + len(rows)
        ]
        outputs = self.outputs + len(self.draft)
        return Span(tokens, self.start, self.sequence.table.blocks, outputs, embeddings)
