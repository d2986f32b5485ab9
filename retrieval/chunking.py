"""Blocks to chunks that follow a document's structure and fit the embedder's window."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest

import regex

from retrieval.reading.blocks import Block, Kind, split_cells
from retrieval.terms import STOP

Count = Callable[[str], int]

# A text is cut at the first of these that makes its pieces fit. Each matches where a piece ends.
_SENTENCES = regex.compile(rf"(?<={STOP})[\"'”’)\]]* (?=[^a-z])|[。！？]|\n+")
_LINES = regex.compile(r"\n+")
_WORDS = regex.compile(r"(?<!\S)(?:\S++\s+){1,8}")
_OVERLAP = 1 / 6  # of a chunk, at most
# Tokenizers make a single token of a long run that they do not know.
_CHARACTERS_PER_TOKEN = 10


@dataclass(frozen=True)
class Chunk:
    text: str
    page: int | None
    heading: str
    overlap: int = 0
    """How many of its first characters the chunk before also holds."""

    @property
    def embedded(self) -> str:
        """What is searched: the text under its headings."""
        return f"{self.heading}\n{self.text}" if self.heading else self.text


@dataclass(frozen=True)
class _Piece:
    """What no chunk divides: a sentence, a line of code or a row."""

    text: str  # with the space that follows it
    tokens: int
    block: Block
    lead: str = ""
    """Must stand above it in its chunk: a row's header."""
    block_tokens: int = 0
    """Of its whole block, if it is the block's first piece."""


def chunk(blocks: Iterable[Block], count: Count, limit: int) -> Iterator[Chunk]:
    """`count` gives a text's tokens, and no chunk's `embedded` has more than `limit`."""
    return _Chunker(count, limit).chunks(blocks)


