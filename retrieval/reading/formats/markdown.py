"""Markdown's headings, code and tables, a line at a time. Marks within a line stay as they are."""

import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from retrieval.reading.blocks import split_cells
from retrieval.reading.long_lines import LONGEST_PIECE, in_pieces, whole_lines
from retrieval.reading.omissions import Omitted
from retrieval.reading.parts import LONGEST_PART, Code, Heading, Paragraph, Part, Row

_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(.*)")
UNDERLINE = re.compile(r" {0,3}(={2,}|-{2,})\s*$")
FENCE = re.compile(r"\s*(`{3,}(?!.*`)|~{3,})")
UNDER_HEADER = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+$")
_EMBEDDED = re.compile(r"data:(\w+)/[\w+.-]+;base64,[\w+/=]+")


def is_markdown(head: str) -> bool:
    lines = head.splitlines()
    return any(mark.match(line) for line in lines for mark in (_HEADING, FENCE, UNDER_HEADER))


def read(pieces: Iterable[str], omissions: Counter[Omitted]) -> Iterator[Part]:
    for part in _parts(whole_lines(pieces), omissions):
        if isinstance(part, Paragraph | Code) and len(part.text) > 2 * LONGEST_PIECE:
            yield from map(type(part), in_pieces(io.StringIO(part.text)))
        else:
            yield part


def _parts(lines: Iterator[str], omissions: Counter[Omitted]) -> Iterator[Part]:
    held: list[str] = []
    length = 0
    in_table = False
    for written in lines:
        for kind in _EMBEDDED.findall(written):
            omissions[Omitted.PICTURE if kind == "image" else Omitted.OBJECT] += 1
        line = _EMBEDDED.sub("", written)
        in_table = in_table and "|" in line
        if in_table:
            yield Row(cells_of(line))
            continue
        if held and "|" in held[-1] and UNDER_HEADER.match(line):
            yield Paragraph("".join(held[:-1]))
            yield Row(cells_of(held[-1]), is_header=True)
            in_table = True
        elif (underline := UNDERLINE.match(line)) and len(held) == 1 and ": " not in held[0]:
            yield Heading(held[0], 1 if "=" in underline[1] else 2)
        elif heading := _HEADING.match(line):
            yield Paragraph("".join(held))
            yield Heading(re.sub(r" #+$", "", heading[2].rstrip()), len(heading[1]))
        elif fence := FENCE.match(line):
            yield Paragraph("".join(held))
            yield from _fenced(lines, fence[1])
        elif underline or not line.strip():
            yield Paragraph("".join(held))
        else:
            held.append(line)
            if (length := length + len(line)) <= LONGEST_PART:
                continue
            yield Paragraph("".join(held))
        held, length = [], 0
    yield Paragraph("".join(held))


def cells_of(line: str) -> list[str]:
    return split_cells(re.sub(r"^\||(?<!\\)\|$", "", line.strip()))


def _fenced(lines: Iterator[str], fence: str) -> Iterator[Code]:
    held = ""
    for line in lines:
        if line.strip().startswith(fence) and not line.strip().strip(fence[0]):
            break
        held += line
        if len(held) > LONGEST_PART:
            yield Code(held)
            held = ""
    yield Code(held)
