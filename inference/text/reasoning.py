"""Takes the reasoning block that opens a reply out of it, as it is written."""

from enum import Enum, auto

from inference.protocol import REASONING_CLOSE, REASONING_OPEN


class _Place(Enum):
    START = auto()
    OPENED = auto()
    REASONING = auto()
    CLOSED = auto()
    ANSWER = auto()


class ReasoningSplitter:
    """The tags are dropped, with the white space on either side of them."""

    def __init__(self, begun: str = "") -> None:
        """`begun` is the part of the reply that is already in the prompt."""
        self._place, self._held = _Place.START, ""
        self.feed(begun)
        self._held = ""

    def feed(self, text: str) -> tuple[str, str]:
        """Sort the next text into reasoning and answer."""
        if self._place is _Place.ANSWER:
            return "", text
        text, self._held, reasoning = self._held + text, "", ""
        if self._place is _Place.START:
            if text.lstrip().startswith(REASONING_OPEN):
                self._place, text = _Place.OPENED, text.partition(REASONING_OPEN)[2]
            elif REASONING_OPEN.startswith(text.lstrip()):
                self._held, text = text, ""
            else:
                self._place = _Place.ANSWER
        if self._place is _Place.OPENED and (text := text.lstrip()):
            self._place = _Place.REASONING
        if self._place is _Place.REASONING:
            reasoning, text = self._read_reasoning(text)
        if self._place is _Place.CLOSED and (text := text.lstrip()):
            self._place = _Place.ANSWER
        return reasoning, text

    def flush(self) -> tuple[str, str]:
        """What was held back because it looked like the start of a tag."""
        held, self._held = self._held, ""
        return ("", held) if self._place is _Place.START else (held.rstrip(), "")

    def _read_reasoning(self, text: str) -> tuple[str, str]:
        before, closed, after = text.partition(REASONING_CLOSE)
        if closed:
            self._place = _Place.CLOSED
            return before.rstrip(), after
        start, bracket, rest = text.rpartition("<")
        sure = (start if bracket and REASONING_CLOSE.startswith(bracket + rest) else text).rstrip()
        self._held = text[len(sure) :]
        return sure, ""