class _Chunker:
    def __init__(self, count: Count, limit: int) -> None:
        self._count = count
        self._limit = limit
        self._heading = ("", "", 0)  # the last one: whole, shortened, and its tokens

    def chunks(self, blocks: Iterable[Block]) -> Iterator[Chunk]:
        pieces = chain.from_iterable(map(self._pieces, blocks))
        waiting: deque[_Piece] = deque()
        before: list[_Piece] = []

        def peek() -> _Piece | None:
            if not waiting and (piece := next(pieces, None)):
                waiting.append(piece)
            return waiting[0] if waiting else None

        while first := peek():
            held = [waiting.popleft()]
            repeated = self._repeated(before, first)
            used = self._size(repeated or first.lead) + first.tokens
            while (piece := peek()) and (cost := self._cost(held, used, piece)) is not None:
                held.append(waiting.popleft())
                used += cost
            # The tokens of pieces need not add up to those of their text.
            while self._size((made := self._make(repeated, held)).embedded) > self._limit:
                if len(held) > 1:
                    waiting.appendleft(held.pop())
                elif repeated and not first.lead:
                    repeated = ""
                else:
                    made = Chunk(first.text.strip("\n").rstrip(), first.block.page, "")
                    break
            if made.text[made.overlap :].strip():
                yield made
            before = held

    def _size(self, text: str) -> int:
        return max(self._count(text), len(text) // _CHARACTERS_PER_TOKEN) if text else 0

    def _title(self, block: Block) -> tuple[str, int]:
        """Its headings within a quarter of the window; the outermost are dropped first."""
        if block.heading != self._heading[0]:
            short = block.heading
            while (size := self._size(short)) > self._limit // 4:
                short = short.partition(" > ")[2] or short[: len(short) * 3 // 4]
            self._heading = (block.heading, short, size + 1)
        return self._heading[1:]

    def _room(self, block: Block) -> int:
        return self._limit - self._title(block)[1]

    def _pieces(self, block: Block) -> Iterator[_Piece]:
        room = self._room(block)
        if block.kind == Kind.ROW:
            yield from self._row(block, room)
            return
        cuts = [_LINES if block.kind == Kind.CODE else _SENTENCES, _WORDS]
        end = "\n" if block.kind == Kind.HEADING else "\n\n"
        parts = [
            part
            for sentence in _cut(block.text + end, cuts[0])
            for part in self._fitted(sentence, int(room * (1 - _OVERLAP)), cuts[1:])
        ]
        total = sum(tokens for _, tokens in parts)
        for index, (text, tokens) in enumerate(parts):
            yield _Piece(text, tokens, block, block_tokens=0 if index else total)

    def _row(self, block: Block, room: int) -> Iterator[_Piece]:
        """One too wide for a chunk becomes "column: value" lines, under its first cell."""
        lead = f"{block.header}\n" if block.header else ""
        tokens, above = self._size(block.text), self._size(lead)
        if above + tokens < room and above <= room // 2:
            yield _Piece(f"{block.text}\n", tokens, block, lead)
            return
        pairs = zip_longest(split_cells(block.header), split_cells(block.text), fillvalue="")
        lines = [f"{name}: {value}\n" if name else f"{value}\n" for name, value in pairs if value]
        lead = lines.pop(0) if len(lines) > 1 and self._size(lines[0]) <= room // 4 else ""
        for line in lines:
            for text, tokens in self._fitted(line, room * 2 // 3, [_SENTENCES, _WORDS]):
                yield _Piece(text, tokens, block, lead)

    def _fitted(
        self, text: str, room: int, cuts: list[regex.Pattern[str]]
    ) -> Iterator[tuple[str, int]]:
        if len(text) <= room * _CHARACTERS_PER_TOKEN and (
            (tokens := self._size(text)) <= room or len(text) == 1
        ):
            yield text, tokens
            return
        middle = len(text) // 2
        for part in _cut(text, cuts[0]) if cuts else (text[:middle], text[middle:]):
            yield from self._fitted(part, room, cuts[1:])

    def _cost(self, held: list[_Piece], used: int, piece: _Piece) -> int | None:
        """The tokens that the piece would add to the chunk, or None if it begins the next."""
        last, block = held[-1].block, piece.block
        only_headings = last.kind == Kind.HEADING and held[0].block.kind == Kind.HEADING
        if block is not last:
            new_section = block.kind == Kind.HEADING or block.heading != last.heading
            if block.page != last.page:
                return None
            # Rows without a header would seem to belong to the one above them.
            if block.kind == Kind.ROW and last.header and not block.header:
                return None
            if block.begins_table and (last.kind, last.header) == (Kind.ROW, block.header):
                return None
            if new_section and not only_headings:
                return None
        room = self._room(block)
        # A paragraph that a chunk can hold whole is not cut to fill a chunk that is half full.
        if used > room / 2 and room - used < piece.block_tokens <= room * (1 - _OVERLAP):
            return None
        cost = piece.tokens + (self._size(piece.lead) if piece.lead != held[-1].lead else 0)
        return cost if used + cost <= room else None

    def _repeated(self, before: list[_Piece], first: _Piece) -> str:
        """What a chunk takes over from the one before: a header, or the last sentences."""
        if not before:
            return ""
        last, block = before[-1].block, first.block
        if first.lead:
            return first.lead if first.lead == before[-1].lead else ""
        flowing = {last.kind, block.kind} <= {Kind.PARAGRAPH, Kind.CODE}
        if not flowing or (last.page, last.heading) != (block.page, block.heading):
            return ""
        allowance = int(self._room(block) * _OVERLAP)
        tail = [(piece.text, piece.tokens) for piece in before if not piece.lead]
        if tail[-1][1] > allowance:
            tail = list(self._fitted(tail[-1][0], max(allowance, 1), [_WORDS]))
        repeated = ""
        for text, tokens in reversed(tail):
            if (allowance := allowance - tokens) < 0:
                break
            repeated = text + repeated
        return repeated.lstrip("\n")

    def _make(self, repeated: str, held: list[_Piece]) -> Chunk:
        text, lead = repeated, held[0].lead if repeated else ""
        for piece in held:
            text += piece.text if piece.lead == lead else piece.lead + piece.text
            lead = piece.lead
        block = held[-1].block
        return Chunk(text.rstrip(), block.page, self._title(block)[0], len(repeated))


def _cut(text: str, ends: regex.Pattern[str]) -> Iterator[str]:
    start = 0
    for found in ends.finditer(text):
        yield text[start : found.end()]
        start = found.end()
    if start < len(text):
        yield text[start:]
