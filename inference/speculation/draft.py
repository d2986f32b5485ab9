"""A small model that runs ahead of the large one, with a cache of its own."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from hearth_kernels.ops import MAX_ROWS, DeviceLogits, Logits, Span
from inference.cache.pools import Cache
from inference.cache.table import BlockTable
from inference.completion import Completion
from inference.loaded import LoadedModel
from inference.pace import MovingAverage
from inference.sampling import Sampler
from inference.sequence import Sequence

_CATCH_UP_SECONDS = 0.05  # per step, so that streams keep flowing
_FIRST_ROUND = 2  # so many unread tokens need no step of their own


@dataclass
class _DraftState:
    table: BlockTable
    cached: int  # how far the prefix cache reached when it was first considered
    drafted: list[int] = field(default_factory=list)  # read, after the table's computed tokens


@dataclass(frozen=True)
class DraftToken:
    token: int
    confidence: float


class Drafter:
    """It reads a sequence only when asked to draft for it, so it costs nothing while unused."""

    def __init__(self, model: LoadedModel) -> None:
        self.model = model
        self.round_seconds = MovingAverage(8 * model.pace.seconds_per_unit, rate=0.1)
        self._cache = Cache(model.model.geometry, model.blocks)
        self._states: dict[Sequence, _DraftState] = {}
        self._admitted: dict[Sequence, BlockTable] = {}  # those that hold blocks, oldest first
        self._spare = self._cache.spare([])

    def seconds_behind(self, sequence: Sequence) -> float:
        """How long it would take to read what it has not seen of a sequence."""
        state = self._state(sequence)
        read = state.table.computed or state.cached
        return self.model.pace.seconds(read, len(sequence.tokens) - 1 - read)

    def prepare(self, completions: list[Completion], depth: int) -> list[Completion]:
        """Catch up as far as time allows. Returns those that can now be drafted for."""
        longest = self.model.model.config.context_length - depth
        wanted = [each for each in completions if len(each.sequence.tokens) <= longest]
        self._admit([each.sequence for each in wanted])
        wanted = [each for each in wanted if each.sequence in self._admitted]
        self._catch_up([each.sequence for each in wanted])
        self._count_spare()
        self._cache.limit_to_drafts(self._spare)
        return [
            each
            for each in wanted
            if len(each.sequence.tokens) - self._admitted[each.sequence].computed <= _FIRST_ROUND
        ]

    def propose(self, drafts: dict[Completion, list[int]]) -> dict[Completion, DraftToken]:
        """One more token for each draft that has room, drawn with the target's very noise."""
        started = time.perf_counter()
        spans = {
            completion: span
            for completion, draft in drafts.items()
            if (span := self._round(completion.sequence, draft))
        }
        if not spans:
            return {}
        logits = self.model.run(list(spans.values()))
        served = [completion for completion, span in spans.items() if span.outputs]
        places = [(each.sampler, len(each.sequence.tokens) + len(drafts[each])) for each in served]
        proposals = dict(zip(served, _draw(logits, places) if served else [], strict=True))
        self.round_seconds.add(time.perf_counter() - started)
        return proposals

    def settle(self) -> None:
        """After the target's step: keep what was read of the accepted tokens, and no more."""
        for sequence, table in self._admitted.items():
            state, accepted = self._states[sequence], 0
            for token in state.drafted[: len(sequence.tokens) - 1 - table.computed]:
                if token != sequence.tokens[table.computed + accepted]:
                    break
                accepted += 1
            state.drafted = []
            table.settle(accepted)

    def forget(self, sequence: Sequence) -> None:
        self._admitted.pop(sequence, None)
        if state := self._states.pop(sequence, None):
            state.table.release()

    def forget_contents(self) -> None:
        for sequence in list(self._states):
            self.forget(sequence)
        self._cache.forget_contents()

    def _state(self, sequence: Sequence) -> _DraftState:
        if sequence not in self._states:
            table = self._cache.table(sequence.tokens, sequence.request)
            self._states[sequence] = _DraftState(table, table.hit(len(sequence.tokens) - 1))
        return self._states[sequence]

    def _admit(self, sequences: list[Sequence]) -> None:
        """As the scheduler does, but those that do not fit only go without a draft."""
        for state in self._states.values():
            state.table.restart_if_outgrown()
        self._count_spare()
        while min(self._spare) < 0:
            self.forget(next(reversed(self._admitted)))
            self._count_spare()
        for sequence in sequences:
            table, last = self._state(sequence).table, len(sequence.tokens) - 1
            if sequence not in self._admitted and table.fits(last, self._spare):
                self._admitted[sequence] = table
                table.adopt(last, self._spare)
                self._count_spare()

    def _count_spare(self) -> None:
        self._spare = self._cache.spare(list(self._admitted.values()))

    def _catch_up(self, sequences: list[Sequence]) -> None:
        pace, seconds, rows = self.model.pace, _CATCH_UP_SECONDS, MAX_ROWS
        spans: dict[BlockTable, Span] = {}
        for sequence in sequences:
            table, last = self._admitted[sequence], len(sequence.tokens) - 1
            table.adopt(last, self._spare)
            start = table.computed
            if len(sequence.tokens) - start <= _FIRST_ROUND or not table.is_ready:
                continue
            count = min(last - start, max(pace.tokens_within(seconds, start), not spans), rows)
            if count:
                end = table.extend(start + count, self._spare)
                spans[table] = _span(table, sequence.tokens[start:end], start, 0)
                seconds, rows = seconds - pace.seconds(start, end - start), rows - (end - start)
        if spans:
            self.model.run(list(spans.values()))
        for table in spans:
            table.settle()

    def _round(self, sequence: Sequence, draft: list[int]) -> Span | None:
        state, table = self._states[sequence], self._admitted[sequence]
        start = table.computed + len(state.drafted)
        if not draft:
            end = table.extend(len(sequence.tokens), self._spare)
            return _span(table, sequence.tokens[start:end], start, end == len(sequence.tokens))
        if not table.draft(1, self._spare):
            return None
        state.drafted = list(draft)
        return _span(table, draft[-1:], start, 1)


def _span(table: BlockTable, tokens: list[int], start: int, outputs: int) -> Span:
    return Span(
        tokens,
        start,
        table.blocks,
        int(outputs),
        state=table.state_use(start),
        is_long=table.is_long,
    )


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
