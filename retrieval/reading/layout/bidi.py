"""From the order in which a line's characters stand to the order in which they are read."""

import re
import unicodedata
from bisect import bisect
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise

from retrieval.reading.layout.geometry import Piece

RIGHT_TO_LEFT = re.compile("[\u0590-\u065f\u066e-\u06ef\u06fa-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_CLASSES = {"R": "R", "AL": "R", "L": "L", "EN": "9", "AN": "9", "ET": "%", "ES": "+", "CS": ","}
_NUMBER = r"%*9+(?:[+,]9+)*%*"
# Latin words with whatever lies between them and the numbers that follow them, or a number.
_LEFT_TO_RIGHT = re.compile(rf"(?:{_NUMBER})?L(?:[^R]*L)?(?:[ +,]?{_NUMBER})*|{_NUMBER}")
_RIGHT_TO_LEFT = re.compile(r"R(?:[^L]*R)?")
_NUMBERS = re.compile(_NUMBER)
_TURNED = re.compile(
    r"(?<![\w.,/-])(?:(?P<percent>[%٪])[\d.,]{1,20}|(?P<left>\d{1,9})-(?P<right>\d{1,9}))"
    r"(?=\W{0,3}[\u0620-\u064a\u066e-\u06d3\ufb50-\ufdff\ufe70-\ufefc])"
)
_PAIRS = {bracket: pair for pair in ("()", "[]", "{}") for bracket in pair}
_SPACE = 0.13  # of the type's size


def is_right_to_left(text: str) -> bool:
    return not text.isascii() and 2 * len(RIGHT_TO_LEFT.findall(text)) > sum(map(str.isalpha, text))


def in_reading_order(characters: Sequence[Piece], on_such_a_page: bool) -> list[Piece]:
    """Only their places are trusted: files, and PDFium after them, reorder in many ways."""
    cells = _from_the_left(characters)
    classes = "".join(_CLASSES.get(unicodedata.bidirectional(c.text[0]), " ") for c in cells)
    strong = re.sub("[^RL]", "", classes)
    by_its_ends = strong[:1] == strong[-1:] == "R"
    if by_its_ends or 2 * strong.count("R") > len(strong) or (on_such_a_page and "R" in strong):
        cells = _reversed_but(cells, _with_arabic_numbers(cells, classes), _LEFT_TO_RIGHT)
    else:
        for found in _RIGHT_TO_LEFT.finditer(classes):
            at = slice(*found.span())
            cells[at] = _reversed_but(cells[at], found[0], _NUMBERS)
    _face_brackets(cells)
    for before, cell in zip([None, *cells], cells, strict=False):
        cell.is_spaced = bool(before and before.text == " ")
    return [cell for cell in cells if cell.text != " "]


def _with_arabic_numbers(cells: list[Piece], classes: str) -> str:
    """After an Arabic word, Unicode sets 10-20 as 20-10 and 17% as %17. Not all programs do."""
    text, parted = "".join(cell.text[0] for cell in cells), list(classes)
    for found in _TURNED.finditer(text):
        if found["percent"]:
            parted[found.start()] = " "
        elif int(found["left"]) > int(found["right"]):
            parted[found.end("left")] = " "
    return "".join(parted)


def _from_the_left(characters: Sequence[Piece]) -> list[Piece]:
    """Each letter with its vowel signs, each ligature as one, and the spaces between them."""
    glyphs = [_glyph(list(same)) for _, same in groupby(characters, lambda c: (c.left, c.right))]
    letters: list[Piece] = []
    signs = []
    for glyph in glyphs:
        if not _is_sign(glyph.text):
            letters.append(glyph)
        elif letters and _is_beside(glyph, letters[-1]):
            # PDFium shares out the width of what the file spells as one.
            last = letters[-1]
            last.text, last.span = last.text + glyph.text, (last.span[0], glyph.span[1])
            last.left, last.right = min(last.left, glyph.left), max(last.right, glyph.right)
        else:
            signs.append(glyph)
    if not letters:
        return signs
    letters.sort(key=_middle)
    for sign in signs:
        at = bisect(letters, _middle(sign), key=_middle)
        near = letters[max(at - 1, 0) : at + 1]
        min(near, key=lambda each: abs(_middle(each) - _middle(sign))).text += sign.text
    cells, edge = letters[:1], letters[0].right
    for before, letter in pairwise(letters):
        are_neighbours = 1 in (letter.span[0] - before.span[1], before.span[0] - letter.span[1])
        if letter.left - edge > _SPACE * letter.size * (1.7 if are_neighbours else 1):
            cells.append(replace(letter, text=" "))
        cells.append(letter)
        edge = max(edge, letter.right)
    return cells


def _is_beside(sign: Piece, letter: Piece) -> bool:
    return (
        sign.left < sign.right
        and min(abs(sign.right - letter.left), abs(sign.left - letter.right)) < 0.05
    )


def _middle(piece: Piece) -> float:
    return (piece.left + piece.right) / 2


def _glyph(same: list[Piece]) -> Piece:
    text = "".join(piece.text for piece in same)
    # PDFium turns most ligatures round. Alef is never joined to a lam that follows it.
    if len(same) > 1 and RIGHT_TO_LEFT.search(text) and not re.fullmatch("ل[اأإآ]|ا?لله", text):
        text = text if _is_sign(text[-1]) and not _is_sign(text[0]) else text[::-1]
    return replace(same[0], text=text, note="".join(piece.note for piece in same))


def _is_sign(text: str) -> bool:
    return all(map(unicodedata.combining, text))


def _reversed_but(cells: list[Piece], classes: str, kept: re.Pattern[str]) -> list[Piece]:
    for found in kept.finditer(classes):
        at = slice(*found.span())
        cells[at] = cells[at][::-1]
    return cells[::-1]


def _face_brackets(cells: list[Piece]) -> None:
    """They are drawn mirrored, and may be stored either way. One opens if a word follows it."""
    texts = [" ", *(cell.text for cell in cells), " "]
    is_open = False
    for before, cell, after in zip(texts, cells, texts[2:], strict=False):
        if pair := _PAIRS.get(cell.text):
            follows, leads = before != " ", after[0].isalnum()
            is_open = leads if follows != leads else not is_open
            cell.text = pair[not is_open]
