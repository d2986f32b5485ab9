"""Takes tool calls out of a reply as it is written. The grammar has kept them well-formed."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from inference.structured.call_syntax import CallSyntax
from inference.structured.gemma_arguments import GemmaReader
from inference.structured.json_arguments import JsonReader
from inference.structured.schemas import Schema
from inference.structured.xml_arguments import XmlReader
from inference.text.stops import StopFinder


@dataclass(frozen=True, slots=True)
class CallPiece:
    index: int
    name: str | None  # only in a call's first piece
    arguments: str


class _ArgumentsReader(Protocol):
    def feed(self, text: str) -> tuple[str, str | None]:
        """More of the arguments as JSON and, once they have ended, the text after them."""


class _Place(Enum):
    TEXT = auto()
    BEFORE_NAME = auto()
    NAME = auto()
    ARGUMENTS = auto()


class CallParser:
    def __init__(
        self, syntax: CallSyntax, tools: Mapping[str, Schema], *, after_text: bool
    ) -> None:
        """With `after_text`, calls may follow text; without, a reply is one or the other."""
        self.count = 0
        self._syntax, self._tools = syntax, tools
        self._tag = StopFinder([syntax.tag]) if after_text and syntax.tag else None
        self._place = _Place.TEXT
        self._unread = ""
        self._is_plain = False
        self._arguments: _ArgumentsReader = JsonReader()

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
        syntax = self._syntax
        if self._place is _Place.BEFORE_NAME:
            lead = syntax.separator if self.count else syntax.start
            if lead is not None and self._unread.startswith(lead):
                self._place, self._unread = _Place.NAME, self._unread.removeprefix(lead)
        if self._place is _Place.NAME and (at := self._unread.find(syntax.middle or "{")) >= 0:
            name, self._unread = self._unread[:at], self._unread[at + len(syntax.middle) :]
            name = name.partition(syntax.id_mark)[0] if syntax.id_mark else name
            self._place, self._arguments = _Place.ARGUMENTS, self._reader(name)
            self.count += 1
            return CallPiece(self.count - 1, name, "")
        if self._place is _Place.ARGUMENTS and self._unread:
            arguments, rest = self._arguments.feed(self._unread)
            self._unread = rest or ""
            if rest is not None:
                self._place = _Place.BEFORE_NAME
            return CallPiece(self.count - 1, None, arguments) if arguments else None
        return None

    def _reader(self, name: str) -> _ArgumentsReader:
        if self._syntax.notation == "xml":
            return XmlReader(self._tools.get(name, {}))
        return GemmaReader() if self._syntax.notation == "gemma" else JsonReader()
