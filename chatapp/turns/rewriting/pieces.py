"""Text as pieces that a model rewrites one for one, and that join again into the same shape."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from chatapp.llm.tokens import about
from retrieval.reading import Block, Kind
from retrieval.reading.formats.markdown import FENCE, UNDER_HEADER, UNDERLINE
from retrieval.terms import sentences

HEADING = re.compile(r"#{1,6}[ \t]+")
PLAIN_FENCE = re.compile(r"\s*(```)(?!.*`)")
"""Outside Markdown, tildes and longer runs are ornaments, or underline a heading."""

_ORNAMENT = re.compile(r"\s*[`~]{3,}\s*$")
_FRONT_MATTER = re.compile(r"---\n[\w-]+:.*?\n---\n", re.DOTALL)
_EMBEDDED = re.compile(r"data:[\w/+.-]+;base64,")


class Form(StrEnum):
    PROSE = "prose"
    ROW = "row"  # "| a | b |"
    CODE = "code"  # which no model sees
    LAYOUT = "layout"  # nor this: white space, rules, and JSON's punctuation


@dataclass(frozen=True)
class Piece:
    form: Form
    text: str
    page: int | None = None
    header: str = ""  # of a row: the first row of its table

    @property
    def is_editable(self) -> bool:
        return self.form in (Form.PROSE, Form.ROW)


def of_text(
    text: str, most: int, *, is_markdown: bool = True, fences: re.Pattern[str] = FENCE
) -> Iterator[Piece]:
    """Their texts add up to `text` exactly. No paragraph has much more than `most` tokens."""
    if is_markdown and (front := _FRONT_MATTER.match(text)):
        yield Piece(Form.CODE, front[0])
        text = text[front.end() :]
    held: list[str] = []
    header, lines = "", re.findall(r".*\n|.+", text)
    code = set(_fenced(lines, fences) if is_markdown else ())
    for at, (line, following) in enumerate(pairwise([*lines, ""])):
        header = header if "|" in line else ""
        own: Iterable[Piece] = ()
        if at in code:
            own = [Piece(Form.CODE, line)]
        elif not line.strip() or _EMBEDDED.search(line):
            own = [Piece(Form.LAYOUT, line)]
        elif not is_markdown:
            pass
        elif UNDER_HEADER.match(line) or UNDERLINE.match(line) or _ORNAMENT.match(line):
            own = [Piece(Form.LAYOUT, line)]
        elif header or ("|" in line and UNDER_HEADER.match(following)):
            own = list(_trimmed(Piece(Form.ROW, line, header=header)))
            header = header or line.strip()
        elif HEADING.match(line):
            own = list(paragraph(line, most))
        if own:
            yield from paragraph("".join(held), most)
            yield from own
            held = []
        else:
            held.append(line)
    yield from paragraph("".join(held), most)


def _fenced(lines: Sequence[str], fences: re.Pattern[str]) -> Iterator[int]:
    """The numbers of the lines in code blocks. A fence that is never closed opens none."""
    bare = [line.strip() for line in lines]
    last = {
        line: at
        for at, line in enumerate(bare)
        if line[:3] in ("```", "~~~") and not line.strip(line[0])
    }
    fence = ""
    for at, line in enumerate(bare):
        if fence:
            yield at
            fence = "" if line in last and line.startswith(fence) else fence
        elif (opening := fences.match(line)) and any(
            end > at and closing.startswith(opening[1]) for closing, end in last.items()
        ):
            yield at
            fence = opening[1]


def of_blocks(blocks: Iterable[Block], most: int) -> Iterator[Piece]:
    """A document of any format, as Markdown."""
    before: Block | None = None
    header = ""
    for block in blocks:
        goes_on = before and before.kind == block.kind == Kind.ROW and before.header == block.header
        if before:
            yield Piece(Form.LAYOUT, "\n" if goes_on else "\n\n")
        before = block
        match block.kind:
            case Kind.HEADING:
                level = min(block.heading.count(" > ") + 1, 6)
                yield Piece(Form.PROSE, f"{'#' * level} {block.text}", block.page)
            case Kind.PARAGRAPH:
                for piece in paragraph(block.text, most):
                    yield replace(piece, page=block.page)
            case Kind.CODE:
                fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", block.text))])
                yield Piece(Form.CODE, f"{fence}\n{block.text}\n{fence}", block.page)
            case Kind.ROW if goes_on:
                yield Piece(Form.ROW, f"| {block.text} |", block.page, header)
            case Kind.ROW:
                header = f"| {block.header or block.text} |"
                yield Piece(Form.ROW, header, block.page)
                yield Piece(Form.LAYOUT, "\n|" + " --- |" * (header.count(" | ") + 1))
                if block.header:
                    yield Piece(Form.LAYOUT, "\n")
                    yield Piece(Form.ROW, f"| {block.text} |", block.page, header)
    yield Piece(Form.LAYOUT, "\n")


def paragraph(text: str, most: int) -> Iterator[Piece]:
    """A long one is cut between sentences or lines, if it has any."""
    for stretch in _fitted(text, most, 0):
        yield from _trimmed(Piece(Form.PROSE, stretch))


def _fitted(text: str, most: int, depth: int) -> Iterator[str]:
    if depth > 2 or about(text) <= most:
        yield text
        return
    if depth == 0:
        # A line that was only wrapped ends no sentence, but a list's lines may end in no stop.
        unwrapped = re.sub(r"\n(?=[^\W\d])", " ", text)
        starts = [start for start, _ in sentences(unwrapped)][1:]
    elif depth == 1:
        starts = [gap.end() for gap in re.finditer(r"\n" if "\n" in text.strip() else r"\s+", text)]
    else:
        starts = list(range(most // 2, len(text), most // 2))
    held, size = "", 0
    for start, end in pairwise([0, *starts, len(text)]):
        tokens = about(text[start:end])
        if held and size + tokens > most:
            yield from _fitted(held, most, depth + 1)
            held, size = "", 0
        held, size = held + text[start:end], size + tokens
    yield from _fitted(held, most, depth + 1)


def _trimmed(piece: Piece) -> Iterator[Piece]:
    """The white space around it is layout, as is all of one without a letter or digit."""
    text, core = piece.text, piece.text.strip()
    if not any(map(str.isalnum, core)):
        yield from [Piece(Form.LAYOUT, text)] if text else []
        return
    start = len(text) - len(text.lstrip())
    around = [Piece(Form.LAYOUT, space) for space in (text[:start], text[start + len(core) :])]
    yield from (each for each in (around[0], replace(piece, text=core), around[1]) if each.text)
