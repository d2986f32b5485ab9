"""Turns a sequence's logits into its tokens, and tells its listener."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from hearth_kernels.ops import Draw, Logits
from inference.request import Event, FinishReason, GrammarError, Logprob, Output, Progress
from inference.sampling import DeviceRow, Row, Sampler, plan_score, score
from inference.sequence import Sequence, Work

Listener = Callable[[Event], None]
Rows = Logits | list[DeviceRow]


class Completion:
    def __init__(
        self, sequence: Sequence, sampler: Sampler, index: int, listener: Listener
    ) -> None:
        self.sequence, self.sampler = sequence, sampler
        self.finish_reason: FinishReason | None = None
        self.accepted_drafts = 0  # in the last step
        self._request, self._index, self._listener = sequence.request, index, listener
        self._forced: deque[int] = deque()  # taken by the grammar, and not yet appended
        self._logprobs: list[Logprob] = []
        self._prompt_logprobs: list[Logprob] = []
        self._sent = len(sequence.tokens)
        self._progress: Progress | None = None
        self._started = False

    def begin(self) -> None:
        """Append what the grammar forces from the start, so that it is read with the prompt."""
        if self._request.constraint and self._request.max_tokens:
            self._forced.extend(self._request.constraint.begin())
            if not self._request.prompt_logprobs:
                self._fast_forward()
            if self.finish_reason:
                self._send()

    def report_waiting(self, queue_position: int, tokens_read: int) -> None:
        progress = Progress(self._index, queue_position, tokens_read)
        if not self._started and progress != self._progress:
            self._progress = progress
            self._listener(progress)

    def plan(self, work: Work, first: int) -> Iterator[Draw]:
        """What `advance` will want of its rows, from row `first` on, if the draft is accepted.

        Where a grammar will be after a draft token is not known yet, so those rows are left out.
        """
        tokens, constraint = self.sequence.tokens, self._request.constraint
        alternatives, last = self._request.sampling.logprobs or 0, first + work.outputs - 1
        for row, token in enumerate(self._prompt_to_score(work), first):
            yield plan_score(row, token, alternatives)
        if work.end < len(tokens) or not self._request.max_tokens:
            return
        if self._forced:
            yield plan_score(last, self._forced[0], alternatives)
        elif constraint:
            with suppress(GrammarError):  # `advance` meets it again
                if (allowed := constraint.allowed()).any():
                    yield self.sampler.plan(last, len(tokens), allowed)
        else:
            for ahead in range(len(work.draft) + 1):
                yield self.sampler.plan(last + ahead, len(tokens) + ahead, after=work.draft[:ahead])

    def advance(self, work: Work, logits: Rows) -> None:
        """Use the logits of one step: a row for each of the work's outputs and draft tokens."""
        tokens = self.sequence.tokens
        self.accepted_drafts = 0
        self._prompt_logprobs += map(self._score, logits, self._prompt_to_score(work))
        is_caught_up = work.end == len(tokens)
        if is_caught_up and self._request.max_tokens == 0:
            self.finish_reason = "length"
        elif is_caught_up:
            self._generate(work, logits[work.outputs - 1 :])
        # The last token is left for the next step, which needs its logits.
        self.sequence.table.settle(min(self.accepted_drafts, max(0, len(tokens) - 1 - work.end)))
        if is_caught_up:
            self._send()

    def fail(self, message: str, *, grammar_failed: bool = False) -> None:
        self.finish_reason = "error"
        self._listener(
            Output(self._index, (), 0, "error", error=message, grammar_failed=grammar_failed)
        )

    def _prompt_to_score(self, work: Work) -> list[int]:
        if not self._request.prompt_logprobs or self._started:
            return []
        return self.sequence.tokens[work.end - work.outputs + 1 : work.end + 1]

    def _generate(self, work: Work, logits: Rows) -> None:
        """Sample at each position in turn, for as long as the draft has what was sampled."""
        for row, drafted in zip(logits, [*work.draft, None], strict=True):
            token = self._next_token(row)
            jumped = self._fast_forward()
            self.accepted_drafts += token == drafted
            if self.finish_reason or jumped or token != drafted:
                break

    def _next_token(self, logits: Row) -> int:
        constraint, was_forced = self._request.constraint, bool(self._forced)
        if was_forced:
            token = self._forced.popleft()
        elif isinstance(logits, DeviceRow) and logits.drawn:
            token = logits.drawn.token
        else:
            allowed = constraint.allowed() if constraint else None
            token = self.sampler.draw(logits, len(self.sequence.tokens), allowed)
        if self._request.sampling.logprobs is not None:
            self._logprobs.append(self._score(logits, token))
        self._append(token)
        if constraint and not was_forced and not self.finish_reason:
            self._forced.extend(constraint.advance(token))
        return token

    def _fast_forward(self) -> bool:
        """Append forced tokens without sampling, unless each needs logits for its logprob."""
        if not self._forced or self._request.sampling.logprobs is not None:
            return False
        while self._forced and not self.finish_reason:
            self._append(self._forced.popleft())
        return True

    def _append(self, token: int) -> None:
        self.sequence.tokens.append(token)
        self.sampler.note(token)
        if token in self._request.stop_tokens:
            self.finish_reason = "stop"
        elif self.sequence.generated >= self._request.max_tokens:
            self.finish_reason = "length"

    def _score(self, logits: Row, token: int) -> Logprob:
        return score(logits, token, self._request.sampling.logprobs or 0)

    def _send(self) -> None:
        output = Output(
            self._index,
            tuple(self.sequence.tokens[self._sent :]),
            self.sequence.cached_tokens,
            self.finish_reason,
            tuple(self._logprobs),
            tuple(self._prompt_logprobs),
        )
        self._sent, self._started = len(self.sequence.tokens), True
        self._logprobs, self._prompt_logprobs = [], []
        self._listener(output)
