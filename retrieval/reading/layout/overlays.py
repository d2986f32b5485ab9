"""What is printed over text: a line to strike it out, an accent, or itself again for boldness."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import attrgetter

from retrieval.reading.layout.geometry import Box, BoxIndex, Piece
from retrieval.reading.layout.rules import Rule, Rules, between

_ACCENTS = dict(
    zip(
        "´`¨ˆ˜ˇ˘˚¸˙¯˝",
        "\u0301\u0300\u0308\u0302\u0303\u030c\u0306\u030a\u0327\u0307\u0304\u030b",
        strict=True,
    )
)


def with_accents(pieces: list[Piece], split: Callable[[Piece], list[Piece]]) -> list[Piece]:
    """TeX prints an accent and its letter apart. `split` gives a piece's characters."""
    places = [at for at, piece in enumerate(pieces) if not _ACCENTS.keys().isdisjoint(piece.text)]
    characters: dict[int, list[Piece]] = {}
    for at in places:
        around = range(max(at - 4, 0), min(at + 3, len(pieces)))
        characters.update({near: split(pieces[near]) for near in around if near not in characters})
        letters = [one for near in around for one in characters[near] if one.text.isalpha()]
        for accent in (one for one in characters[at] if one.text in _ACCENTS):
            x, y = accent.box.centre
            under = (c for c in letters if c.text not in _ACCENTS and c.box.holds(x, y))
            if letter := next(under, None):
                letter.text = letter.text.replace("\u0131", "i") + _ACCENTS[accent.text]
                letter.is_spaced |= accent.is_spaced and letter.span[0] == accent.span[0] + 1
                accent.text = ""
    return [one for at, p in enumerate(pieces) for one in characters.get(at, (p,)) if one.text]


def without_overprints(pieces: Sequence[Piece]) -> list[Piece]:
    copies = set()
    seen: dict[tuple[str, float], Piece] = {}
    for piece in sorted(pieces, key=attrgetter("left")):
        letter, y = piece.text[0], piece.baseline / 4
        for key in ((letter, (y - 0.5) // 1), (letter, (y + 0.5) // 1)):
            if key in seen and _is_copy(piece, seen[key]):
                # The one that was drawn first stays, so that a word stays in one place in the file.
                seen[key], copy = sorted((piece, seen[key]), key=attrgetter("span"))
                copies.add(copy)
                break
        else:
            seen[letter, y // 1] = piece
    return [piece for piece in pieces if piece not in copies]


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
        if (
            through := [
                rule for rule in rules_met if covered[rule] > 0.75 * (rule.end - rule.start)
            ]
        )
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
