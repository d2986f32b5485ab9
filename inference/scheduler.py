"""Decides what each step computes. Plain data: it knows no model and no clock.

Invariant: the pool has a block available for every known token of every running sequence. So
blocks can be taken as late as they are written, and taking one never fails.
"""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS
from inference.cache.pool import BlockPool
from inference.cache.table import blocks_for
from inference.pace import Pace
from inference.sequence import Sequence, Work

_SCORED_ROWS = 64  # every one of these holds a whole vocabulary of logits


@dataclass(frozen=True)
class PrefillBudget:
    """How long a step may spend on reading prompts, in seconds."""

    alone: float = 0.3  # what a request that arrives now may have to wait
    beside_streams: float = 0.15  # the pause between their tokens
    background: float = 0.03  # at idle priority, or beside more urgent streams
    seconds_per_restored_block: float = 0.001
    rows: int = MAX_ROWS


class Scheduler:
    def __init__(
        self, pool: BlockPool, max_running: int, pace: Pace, budget: PrefillBudget
    ) -> None:
        self.sequences: list[Sequence] = []  # most urgent first
        self.preemptions = 0
        self._pool, self._pace, self._budget = pool, pace, budget
        self._max_running = min(max_running, budget.rows // 2)
        self._shortest_first = False
        self._rows_left = 0

    def add(self, sequence: Sequence) -> None:
        bisect.insort(self.sequences, sequence, key=lambda each: each.rank)

    def remove(self, sequence: Sequence) -> None:
        self.sequences.remove(sequence)
        self._stop(sequence)

    def schedule(self) -> list[Work]:
        """Plan a step. Its tokens count as computed from here on, so it must be run."""
        urgent = [sequence for sequence in self.sequences if not sequence.is_idle]
        eligible = urgent or self.sequences
        self._admit(eligible)
        streams, decodes, prefills = list[Sequence](), list[Sequence](), list[Sequence]()
        for sequence in eligible:
            if sequence.running:
                if sequence.is_streaming:
                    streams.append(sequence)
                is_decode = sequence.is_streaming and sequence.gap == 1
                (decodes if is_decode else prefills).append(sequence)

        self._rows_left = self._budget.rows
        step = [self._take(sequence, 1) for sequence in decodes]
        return step + self._prefill(prefills, streams) if prefills else step

    def add_draft(self, work: Work, draft: list[int]) -> None:
        """Verify as much of a draft as there is room for. A draft is never worth a preemption."""
        table = work.sequence.table
        room = len(table.blocks)
        if blocks_for(work.end + len(draft)) > room:
            room += self._spare_blocks()
        work.draft = draft[: min(room * BLOCK_TOKENS - work.end, self._rows_left)]
        table.grow(work.end + len(work.draft))
        self._rows_left -= len(work.draft)

    def _admit(self, eligible: list[Sequence]) -> None:
        running = [sequence for sequence in self.sequences if sequence.running]
        while self._spare_blocks() < 0:
            self._preempt(running.pop())
        for sequence in self._within_shares(eligible):
            if sequence.running:
                continue
            while len(running) >= self._max_running or not self._fits(sequence):
                if not running or running[-1].request.priority <= sequence.request.priority:
                    return  # and nothing overtakes it, or it might wait for ever
                self._preempt(running.pop())
            sequence.running = True
            bisect.insort(running, sequence, key=lambda each: each.rank)
            self._skip_cached(sequence, restores=0)

    def _within_shares(self, sequences: list[Sequence]) -> Iterator[Sequence]:
        """One person's batch gets half of the slots. A cache salt tells whose a request is."""
        share, held = max(self._max_running // 2, 1), Counter[str]()
        for sequence in sequences:
            request = sequence.request
            if request.priority > 0 and request.cache_salt:
                held[request.cache_salt] += 1
                if held[request.cache_salt] > share:
                    continue
            yield sequence

    def _fits(self, sequence: Sequence) -> bool:
        shared = sequence.table.held_by_others(sequence.skippable)
        return sequence.table.shortfall() - shared <= self._spare_blocks()

    def _spare_blocks(self) -> int:
        owed = sum(sequence.table.shortfall() for sequence in self.sequences if sequence.running)
        return self._pool.available - owed

    def _preempt(self, sequence: Sequence) -> None:
        self.preemptions += 1
        self._stop(sequence)

    def _stop(self, sequence: Sequence) -> None:
        sequence.running = False
        sequence.table.release()

    def _prefill(self, prefills: list[Sequence], streams: list[Sequence]) -> list[Work]:
        """Spend the step's time on prompts.

        Steps take turns to serve the oldest first and the shortest first, so that a question does
        not wait for a document, nor a document for an endless run of questions. A stream that
        has forced tokens to read, or was preempted, goes before both.
        """
        self._shortest_first = not self._shortest_first
        if self._shortest_first:
            prefills.sort(key=lambda sequence: sequence.gap)
        prefills.sort(key=lambda sequence: (sequence.request.priority, not sequence.is_streaming))
        budget, step, spent = self._budget, list[Work](), 0.0
        leader = min(each.request.priority for each in (*streams[:1], prefills[0]))
        for sequence in prefills:
            limit = budget.beside_streams if streams else budget.alone
            if sequence.is_idle or sequence.request.priority > leader:
                limit = budget.background
            if spent >= limit or not self._rows_left:
                break
            # Looking again at every step is what lets prompts that arrive together share a prefix.
            restores = max(1, int((limit - spent) / budget.seconds_per_restored_block))
            restored = self._skip_cached(sequence, restores)
            spent += restored * budget.seconds_per_restored_block
            if restored == restores:
                break
            start = sequence.table.computed
            tokens = self._chunk(sequence, self._pace.tokens_within(limit - spent, start))
            spent += self._pace.seconds(start, tokens)
            step.append(self._take(sequence, tokens))
            if sequence.gap:
                break
        return step

    def _chunk(self, sequence: Sequence, affordable: int) -> int:
        """It ends with the sequence or with a block, which others can then share."""
        most = min(self._rows_left, _SCORED_ROWS) if sequence.scores_prompt else self._rows_left
        tokens = min(max(affordable, BLOCK_TOKENS), most)
        if tokens >= sequence.gap:
            return sequence.gap
        past_block = (sequence.table.computed + tokens) % BLOCK_TOKENS
        return tokens - past_block if tokens > past_block else tokens

    def _skip_cached(self, sequence: Sequence, restores: int) -> int:
        """Returns how many blocks came from the spill store."""
        table, restored = sequence.table, 0
        table.adopt(sequence.skippable)
        while restored < restores and table.restore_block(sequence.skippable):
            restored += 1
            table.adopt(sequence.skippable)
        reached = min(table.computed, len(sequence.request.prompt))
        sequence.cached_tokens += max(0, reached - sequence.prompt_read)
        sequence.prompt_read = max(sequence.prompt_read, reached)
        return restored

    def _take(self, sequence: Sequence, tokens: int) -> Work:
        start = sequence.table.computed
        end = start + tokens
        samples = end == len(sequence.tokens) and sequence.request.max_tokens > 0
        outputs = (
            max(0, end - max(start, sequence.prompt_read)) if sequence.scores_prompt else samples
        )
        sequence.table.grow(end)
        sequence.table.advance(end)
        sequence.prompt_read = max(sequence.prompt_read, min(end, len(sequence.request.prompt)))
        self._rows_left -= tokens
        return Work(sequence, start, end, int(outputs))
