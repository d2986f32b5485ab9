"""Decides what each step computes. Plain data: it knows no model and no clock.

Invariant: every pool can meet the claims of all running sequences, which cover their known tokens.
So blocks can be taken as late as they are written, and taking one never fails.
"""

import bisect
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from hearth_kernels.ops import BLOCK_TOKENS, MAX_ROWS
from inference.cache.pools import Cache
from inference.pace import Pace
from inference.sequence import Sequence, Work

_SCORED_ROWS = 64  # every one of these holds a whole vocabulary of logits


@dataclass(frozen=True)
class PrefillBudget:
    """How long a step may spend on reading prompts, in seconds."""

    alone: float = 0.3  # what a request that arrives now may have to wait
    beside_streams: float = 0.15  # the pause between their tokens
    background: float = 0.03  # at idle priority, or beside more urgent streams
    restored_bytes_per_second: float = 1e9  # cautious, for saving one block and restoring another
    rows: int = MAX_ROWS


class Scheduler:
    def __init__(self, cache: Cache, max_running: int, pace: Pace, budget: PrefillBudget) -> None:
        self.sequences: list[Sequence] = []  # most urgent first
        self.preemptions = 0
        self._cache, self._pace, self._budget = cache, pace, budget
        self._max_running = min(max_running, budget.rows // 2)
        self._shortest_first = False
        self._rows_left = 0
        self._spare = cache.spare([])

    def add(self, sequence: Sequence) -> None:
        bisect.insort(self.sequences, sequence, key=lambda each: each.rank)

    def remove(self, sequence: Sequence) -> None:
        self.sequences.remove(sequence)
        self._stop(sequence)

    def schedule(self) -> list[Work]:
        """Plan a step. Its tokens count as computed from here on, so it must be run."""
        for sequence in self.sequences:
            sequence.table.restart_if_outgrown()
        urgent = [sequence for sequence in self.sequences if not sequence.is_idle]
        eligible = urgent or self.sequences
        self._admit(eligible)
        streams, decodes, prefills = list[Sequence](), list[Sequence](), list[Sequence]()
        for sequence in eligible:
            if sequence.running:
                if sequence.is_streaming:
                    streams.append(sequence)
                is_decode = sequence.is_streaming and sequence.gap == 1
                is_decode &= not sequence.table.restoring
                (decodes if is_decode else prefills).append(sequence)

        if prefills:
            self._order(prefills)
            if run := prefills[0].run_around(prefills[0].table.computed + 1):
                del decodes[MAX_ROWS - (run[1] - run[0]) :]  # or it might never find room
        self._rows_left = self._budget.rows
        step = [self._take(sequence, 1) for sequence in decodes]
        if prefills:
            step += self._prefill(prefills, streams)
        self._cache.limit_to_drafts(self._spare)
        return step

    def add_draft(self, work: Work, draft: list[int]) -> None:
        """Verify as much of a draft as there is room for. A draft is never worth a preemption."""
        if draft and self._rows_left > 0:
            count = work.sequence.table.draft(min(len(draft), self._rows_left), self._spare)
            work.draft = draft[:count]
            self._rows_left -= count

    def _admit(self, eligible: list[Sequence]) -> None:
        running = [sequence for sequence in self.sequences if sequence.running]
        self._count_spare(running)
        while min(self._spare) < 0:
            self._preempt_last(running)
        for sequence in self._within_shares(eligible):
            if sequence.running:
                continue
            while len(running) >= self._max_running or not self._fits(sequence):
                if not running or running[-1].request.priority <= sequence.request.priority:
                    return  # and nothing overtakes it, or it might wait for ever
                self._preempt_last(running)
            sequence.running = True
            bisect.insort(running, sequence, key=lambda each: each.rank)
            sequence.table.adopt(sequence.skippable, self._spare)
            self._count_cached(sequence)
            self._count_spare(running)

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
        return sequence.table.fits(sequence.skippable, self._spare)

    def _count_spare(self, running: list[Sequence]) -> None:
        self._spare = self._cache.spare([sequence.table for sequence in running])

    def _preempt_last(self, running: list[Sequence]) -> None:
        self.preemptions += 1
        self._stop(running.pop())
        self._count_spare(running)

    def _stop(self, sequence: Sequence) -> None:
        sequence.running = False
        sequence.table.release()

    def _order(self, prefills: list[Sequence]) -> None:
        """Steps take turns to serve the oldest first and the shortest first.

        So a question does not wait for a document, nor a document for an endless run of
        questions. A stream that has forced tokens to read, or was preempted, goes before both.
        """
        self._shortest_first = not self._shortest_first
        if self._shortest_first:
            prefills.sort(key=lambda sequence: sequence.gap)
        prefills.sort(key=lambda sequence: (sequence.request.priority, not sequence.is_streaming))

    def _prefill(self, prefills: list[Sequence], streams: list[Sequence]) -> list[Work]:
        """Spend the step's time on prompts."""
        budget, step, spent = self._budget, list[Work](), 0.0
        leader = min(each.request.priority for each in (*streams[:1], prefills[0]))
        for sequence in prefills:
            limit = budget.beside_streams if streams else budget.alone
            if sequence.is_idle or sequence.request.priority > leader:
                limit = budget.background
            if spent >= limit or self._rows_left <= 0:
                break
            spent += self._skip_cached(sequence, limit - spent)
            if sequence.table.restoring:
                break
            if not sequence.running or not sequence.table.is_ready:
                continue
            start = sequence.table.computed
            if tokens := self._chunk(sequence, self._pace.tokens_within(limit - spent, start)):
                step.append(work := self._take(sequence, tokens))
                spent += self._pace.seconds(start, work.end - start)
            if sequence.gap:
                break
        return step

    def _chunk(self, sequence: Sequence, affordable: int) -> int:
        """It ends with the sequence or with a block, which others can then share.

        A run of `together` is read whole, whatever that costs, or waits for the next step.
        """
        start = sequence.table.computed
        most = min(self._rows_left, _SCORED_ROWS) if sequence.scores_prompt else self._rows_left
        tokens = min(max(affordable, BLOCK_TOKENS), most)
        if tokens >= sequence.gap:
            return sequence.gap
        if tokens > (past_block := (start + tokens) % BLOCK_TOKENS):
            tokens -= past_block
        if (run := sequence.run_around(start + tokens)) is None:
            return tokens
        if run[0] > start:
            return run[0] - start
        taken = self._budget.rows - self._rows_left
        return run[1] - start if taken + run[1] - start <= MAX_ROWS else 0

    def _skip_cached(self, sequence: Sequence, seconds: float) -> float:
        """Returns how much of that time went to the spill store.

        Looking again at every step is what lets prompts that arrive together share a prefix.
        """
        rate = self._budget.restored_bytes_per_second
        sequence.table.adopt(sequence.skippable, self._spare)
        restored = sequence.table.restore(seconds * rate)
        if restored is None:  # it will be admitted again, with what is still there
            self._stop(sequence)
            return seconds
        self._count_cached(sequence)
        return restored / rate

    def _count_cached(self, sequence: Sequence) -> None:
        if not sequence.table.restoring:
            reached = min(sequence.table.computed, len(sequence.request.prompt))
            sequence.cached_tokens += max(0, reached - sequence.prompt_read)
            sequence.prompt_read = max(sequence.prompt_read, reached)

    def _take(self, sequence: Sequence, tokens: int) -> Work:
        start = sequence.table.computed
        end = sequence.table.extend(start + tokens, self._spare)
        samples = end == len(sequence.tokens) and sequence.request.max_tokens > 0
        outputs = (
            max(0, end - max(start, sequence.prompt_read)) if sequence.scores_prompt else samples
        )
        sequence.prompt_read = max(sequence.prompt_read, min(end, len(sequence.request.prompt)))
        self._rows_left -= end - start
        return Work(sequence, start, end, int(outputs))
