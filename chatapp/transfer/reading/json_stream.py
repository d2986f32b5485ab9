"""Reads a JSON document one conversation at a time, however large the document is.

The values themselves go through the standard library's parser, which, unlike the streaming
parsers, accepts the lone surrogates, raw control characters and NaN found in real exports.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from chatapp.transfer import limits
from chatapp.transfer.limits import UnreadableError
from chatapp.transfer.records import FORMAT

_DECODER = json.JSONDecoder(strict=False)
# Padding with NULs, a DOS end-of-file mark and the mark of a joined file all count as space.
_NOT_SPACE = re.compile(r"[^\s\x00\x1a\ufeff]")
_CLOSING = re.compile(r"[\]}]")
# A value cut off by the end of the buffer fails within this many characters of that end.
_LONGEST_TOKEN = 16
_LONG_LISTS = ("conversations", "chats", "file_contents")


@dataclass(frozen=True)
class Header:
    """The other fields of an object that holds the list of conversations."""

    fields: dict[str, object]


def read_items(text: Iterable[str], *, any_size: bool = False) -> Iterator[object]:
    """Yields each conversation of a list, a wrapped list, a lone object or JSON Lines.

    A wrapped list is followed by its `Header`. With `any_size`, a conversation that Hearth wrote
    has no limit, since a chat has none.
    """
    stream = _Stream(iter(text), any_size=any_size)
    if not stream.peek():
        raise UnreadableError("The file is empty.")
    if stream.peek() == "<":
        raise UnreadableError(
            "This is a web page, not an export. Choose the ZIP, or conversations.json inside it."
        )
    if stream.peek() not in "[{":
        raise UnreadableError("This is neither a ZIP nor a JSON export of conversations.")
    while opening := stream.peek():
        if opening == "[":
            yield from stream.elements()
        elif opening == "{":
            yield from _read_object(stream)
        else:
            raise stream.damage("Unexpected text after the end")


def _read_object(stream: "_Stream") -> Iterator[object]:
    fields: dict[str, object] = {}
    wraps_a_list = False
    held = 0
    for _ in stream.members("}"):
        start = stream.offset
        name = stream.value()
        if not isinstance(name, str):
            raise stream.damage("Expecting a name in double quotes")
        stream.expect(":")
        if name in _LONG_LISTS and stream.peek() == "[":
            wraps_a_list = True
            stream.is_own = fields.get("format") == FORMAT
            yield from stream.elements()
        else:
            fields[name] = stream.value()
            held += stream.offset - start
            stream.check_size(held)
    yield Header(fields) if wraps_a_list else fields


class _Stream:
    """A position in a text of which only the part around that position is held."""

    def __init__(self, chunks: Iterator[str], *, any_size: bool) -> None:
        self.is_own = False  # Hearth wrote it
        self._any_size = any_size
        self._chunks = chunks
        self._buffer = ""
        self._at = 0
        self._dropped = 0  # characters before the buffer
        self._line = 1  # where the buffer starts
        self._column = 1

    @property
    def offset(self) -> int:
        return self._dropped + self._at

    def peek(self) -> str:
        """Moves to the next character that is not space and returns it, or "" at the end."""
        while not (found := _NOT_SPACE.search(self._buffer, self._at)):
            self._at = len(self._buffer)
            if not self._fill():
                return ""
        self._at = found.start()
        return found[0]

    def expect(self, character: str) -> None:
        if self.peek() != character:
            raise self.damage(f"Expecting '{character}'")
        self._at += 1

    def members(self, closing: str) -> Iterator[None]:
        """Steps through a list or an object; the caller reads one member at each step."""
        self._at += 1
        while self.peek() != closing:
            yield
            if self.peek() != closing:
                self.expect(",")
        self._at += 1

    def elements(self) -> Iterator[object]:
        for _ in self.members("]"):
            yield self.value()

    def value(self) -> object:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self._buffer, self._at)
            except json.JSONDecodeError as error:
                unfinished = error.msg.startswith("Unterminated string")
                if unfinished or error.pos + _LONGEST_TOKEN > len(self._buffer):
                    self.check_size(len(self._buffer) - self._at)
                    if self._fill():
                        continue
                    unfinished = unfinished or not _CLOSING.search(self._buffer, error.pos)
                self._at = len(self._buffer) if unfinished else error.pos
                raise self.damage(error.msg) from None
            except RecursionError:
                raise self.damage("Values nested too deeply") from None
            except ValueError:
                raise self.damage("A number with too many digits") from None
            self.check_size(end - self._at)
            # A number at the very end of the buffer may go on in the next chunk.
            if end + _LONGEST_TOKEN <= len(self._buffer) or not self._fill():
                self._at = end
                return value

    def check_size(self, characters: int) -> None:
        if characters > limits.MAX_CONVERSATION_CHARACTERS and not (self.is_own and self._any_size):
            advice = " An admin can import this export with `hearth import`." if self.is_own else ""
            raise UnreadableError(
                f"One conversation is larger than {limits.MAX_CONVERSATION_CHARACTERS >> 20} MB, "
                f"which is the limit.{advice}"
            )

    def damage(self, cause: str) -> UnreadableError:
        line, column = self._place()
        if self._at >= len(self._buffer):
            return UnreadableError(
                f"The JSON ends too early, at line {line}, column {column}: the file is cut "
                "short. Download the export again."
            )
        return UnreadableError(f"The JSON is damaged at line {line}, column {column}: {cause}.")

    def _place(self) -> tuple[int, int]:
        breaks = self._buffer.count("\n", 0, self._at)
        if not breaks:
            return self._line, self._column + self._at
        return self._line + breaks, self._at - self._buffer.rfind("\n", 0, self._at)

    def _fill(self) -> bool:
        """Doubles the unread text, so that a long value is parsed only a few times."""
        parts: list[str] = []
        wanted = max(len(self._buffer) - self._at, 1)
        for chunk in self._chunks:
            parts.append(chunk)
            wanted -= len(chunk)
            if wanted <= 0:
                break
        if not any(parts):
            return False
        self._line, self._column = self._place()
        self._dropped += self._at
        self._buffer = self._buffer[self._at :] + "".join(parts)
        self._at = 0
        return True
