"""A file may be one line. It is read in pieces, which readers that need whole lines join again."""

from collections.abc import Iterable, Iterator
from typing import TextIO

LONGEST_PIECE = 1 << 20


def in_pieces(text: TextIO) -> Iterator[str]:
    """A line of a million characters is cut, after a space or a separator where there is one."""
    rest = ""
    while line := rest + text.readline(LONGEST_PIECE):
        cut = 0
        if len(line) >= LONGEST_PIECE and line[-1] != "\n":
            cut = next((at + 1 for at in map(line.rfind, " \t;,") if at >= 0), 0)
        line, rest = (line[:cut], line[cut:]) if cut else (line, "")
        yield line


def whole_lines(pieces: Iterable[str]) -> Iterator[str]:
    held: list[str] = []
    for piece in pieces:
        held.append(piece)
        if piece.endswith("\n"):
            yield "".join(held)
            held.clear()
    if held:
        yield "".join(held)
