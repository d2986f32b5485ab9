"""How models set their reasoning apart, and taking it out of a reply as it is written."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal, Protocol

from inference.protocol import REASONING_CLOSE, REASONING_OPEN
from inference.text.stops import StopFinder


@dataclass(frozen=True)
class ReasoningSyntax:
    """A reply reads: open REASONING close answer_open ANSWER answer_close."""

    open: str
    close: str
    pad: str = ""  # the white space inside the marks
    gap: str = ""  # and that after them
    answer_open: str = ""
    answer_close: str = ""

    @property
    def opening(self) -> str:
        return self.open + self.pad

    @property
    def closing(self) -> str:
        return (self.pad if self.gap else "") + self.close + self.gap


THINK_TAGS = ReasoningSyntax(REASONING_OPEN, REASONING_CLOSE, "\n", "\n\n")
"""Also how a client writes reasoning into a message's text, whatever the model."""
HARMONY_CHANNELS = ReasoningSyntax(
    "<|channel|>analysis<|message|>",
    "<|end|><|start|>assistant",
    answer_open="<|channel|>final<|message|>",
)
_SYNTAXES = (
    HARMONY_CHANNELS,
    ReasoningSyntax("<|channel>thought", "<channel|>", "\n"),  # Gemma 4
    ReasoningSyntax("[THINK]", "[/THINK]"),  # Mistral
    ReasoningSyntax("<think>", "</think>", "", "", "<response>", "</response>"),  # Granite 3
)


def reasoning_syntax(template_source: str) -> ReasoningSyntax:
    def is_named(syntax: ReasoningSyntax) -> bool:
        return syntax.open in template_source and syntax.answer_open in template_source

    return next(filter(is_named, _SYNTAXES), THINK_TAGS)


def split_reasoning(text: str) -> tuple[str | None, str | None]:
    """A message's reasoning and answer. None is a part that has not begun."""
    if not text.lstrip().startswith(THINK_TAGS.open):
        return None, text
    reasoning, closed, answer = text.partition(THINK_TAGS.open)[2].partition(THINK_TAGS.close)
    return (reasoning.strip(), answer.lstrip()) if closed else (reasoning.lstrip(), None)


@dataclass(frozen=True)
class ReplyStart:
    """Where a prompt leaves off in the reply."""

    place: Literal["before", "inside", "after"] = "after"  # of the reasoning
    wants_reasoning: bool = False
    written: str = ""  # the part of the reply that is in the prompt, in the model's own marks
    answer: str = ""  # how much of that is the answer


class Splitter(Protocol):
    def feed(self, text: str) -> tuple[str, str]:
        """Sort a token's text into reasoning and answer."""

    def flush(self) -> tuple[str, str]:
        """What was held back because it looked like the start of a mark."""


class _Place(Enum):
    START = auto()
    OPENED = auto()
    REASONING = auto()
    CLOSED = auto()
    ANSWER = auto()


class ReasoningSplitter:
    """The marks are dropped, with the white space on either side of them."""

    def __init__(self, begun: str = "", syntax: ReasoningSyntax = THINK_TAGS) -> None:
        """`begun` is the part of the reply that is already in the prompt."""
        self._syntax = syntax
        self._place, self._held = _Place.START, ""
        self._answer_end: StopFinder | None = None
        self.feed(begun)
        self.flush()

    def feed(self, text: str) -> tuple[str, str]:
        text, self._held, reasoning = self._held + text, "", ""
        if self._place is _Place.START:
            text = self._read_start(text)
        if self._place is _Place.OPENED and (text := text.lstrip()):
            self._place = _Place.REASONING
        if self._place is _Place.REASONING:
            reasoning, text = self._read_reasoning(text)
        if self._place is _Place.CLOSED and (text := text.lstrip()):
            text = self._read_answer_open(text)
        if end := self._answer_end:
            text = end.feed(text)
            if end.found:
                text, self._answer_end = text + end.held[len(self._syntax.answer_close) :], None
        return reasoning, text

    def flush(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        if self._place is _Place.REASONING:
            return held.rstrip(), ""
        return "", held + (self._answer_end.flush() if self._answer_end else "")

    def _read_start(self, text: str) -> str:
        if text.lstrip().startswith(self._syntax.open):
            self._place = _Place.OPENED
            return text.partition(self._syntax.open)[2]
        if self._syntax.open.startswith(text.lstrip()):
            self._held = text
            return ""
        self._place = _Place.ANSWER
        return text

    def _read_reasoning(self, text: str) -> tuple[str, str]:
        close = self._syntax.close
        before, closed, after = text.partition(close)
        if closed:
            self._place = _Place.CLOSED
            return before.rstrip(), after
        start, bracket, rest = text.rpartition(close[0])
        sure = (start if bracket and close.startswith(bracket + rest) else text).rstrip()
        self._held = text[len(sure) :]
        return sure, ""

    def _read_answer_open(self, text: str) -> str:
        mark = self._syntax.answer_open
        if mark and text.startswith(mark):
            text, self._answer_end = text[len(mark) :], StopFinder([self._syntax.answer_close])
        elif mark.startswith(text):
            self._held = text
            return ""
        self._place = _Place.ANSWER
        return text
