"""Whether what came back can be a rewriting of what was sent, judged by its shape alone."""

import re
import unicodedata
import zlib
from collections.abc import Sequence
from itertools import pairwise

from chatapp.turns.piecework.brief import Length
from chatapp.turns.rewriting.pieces import HEADING, Form, Piece
from retrieval.reading.formats.markdown import cells_of
from retrieval.terms import sentences

OPEN, CLOSE = "<text>", "</text>"

SHORT = "the model's version was too short"
LONG = "the model's version was too long"
LOOPED = "the model kept repeating itself"
SHAPE = "the model did not keep its structure"

_SHORTEST = 0.45  # times the original's weight
_LONGEST = {"same": 2.2, "shorter": 2.2, "longer": 5.0}
_SHORTEST_WITH_FEWER_SENTENCES = 0.75
_SLACK = 30  # of weight: a few words may be one in another language
_LOOP_DENSITY = 0.55
_OWN_TAG = re.compile(r"<(?=/?text>)")
_BLANK_LINES = re.compile(r"\n[ \t]*\n\s*")
_ITEM = re.compile(r"^[ \t]*(?:[-*+•]|\d{1,3}[.)])[ \t]", re.MULTILINE)
_FENCED = re.compile(r"```\w*\n(.*)\n```", re.DOTALL)
_RULE = re.compile(r"[\s|:-]*")


def joined(pieces: Sequence[Piece]) -> str:
    """As the model gets them. Nothing in it can close the mark that is put around it."""
    text = pieces[0].text
    for before, piece in pairwise(pieces):
        text += ("\n" if before.form == piece.form == Form.ROW else "\n\n") + piece.text
    return _OWN_TAG.sub("‹", text)


def weight(text: str) -> int:
    """A length that a translation roughly keeps: a Chinese character says as much as three."""
    if text.isascii():
        return len(text)
    return sum(3 if unicodedata.east_asian_width(sign) == "W" else 1 for sign in text)


def runs_on(source: str, written: str, length: Length) -> bool:
    return weight(written) > _LONGEST[length] * weight(source) + 10 * _SLACK


def aligned(pieces: Sequence[Piece], answer: str, length: Length = "same") -> list[str] | None:
    """A text for each piece, without the words around them. None if they cannot be matched."""
    text = answer.split(OPEN, 1)[-1].split(CLOSE, 1)[0].strip()
    text = re.sub("‹(?=/?text>)", "<", text)
    if fenced := _FENCED.fullmatch(text):
        text = fenced[1].strip()
    if pieces[0].form == Form.ROW:
        rows = [line.strip() for line in text.split("\n") if not _RULE.fullmatch(line)]
        found = [row for row in rows if "|" in row]
        if len(found) == len(pieces) + 1 and pieces[0].header:  # which it was shown, and repeated
            found = found[1:] if _is_like(found[0], pieces[0]) else found
    else:
        found = [each.strip() for each in _BLANK_LINES.split(text) if each.strip()]
        announces = found and found[0].endswith((":", "：")) and "\n" not in found[0]
        if len(found) > len(pieces) and announces and not pieces[0].text.endswith((":", "：")):
            found = found[1:]  # "Here is the translation:"
        lines = sum(each.count("\n") + 1 for each in found)
        if len(pieces) == 1 and lines == pieces[0].text.count("\n") + 1:
            found = ["\n".join(found)]  # its lines, with blank ones between them
        elif len(pieces) == 1 and found and length == "longer":
            found = ["\n\n".join(found)]
    if len(found) != len(pieces):
        return None
    return [_with_marks(piece, each) for piece, each in zip(pieces, found, strict=True)]


def fault(piece: Piece, written: str, length: Length = "same") -> str:
    """Why `written` cannot stand for the piece, or nothing."""
    source = piece.text
    if piece.form == Form.ROW:
        if [*map(bool, cells_of(written))] != [*map(bool, cells_of(source))]:
            return SHAPE
    elif length == "same" and 1 < len(_ITEM.findall(source)) != len(_ITEM.findall(written)):
        return SHAPE
    had, has = weight(source), weight(written)
    if has > 4 * _SLACK and _density(written) < _LOOP_DENSITY * _density(source):
        return LOOPED
    if has > _LONGEST[length] * had + _SLACK:
        return LONG
    has_fewer = _sentences(written) < _sentences(source)
    least = _SHORTEST_WITH_FEWER_SENTENCES if has_fewer else _SHORTEST
    is_short = length != "shorter" and has < least * had - _SLACK / 3
    return SHORT if is_short or not written.strip("# ") else ""


def _is_like(row: str, piece: Piece) -> bool:
    """Whether it has the header's digits and not the row's, or is the header itself."""
    digits = [re.findall(r"\d", text) for text in (row, piece.header, piece.text)]
    return cells_of(row) == cells_of(piece.header) or digits[0] == digits[1] != digits[2]


def _with_marks(piece: Piece, written: str) -> str:
    """A heading keeps its level, and nothing else becomes one."""
    had, has = HEADING.match(piece.text), HEADING.match(written)
    return (had[0] if had else "") + written[has.end() if has else 0 :]


def _sentences(text: str) -> int:
    return len(sentences(" ".join(text.split())))


def _density(text: str) -> float:
    """What is left of each unit of weight once repetitions are taken out."""
    return min(len(zlib.compress(text.encode())) / weight(text), 0.8)
