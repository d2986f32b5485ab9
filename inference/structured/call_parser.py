"""Takes tool calls out of a reply as it is written. The grammar has kept them well-formed."""

from dataclasses import dataclass
from enum import Enum, auto

from inference.structured.call_syntax import CallSyntax
from inference.text.stops import StopFinder


@dataclass(frozen=True, slots=True)
class CallPiece:
    index: int
    name: str | None  # only in a call's first piece
    arguments: str


class _Place(Enum):
    TEXT = auto()
    BEFORE_NAME = auto()
    NAME = auto()
    ARGUMENTS = auto()


class CallParser:
    def __init__(self, syntax: CallSyntax, *, after_text: bool) -> None:
        """With `after_text`, calls may follow text; without, a reply is one or the other."""
        self.count = 0
        self._syntax = syntax
        self._tag = StopFinder([syntax.tag]) if after_text and syntax.tag else None
        self._place = _Place.TEXT
        self._unread = ""
        self._is_plain = False
        self._depth, self._in_string, self._escaped = 0, False, False

    def feed(self, text: str) -> tuple[str, list[CallPiece]]:
        """Sort the next text into content and pieces of calls."""
        content = ""
        if self._place is _Place.TEXT:
            content = self._read_text(text)
        else:
            self._unread += text
        pieces = []
        while piece := self._read_call():
            pieces.append(piece)
        return content, pieces

    def flush(self) -> str:
        """Content that was held back because it looked like the start of a call."""
        if self._place is not _Place.TEXT:
            return ""
        return self._tag.flush() if self._tag else self._unread

    def _read_text(self, text: str) -> str:
        if self._tag:
            content = self._tag.feed(text)
            if self._tag.found:
                self._place, self._unread = _Place.BEFORE_NAME, self._tag.held
            return content
        if self._is_plain:
            return text
        self._unread += text
        if self._unread.startswith(self._syntax.start):
            self._place = _Place.BEFORE_NAME
        elif not self._syntax.start.startswith(self._unread):
            content, self._unread, self._is_plain = self._unread, "", True
            return content
        return ""

    def _read_call(self) -> CallPiece | None:
        if self._place is _Place.BEFORE_NAME:
            lead = self._syntax.separator if self.count else self._syntax.start
            if lead is not None and self._unread.startswith(lead):
                self._place, self._unread = _Place.NAME, self._unread.removeprefix(lead)
        if self._place is _Place.NAME and self._syntax.middle in self._unread:
            name, _, self._unread = self._unread.partition(self._syntax.middle)
            self._place = _Place.ARGUMENTS
            self.count += 1
            return CallPiece(self.count - 1, name, "")
        if self._place is _Place.ARGUMENTS and self._unread:
            length = self._scan_arguments()
            arguments, self._unread = self._unread[:length], self._unread[length:]
            return CallPiece(self.count - 1, None, arguments)
        return None

    def _scan_arguments(self) -> int:
        """How much of the unread text belongs to the arguments' JSON object."""
        for length, character in enumerate(self._unread, 1):
            if self._escaped:
                self._escaped = False
            elif character == '"':
                self._in_string = not self._in_string
            elif self._in_string:
                self._escaped = character == "\\"
            elif character in "{}":
                self._depth += 1 if character == "{" else -1
                if self._depth == 0:
                    self._place = _Place.BEFORE_NAME
                    return length
        return len(self._unread)
