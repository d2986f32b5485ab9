"""What is printed over text: a line that strikes it out, or the same text again for boldness."""

from collections import defaultdict
from collections.abc import Sequence

from retrieval.reading.layout.geometry import Box, BoxIndex, Piece
from retrieval.reading.layout.rules import Rule, Rules, between


def without_overprints(pieces: Sequence[Piece]) -> list[Piece]:
    kept = []
    seen: dict[tuple[str, float, float], list[Piece]] = {}
    for piece in pieces:
        letter, x, y = piece.text[0], piece.left / 4, piece.baseline / 4
        near = (
            *seen.get((letter, (x - 0.5) // 1, (y - 0.5) // 1), ()),
            *seen.get((letter, (x + 0.5) // 1, (y - 0.5) // 1), ()),
            *seen.get((letter, (x - 0.5) // 1, (y + 0.5) // 1), ()),
            *seen.get((letter, (x + 0.5) // 1, (y + 0.5) // 1), ()),
        )
        if not near or not any(_is_copy(piece, other) for other in near):
            seen.setdefault((letter, x // 1, y // 1), []).append(piece)
            kept.append(piece)
    return kept


def _is_copy(piece: Piece, other: Piece) -> bool:
    # The letters of a ligature share one place, and follow each other.
    is_ligature = (piece.left, piece.right) == (other.left, other.right) and (
        piece.span[0] == other.span[1] + 1
    )
    reach = min(0.12 * piece.size, (piece.right - piece.left) / 2)
    return (
        not is_ligature
        and abs(piece.left - other.left) < reach
        and abs(piece.baseline - other.baseline) < 0.12 * piece.size
    )


def strokes_through(
    pieces: Sequence[Piece], rules: Rules, marked: Sequence[Box]
) -> dict[Piece, list[Rule]]:
    """`marked` are the places that a reviewer struck out."""
    strokes: dict[Piece, list[Rule]] = defaultdict(list)
    covered: dict[Rule, float] = defaultdict(float)
    for piece in pieces if rules.level else ():
        low, high = piece.baseline - 0.48 * piece.size, piece.baseline - 0.15 * piece.size
        for rule in between(rules.level, low, high):
            if (shared := min(rule.end, piece.right) - max(rule.start, piece.left)) > 0:
                strokes[piece].append(rule)
                covered[rule] += shared + 0.3 * piece.size
    # A line that runs on far beyond the text belongs to a chart or a form.
    found = {
        piece: through
        for piece, rules_met in strokes.items()
        if (through := [rule for rule in rules_met if covered[rule] > 0.75 * (rule.end - rule.start)])
    }
    if marked:
        index = BoxIndex((piece.box, piece) for piece in pieces)
        for box in marked:
            for piece in index.meeting(box):
                if box.top <= piece.box.centre[1] <= box.bottom:
                    found.setdefault(piece, []).append(Rule(box.top, box.left, box.right))
    return found


def strike(characters: list[Piece], strokes: Sequence[Rule]) -> list[Piece]:
    for piece in characters:
        middle = (piece.left + piece.right) / 2
        piece.is_struck = any(rule.start <= middle <= rule.end for rule in strokes)
    return characters
