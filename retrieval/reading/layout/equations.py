"""Fractions, roots and overlines, which are told from other text by the line drawn in them."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, takewhile

from retrieval.reading.layout.geometry import Box, BoxIndex, Piece
from retrieval.reading.layout.rules import Rule, Rules, between
from retrieval.reading.layout.words import text_of
from retrieval.reading.marks import equation

_LONGEST_BAR = 300
_LONGEST_OVERLINED = 6  # characters
_LARGEST_MATRIX = 60  # pieces
_DECIMALS = re.compile(r"\d[.,]\d*$")
_LARGE_SIGNS = re.compile("[∑∏∫∬∮√⋃⋂⎛-⎳]")


def with_equations(pieces: list[Piece], rules: Rules) -> tuple[list[Piece], int]:
    """Also counts the equations whose shape is lost: sums with limits, matrices and the like."""
    bars = [rule for rule in rules.level if 2 < rule.end - rule.start < _LONGEST_BAR]
    if bars:
        page = _Page(pieces)
        # The inner ones first.
        for bar in sorted(bars, key=lambda bar: bar.end - bar.start):
            if not _is_joined(bar, rules) or page.root_at(bar):
                page.read(bar)
        pieces = [piece for piece in pieces if piece.text]
    return pieces, _shapeless(pieces)


def _is_joined(bar: Rule, rules: Rules) -> bool:
    """To an upright line, as those of a table are."""
    near = between(rules.upright, bar.start - 1, bar.end + 1)
    return any(rule.start - 1 < bar.place < rule.end + 1 for rule in near)


class _Page:
    """An equation takes the place of its first piece, and leaves the others without text."""

    def __init__(self, pieces: list[Piece]) -> None:
        self._index = BoxIndex((piece.box, piece) for piece in pieces)
        self._order = {piece: at for at, piece in enumerate(pieces)}

    def root_at(self, bar: Rule) -> Piece | None:
        near = self._near(Box(bar.start - 3, bar.place - 2, bar.start + 1, bar.place + 12))
        return next((p for p in near if p.text[-1] == "√" and p.left < bar.start), None)

    def read(self, bar: Rule) -> None:
        below = self._side(bar, 1)
        if not below:
            return
        if root := self.root_at(bar):
            main = max(below, key=lambda piece: piece.size)
            text = root.text[:-1] + equation(rf"\sqrt{{{_latex(below)}}}")
            self._replace([root, *below], text, bar.end, main.baseline, main.size)
        elif (above := self._side(bar, -1)) and (host := self._host(bar, above, below)):
            text = equation(rf"\frac{{{_latex(above)}}}{{{_latex(below)}}}")
            self._replace([*above, *below], text, bar.end, host.baseline, host.size)
        elif self._is_overline(bar, below):
            text = equation(rf"\overline{{{_latex(below)}}}")
            self._replace(below, text, bar.end, below[0].baseline, below[0].size)

    def _is_overline(self, bar: Rule, below: list[Piece]) -> bool:
        """As of a mean or a repeating decimal. A sum's line is over a number that stands alone."""
        first, size = below[0], below[0].size
        if (
            max(abs(first.left - bar.start), abs(below[-1].right - bar.end)) > 0.2 * size
            or first.baseline - bar.place > 1.1 * size
        ):
            return False
        over = self._near(Box(bar.start + 0.5, bar.place - size, bar.end - 0.5, bar.place))
        if any(-0.1 < (bar.place - piece.baseline) / piece.size < 0.3 for piece in over):
            return False  # their underline
        if first.text[0].isalpha():
            return sum(len(piece.text) for piece in below) <= _LONGEST_OVERLINED
        reach = Box(first.left - 4 * size, first.baseline, first.left - 0.1 * size, first.baseline)
        before = self._near(reach)
        touches = bool(before) and first.left - before[-1].right < 0.1 * size
        return touches and bool(_DECIMALS.search("".join(piece.text for piece in before)))

    def _near(self, box: Box) -> list[Piece]:
        return [piece for piece in self._index.meeting(box) if piece.text]

    def _side(self, bar: Rule, direction: int) -> list[Piece]:
        """The line of text next to the bar, if it lies within the bar's length."""
        near = self._near(Box(bar.start + 0.5, bar.place - 14, bar.end - 0.5, bar.place + 14))
        distances = {p: direction * (p.baseline - 0.3 * p.size - bar.place) / p.size for p in near}
        close = [piece for piece, distance in distances.items() if 0.2 < distance < 1.25]
        if not close:
            return []
        main = min(close, key=lambda piece: (-round(piece.size), distances[piece]))
        line = [
            piece
            for piece in near
            if distances[piece] > 0.2 and abs(piece.baseline - main.baseline) < 0.6 * main.size
        ]
        slack = 0.25 * main.size
        fits = all(bar.start - slack < p.left and p.right < bar.end + slack for p in line)
        return line if fits else []

    def _host(self, bar: Rule, above: list[Piece], below: list[Piece]) -> Piece | None:
        """The text on whose line the fraction stands. An underline or a sum's line has none."""
        size = max(piece.size for piece in above + below)
        margins = [
            (min(p.left for p in side) - bar.start, bar.end - max(p.right for p in side))
            for side in (above, below)
        ]
        if min(map(sum, margins)) > size or any(abs(a - b) > 0.5 * size for a, b in margins):
            return None
        own = {*above, *below}
        around = Box(bar.start - 2 * size, bar.place, bar.end + 2 * size, bar.place)
        for piece in self._near(around):
            if piece not in own and 0.12 < (piece.baseline - bar.place) / piece.size < 0.45:
                return piece
        orders = [self._order[piece] for piece in own]
        is_alone = own.issuperset(self._near(around.grown(2 * size)))
        is_short = sum(len(piece.text) for piece in own) < 7
        if is_alone and is_short and max(orders) - min(orders) < len(own):
            return replace(above[0], baseline=bar.place + 0.25 * size)
        return None

    def _replace(
        self, pieces: list[Piece], text: str, right: float, baseline: float, size: float
    ) -> None:
        first = min(pieces, key=self._order.__getitem__)
        first.left, first.note = min(p.left for p in pieces), "".join(p.note for p in pieces)
        for piece in pieces:
            piece.text = ""
        first.text, first.right, first.baseline, first.size = text, right, baseline, size
        first.is_large_sign = False


