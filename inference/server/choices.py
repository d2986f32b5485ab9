"""One choice's way from the engine's tokens to what the client is told."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from inference.prediction import Prediction, PredictionCursor
from inference.request import Logprob, Output
from inference.structured.call_parser import CallParser, CallPiece
from inference.text.detokenizer import Detokenizer
from inference.text.reasoning import Splitter
from inference.text.stops import StopFinder
from inference.text.tokenizer import Tokenizer


@dataclass(frozen=True, slots=True)
class ScoredToken:
    token: int
    offset: int  # of its first character in the choice's text
    logprob: Logprob | None  # None for a prompt's first token, which nothing predicts


@dataclass(slots=True)
class Delta:
    text: str = ""
    reasoning: str = ""
    calls: list[CallPiece] = field(default_factory=list)
    scores: list[ScoredToken] = field(default_factory=list)
    finish_reason: str | None = None


@dataclass(frozen=True)
class Echo:
    """A prompt that is given back in front of its completion."""

    tokenizer: Tokenizer
    tokens: Sequence[int]
    scored: bool

    def delta(self, logprobs: Sequence[Logprob]) -> Delta:
        detokenizer = Detokenizer(self.tokenizer, frozenset(), starts_text=True)
        delta = Delta()
        for token, logprob in zip_longest(self.tokens, [None, *logprobs]):
            if self.scored:
                delta.scores.append(ScoredToken(token, len(delta.text), logprob))
            delta.text += detokenizer.feed(token)
        return delta


class Choice:
    def __init__(
        self,
        detokenizer: Detokenizer,
        stop_tokens: frozenset[int],
        stop_strings: Sequence[str],
        calls: CallParser | None = None,
        echo: Echo | None = None,
        reasoning: Splitter | None = None,
        prediction: Prediction | None = None,
    ) -> None:
        self.completion_tokens = 0
        self.reasoning_tokens = 0
        self.cached_tokens = 0
        # Not the engine's own, so that the counts are the same however much it drafted.
        self.predicted = PredictionCursor(prediction) if prediction else None
        self.is_finished = False
        self._detokenizer = detokenizer
        self._stop_tokens = stop_tokens
        self._stops = StopFinder(stop_strings) if stop_strings else None
        self._calls = calls
        self._echo = echo
        self._reasoning = reasoning
        self._length = 0  # of the text so far, held back or not
        self._unsent_scores: deque[ScoredToken] = deque()

    def feed(self, output: Output) -> Delta:
        delta = Delta()
        if self._echo:
            delta, self._echo = self._echo.delta(output.prompt_logprobs), None
            self._length = len(delta.text)
        self.cached_tokens = output.cached_tokens

        for token, logprob in zip_longest(output.tokens, output.logprobs):
            self.completion_tokens += 1
            if token in self._stop_tokens:
                break
            if self.predicted:
                self.predicted.follow(token)
            if logprob:
                self._unsent_scores.append(ScoredToken(token, self._length, logprob))
            text = self._detokenizer.feed(token)
            self._length += len(text)
            if self._reasoning:
                thought, text = self._reasoning.feed(text)
                delta.reasoning += thought
                self.reasoning_tokens = self.completion_tokens if thought else self.reasoning_tokens
            self._add(text, delta)
            if self._stops and self._stops.found:
                break

        if output.finish_reason or (self._stops and self._stops.found):
            self._finish(output.finish_reason, delta)
        self._release_scores(delta)
        return delta

    def _add(self, text: str, delta: Delta) -> None:
        if self._calls:
            text, pieces = self._calls.feed(text)
            delta.calls += pieces
        delta.text += self._stops.feed(text) if self._stops else text
        if delta.calls and self._stops and not self._stops.found:
            delta.text += self._stops.flush()  # no more text follows a call

    def _finish(self, reason: str | None, delta: Delta) -> None:
        if self._reasoning:
            thought, text = self._reasoning.flush()
            delta.reasoning += thought
            self._add(text, delta)
        rest = self._calls.flush() if self._calls else ""
        if self._stops:
            rest = self._stops.feed(rest) + self._stops.flush()
            reason = "stop" if self._stops.found else reason
        delta.text += rest
        called = reason == "stop" and self._calls and self._calls.count
        delta.finish_reason = "tool_calls" if called else reason
        self.is_finished = True

    def _release_scores(self, delta: Delta) -> None:
        """A token's score waits with its text, or it would give a stop string away."""
        held = len(self._stops.held) if self._stops else 0
        scores = self._unsent_scores
        while scores and (not held or scores[0].offset < self._length - held):
            delta.scores.append(scores.popleft())
