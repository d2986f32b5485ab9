"""RTF's syntax: groups in braces, of control words and text, parsed only as they are walked."""

import re
from collections.abc import Iterator
from mmap import mmap
from typing import NamedTuple

from retrieval.reading.limits import UnreadableError
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import Source

_TOKEN = re.compile(
    rb"[\r\n]*+(?:\\([a-zA-Z]{1,32})(-?\d{1,10})? ?|([{}])"
    rb"|((?:[^\\{}]++|\\'[0-9a-fA-F]{2}|\\[\\{}])++)|\\(.))",
    re.DOTALL,
)
_ESCAPE = re.compile(rb"\\'(..)|\\(.)")
_DEEPEST = 150
_TOKENS_BETWEEN_REPORTS = 20_000


class Word(NamedTuple):
    name: str
    value: int | None = None


class Text(NamedTuple):
    written: bytes

    def unescaped(self) -> bytes:
        content = self.written.translate(None, b"\r\n\0")
        return _ESCAPE.sub(lambda found: found[2] or bytes([int(found[1], 16)]), content)


class Binary(NamedTuple):
    content: bytes


_Token = Word | Text | Binary | bytes  # the last is a brace


class Group:
    """It can be walked once. What is left of it is skipped when its parent's walk goes on."""

    def __init__(self, tokens: Iterator[_Token], depth: int = 0) -> None:
        if depth > _DEEPEST:
            raise UnreadableError(
                "too_large", f"This RTF file is nested more than {_DEEPEST} levels deep."
            )
        self._items = self._walk(tokens, depth)
        self._first = next(self._items, None)
        self.is_optional = self._first == Word("*")
        """A reader that does not know its name is to skip it."""
        if self.is_optional:
            self._first = next(self._items, None)
        self.name = self._first.name if isinstance(self._first, Word) else ""

    def __iter__(self) -> Iterator["Item"]:
        first, self._first = self._first, None
        if first is not None:
            yield first
        while (item := next(self._items, None)) is not None:
            yield item

    def descendants(self) -> Iterator["Item"]:
        for item in self:
            yield item
            if isinstance(item, Group):
                yield from item.descendants()

    def text(self, codec: str = "cp1252") -> str:
        """Of a name or a setting. Text that is shown also has fonts and formats."""
        pieces, skipped, fallback = [], 0, 1
        for item in self.descendants():
            match item:
                case Word("uc", int(fallback)):
                    pass
                case Word("u", int(code)):
                    pieces.append(chr(code % 0x10000))
                    skipped = max(fallback, 0)
                case Text():
                    pieces.append(item.unescaped()[skipped:].decode(codec, "replace"))
                    skipped = 0
        return "".join(pieces)

    @staticmethod
    def _walk(tokens: Iterator[_Token], depth: int) -> Iterator["Item"]:
        for token in tokens:
            if not isinstance(token, bytes):
                yield token
            elif token == b"}":
                return
            else:
                yield (inner := Group(tokens, depth + 1))
                for _ in inner:
                    pass


Item = Word | Text | Binary | Group


def parse(content: mmap, source: Source) -> Group:
    return Group(_tokens(content, source))


def _tokens(content: mmap, source: Source) -> Iterator[_Token]:
    position, depth, count = content.find(b"{") + 1, 1, 0
    while found := _TOKEN.match(content, position):
        position, count = found.end(), count + 1
        if count % _TOKENS_BETWEEN_REPORTS == 0:
            source.report(position / len(content))
        name, value, brace, text, sign = found.groups()
        if name == b"bin":
            start, position = position, position + max(int(value or 0), 0)
            yield Binary(content[start:position])
        elif name or sign:
            yield Word((name or sign).decode("latin-1"), int(value) if value else None)
        elif text:
            yield Text(text)
        else:
            depth += 1 if brace == b"{" else -1
            if not depth:
                break
            yield brace
    # It was cut short, or a stray brace has ended it early.
    if depth or re.compile(rb"\\par").search(content, position):
        source.omit(Omitted.DAMAGED)
