"""A small model that runs ahead of the large one, with a paged KV cache of its own."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from hearth_kernels.ops import MAX_ROWS, DeviceLogits, Logits, Span
from inference.cache.pool import BlockPool
from inference.cache.table import BlockTable, blocks_for
from inference.completion import Completion
from inference.loaded import LoadedModel
from inference.pace import MovingAverage
from inference.sampling import Sampler
from inference.sequence import Sequence

_CATCH_UP_SECONDS = 0.05  # per step, so that streams keep flowing


@dataclass
class _DraftState:
    table: BlockTable
    drafted: list[int] = field(default_factory=list)  # have KV after the table's computed tokens


@dataclass(frozen=True)
class DraftToken:
    token: int
    confidence: float


class Drafter:
    """It reads a sequence only when asked to draft for it, so it costs nothing while unused."""

    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.round_seconds = MovingAverage(8 * model.pace.seconds_per_unit, rate=0.1)
        self._pool = BlockPool(model.blocks)
        self._states: dict[Sequence, _DraftState] = {}

    def seconds_behind(self, sequence: Sequence) -> float:
        """How long it would take to read what it has not seen of a sequence."""
        table = self._state(sequence).table
        return self.model.pace.seconds(table.computed, len(sequence.tokens) - 1 - table.computed)

    def prepare(self, completions: list[Completion], depth: int) -> list[Completion]:
        """Catch up as far as time allows. Returns those that can now be drafted `depth` ahead."""
        ready, spans, seconds, rows = [], list[Span](), _CATCH_UP_SECONDS, MAX_ROWS
        for completion in completions:
            sequence = completion.sequence
            table, known = self._state(sequence).table, len(sequence.tokens)
            fits = blocks_for(known + depth) - len(table.blocks) <= self._pool.available
            if not fits or known + depth > self.model.model.config.context_length:
                continue
            table.grow(known + depth)
            start = table.computed
            if known - start > 2:  # one or two go into the first round
                count = min(known - 1 - start, self.model.pace.tokens_within(seconds, start), rows)
                if count or not spans:
                    count = max(count, 1)
                    spans.append(
                        Span(sequence.tokens[start : start + count], start, table.blocks, 0)
                    )
                    table.advance(start + count)
                    seconds, rows = seconds - self.model.pace.seconds(start, count), rows - count
            if known - table.computed <= 2:
                ready.append(completion)
        if spans:
            self.model.run(spans)
        return ready

    def propose(self, drafts: dict[Completion, list[int]]) -> list[DraftToken]:
        """One more token for each draft, drawn with the very noise that the target will use."""
        started = time.perf_counter()
        spans = []
        for completion, draft in drafts.items():
            state, tokens = self._states[completion.sequence], completion.sequence.tokens
            position = state.table.computed + len(state.drafted)
            spans.append(Span(draft[-1:] or tokens[position:], position, state.table.blocks, 1))
            state.table.advance(len(tokens))
            state.drafted = list(draft)
        places = [(each.sampler, len(each.sequence.tokens) + len(drafts[each])) for each in drafts]
        proposals = _draw(self.model.run(spans), places)
        self.round_seconds.add(time.perf_counter() - started)
        return proposals

    def forget(self, sequence: Sequence) -> None:
        if state := self._states.pop(sequence, None):
            state.table.release()

    def forget_contents(self) -> None:
        for sequence in list(self._states):
            self.forget(sequence)
        self._pool.forget_contents()

    def _state(self, sequence: Sequence) -> _DraftState:
        """Brought up to date with the accepted draft tokens, and with the prefix cache."""
        if sequence not in self._states:
            self._states[sequence] = _DraftState(
                BlockTable(self._pool, sequence.tokens, sequence.request)
            )
        state, last = self._states[sequence], len(sequence.tokens) - 1
        computed = min(state.table.computed, last)
        for token in state.drafted:
            if computed == last or token != sequence.tokens[computed]:
                break
            computed += 1
        state.drafted = []
        state.table.advance(computed)
        state.table.adopt(last)
        return state


def _draw(logits: Logits | DeviceLogits, places: list[tuple[Sampler, int]]) -> list[DraftToken]:
    """From each row, with its sampler and at its position."""
    if isinstance(logits, np.ndarray):
        rows = zip(logits, places, strict=True)
        tokens = [(row, sampler.draw(row, position)) for row, (sampler, position) in rows]
        return [DraftToken(token, _probability(row, token)) for row, token in tokens]
    draws = [
        sampler.plan(row, position)._replace(alternatives=0)
        for row, (sampler, position) in enumerate(places)
    ]
    return [DraftToken(each.token, math.exp(each.logprob or 0)) for each in logits.draw(draws)]


def _probability(logits: Logits, token: int) -> float:
    return 1 / float(np.exp(np.minimum(logits - logits[token], 30)).sum())
