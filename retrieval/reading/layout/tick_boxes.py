"""Tick boxes and radio buttons that are drawn, not typed."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from retrieval.reading.layout.geometry import Box, BoxIndex, Piece
from retrieval.reading.marks import tick_box

_SMALLEST = 6  # less is a bullet
_MOST_MARKS = 2000  # more are the points of a plot
_TICKS = set("xX×✓✔✕✖✗✘●•■")
_BOXES = set("☐□❑❒❏◻○◯")


@dataclass(frozen=True, slots=True)
class Mark:
    """A small shape."""

    box: Box
    is_box: bool
    is_solid: bool

    @classmethod
    def of(cls, figures: list[list[tuple[float, float]]], is_solid: bool) -> "Mark":
        """A square, a rounded square and a circle are closed, with all their points at the edge."""
        box = Box.around(point for points in figures for point in points)
        inner, first = box.grown(-0.2 * box.width), figures[0]
        is_hollow = not any(inner.holds(*point) for points in figures for point in points)
        return cls(box, len(first) > 4 and first[0] == first[-1] and is_hollow, is_solid)


def with_tick_boxes(pieces: list[Piece], marks: Sequence[Mark]) -> list[Piece]:
    typed = [piece for piece in pieces if piece.text in _BOXES]
    drawn = [mark for mark in marks if _may_be_tick_box(mark)] if len(marks) < _MOST_MARKS else []
    if not (typed or drawn):
        return pieces
    words = BoxIndex((piece.box, piece) for piece in pieces)
    shapes = BoxIndex((mark.box, mark) for mark in marks)
    ticks: set[Piece] = set()
    for piece in typed:
        over = {other for other in _inside(piece.box, words) if other.text in _TICKS}
        ticks |= over
        piece.text = tick_box(True) if over else piece.text
    boxes: dict[tuple[int, int], tuple[Box, str]] = {}
    keys: list[Box] = []
    for mark in drawn:
        box, (x, y) = mark.box, mark.box.centre
        within = _inside(box, words)
        beside = words.meeting(Box(box.left - 1.5 * box.width, y, box.right + 2 * box.width, y))
        others = [other for other in shapes.meeting(box.grown(1)) if other is not mark]
        is_part = any(not box.grown(2).holds(*other.box.centre) for other in others) or any(
            other.is_box and other.box.width > 1.15 * box.width for other in others
        )
        if is_part or not beside or any(piece.text not in _TICKS for piece in within):
            continue
        is_ticked = bool(within) or any(_is_tick(other, box) for other in others)
        is_key = any(
            each.is_solid and each.box.width > 0.85 * box.width for each in [mark, *others]
        )
        if not is_key or (is_ticked and not within):
            ticks.update(within)
            boxes[round(x / 4), round(y / 4)] = (box, tick_box(is_ticked))
        elif not within:
            keys.append(box)
    # A solid square is a bullet or the key to a chart, unless an empty one like it is near.
    empty = BoxIndex((box, box) for box, text in boxes.values() if text == tick_box(False))
    for box in keys:
        if any(abs(other.width - box.width) < 1.5 for other in empty.meeting(box.grown(80))):
            boxes[round(box.centre[0] / 4), round(box.centre[1] / 4)] = (box, tick_box(True))
    return placed([piece for piece in pieces if piece not in ticks], list(boxes.values()))


def placed(pieces: list[Piece], boxes: Sequence[tuple[Box, str]]) -> list[Piece]:
    """Each box goes next to the nearest word of its line, in place of any that is printed there."""
    if not boxes:
        return pieces
    words = BoxIndex((piece.box, piece) for piece in pieces)
    before, after, alone = defaultdict(list), defaultdict(list), []
    replaced: set[Piece] = set()
    for box, text in sorted(boxes):
        x, y = box.centre
        replaced.update(p for p in _inside(box, words) if p.text in _BOXES or p.text in "☒☑")
        line = words.meeting(Box(box.left - 30, y - 2, box.right + 30, y + 2))
        line = [piece for piece in line if piece not in replaced]
        if label := min([p for p in line if p.left > x], key=lambda p: p.left, default=None):
            before[label].append(Piece(text, box.left, box.right, label.baseline, label.size))
            label.is_spaced = True
        elif label := max(line, key=lambda piece: piece.right, default=None):
            after[label].append(Piece(text, box.left, box.right, label.baseline, label.size))
        else:
            alone.append(Piece(text, box.left, box.right, y + 3, 10))
    ordered = (one for p in pieces for one in (*before.get(p, ()), p, *after.get(p, ())))
    return [piece for piece in ordered if piece not in replaced] + alone


def _may_be_tick_box(mark: Mark) -> bool:
    box = mark.box
    return mark.is_box and box.width >= _SMALLEST and abs(box.width - box.height) < 0.15 * box.width


def _is_tick(mark: Mark, box: Box) -> bool:
    if mark.is_box:
        return mark.is_solid and mark.box.width < 0.85 * box.width
    return min(mark.box.width, mark.box.height) > 0.2 * box.width


def _inside(box: Box, words: BoxIndex[Piece]) -> list[Piece]:
    return [piece for piece in words.meeting(box) if box.holds(*piece.box.centre)]