def _latex(pieces: list[Piece]) -> str:
    return text_of([replace(piece) for piece in pieces]).replace(r"\(", "").replace(r"\)", "")


def _opens_rows(bracket: Piece, following: Sequence[Piece]) -> bool:
    """Whether it is the middle of a stack of lines, as in a matrix or a choice of cases."""
    within = list(takewhile(lambda piece: piece.text[0] not in ")]}", following))
    beside = [p for p in within if -0.2 < (p.left - bracket.right) / bracket.size < 1.5]
    if not beside or (top := beside[0]) is not within[0]:
        return False
    return 0.3 < (bracket.baseline - top.baseline) / top.size < 4 and any(
        piece.size == top.size and piece.baseline > max(bracket.baseline, top.baseline + top.size)
        for piece in beside
    )


def _shapeless(pieces: Sequence[Piece]) -> int:
    """Counts the lines that have a large sign, a matrix, or a script with a script of its own."""
    found = [
        p
        for p in pieces
        if p.is_large_sign or (not p.text.isascii() and _LARGE_SIGNS.search(p.text))
    ]
    found += (
        piece
        for at, piece in enumerate(pieces)
        if piece.text[-1] in "([{" and _opens_rows(piece, pieces[at + 1 : at + _LARGEST_MATRIX])
    )
    for (base, script), (_, inner) in pairwise(pairwise(pieces)):
        if inner.size < 0.9 * script.size < 0.8 * base.size and not inner.is_spaced:
            shift = abs(inner.baseline - script.baseline) / script.size
            if 0.1 < shift < 0.6 and abs(inner.left - script.right) < 0.2 * script.size:
                found.append(inner)
                # Or 2 to the 3 to the 4 would read as 2 to the 34.
                inner.text = ("^" if inner.baseline < script.baseline else "_") + inner.text
    heights = sorted((piece.baseline, piece.size) for piece in found)
    return bool(found) + sum(b - a > 2 * size for (a, _), (b, size) in pairwise(heights))
