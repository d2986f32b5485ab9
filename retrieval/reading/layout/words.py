"""Pieces of words to runs of text, with what is raised, lowered or struck out marked as such."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise

from retrieval.reading.layout.bidi import RIGHT_TO_LEFT, in_reading_order, is_right_to_left
from retrieval.reading.layout.gaps import Word, partings
from retrieval.reading.layout.geometry import Piece, TextRun
from retrieval.reading.layout.rules import Rules, between
from retrieval.reading.marks import Run, Script, joined

_NARROWEST_SPACE = 0.13  # of the type's size
_LONGEST_SCRIPT = 30  # characters


def runs_of(pieces: Sequence[Piece], rules: Rules) -> list[TextRun]:
    """They come in the file's order, so neighbouring columns stay apart however close they are."""
    text = "".join(piece.text for piece in pieces)
    is_mixed, leftwards = bool(RIGHT_TO_LEFT.search(text)), is_right_to_left(text)
    lines = [_words(line, rules) for line in _lines(pieces, is_mixed)]
    parted = partings(lines)
    stretches = (stretch for line in lines for stretch in _stretches(line, parted, rules))
    return [_run(stretch, order, is_mixed, leftwards) for order, stretch in enumerate(stretches)]


def text_of(pieces: Sequence[Piece]) -> str:
    _set_spaces(pieces)
    return _text(pieces)


def _lines(pieces: Sequence[Piece], is_mixed: bool) -> Iterator[list[Piece]]:
    lines: list[list[Piece]] = []
    main = None
    for piece in pieces:
        if main and abs(piece.baseline - main.baseline) < 0.62 * max(piece.size, main.size):
            lines[-1].append(piece)
            main = piece if piece.size > 0.95 * main.size or _is_initial(main, piece) else main
        else:
            lines.append([main := piece])
    for line in lines:
        if is_mixed and any(RIGHT_TO_LEFT.search(piece.text) for piece in line):
            line.sort(key=lambda piece: piece.left)
            for piece in line:
                piece.is_spaced = False
        elif any(piece.right < before.left for before, piece in pairwise(line)):
            _sort_if_apart(line)
        yield line


def _sort_if_apart(line: list[Piece]) -> None:
    """Some programs draw a line a font at a time. Texts that lie over each other stay unmixed."""
    placed = sorted(line, key=lambda piece: piece.left)
    if all(b.left > a.right - 0.2 * a.size for a, b in pairwise(placed)):
        line[:] = placed
        for before, piece in pairwise(line):
            piece.is_spaced &= piece.left - before.right > 0.05 * piece.size


def _is_initial(letter: Piece, piece: Piece) -> bool:
    """A drop cap, beside which lines stand higher than it does."""
    return letter.size > 1.9 * piece.size and letter.text.isupper() and piece.text[0].isalpha()


def _set_spaces(line: Sequence[Piece]) -> None:
    left, edge = line[0].left, line[0].right
    for before, piece in pairwise(line):
        gap, size = piece.left - edge, max(piece.size, before.size)
        is_elsewhere = piece.right < left or (piece.left < left - size)
        # PDFium takes the kerning before a smaller letter for a space.
        is_shifted = abs(piece.baseline - before.baseline) > 0.05 * size
        if is_shifted or not piece.is_spaced:
            is_parted = before.span[1] + 1 != piece.span[0] or is_shifted
            piece.is_spaced = gap > size * (_NARROWEST_SPACE if is_parted else 0.3)
        elif abs(gap) < 0.02 * size and _may_be_one_word(before.text, piece.text):
            piece.is_spaced = False
        # Such as a cell's text that starts on top of what is cut off from its neighbour's.
        is_elsewhere |= not is_shifted and before.left < piece.left < before.right - 0.45 * size
        if piece.is_spaced or is_elsewhere:
            piece.is_spaced, left, edge = True, piece.left, piece.right
        edge = max(edge, piece.right)


def _may_be_one_word(before: str, after: str) -> bool:
    """Some programs put a space within a word, and go back. An f may reach over a real one."""
    return before[-1].isalpha() and before[-1] != "f" and after[0].islower()


def _words(line: list[Piece], rules: Rules) -> list[Word]:
    _set_spaces(line)
    words = [[line[0]]]
    for before, piece in pairwise(line):
        if piece.is_spaced or _is_ruled_off(before, piece, rules):
            words.append([piece])
        else:
            words[-1].append(piece)
    return words


def _is_ruled_off(before: Piece, piece: Piece, rules: Rules) -> bool:
    if not rules.upright:
        return False
    top, slack = piece.baseline - 0.7 * piece.size, 0.1 * piece.size
    left = max(min(before.right - slack, piece.left - 0.4 * piece.size), before.left + slack)
    return any(
        rule.start < top and rule.end > piece.baseline and rule.end - rule.start > 1.15 * piece.size
        for rule in between(rules.upright, left, piece.left + slack)
    )


def _stretches(words: list[Word], parted: set[Piece], rules: Rules) -> Iterator[list[Piece]]:
    stretch = words[0]
    for word in words[1:]:
        if word[0] in parted or _is_ruled_off(stretch[-1], word[0], rules):
            yield stretch
            stretch = []
        stretch += word
    yield stretch


def _run(pieces: list[Piece], order: int, is_mixed: bool, leftwards: bool) -> TextRun:
    main = max(pieces, key=lambda piece: (len(piece.text), piece.size))
    if any(piece.size != main.size for piece in pieces):
        sizes: Counter[float] = Counter()
        for piece, script in zip(pieces, _scripts(pieces), strict=True):
            sizes[piece.size] += 0 if script else len(piece.text)
        main = max(pieces, key=lambda piece: (sizes[piece.size], len(piece.text)))
    left, right = min(p.left for p in pieces), max(p.right for p in pieces)
    is_bold = all(piece.is_bold for piece in pieces)
    if is_mixed and any(RIGHT_TO_LEFT.search(piece.text) for piece in pieces):
        pieces = in_reading_order(pieces, leftwards)
    box = main.box
    return TextRun(_text(pieces), left, box.top, right, box.bottom, main.size, is_bold, order)


def _text(pieces: Sequence[Piece]) -> str:
    scripts = _scripts(pieces)
    if not any(scripts) and not any(piece.is_struck or piece.note for piece in pieces):
        return "".join([f" {p.text}" if p.is_spaced else p.text for p in pieces]).lstrip()
    runs: list[Run] = []
    notes = ""
    for piece, script in zip(pieces, scripts, strict=True):
        if piece.is_spaced and runs:
            last = runs[-1]
            shared = script if script is last.script else None
            runs += [Run(notes), Run(" ", shared, piece.is_struck and last.is_struck)]
            notes = ""
        runs.append(Run(piece.text, script, piece.is_struck))
        notes += piece.note
    return joined(runs) + notes


def _scripts(pieces: Sequence[Piece]) -> list[Script | None]:
    scripts: list[Script | None] = [None] * len(pieces)
    base = next(filter(_is_plain, pieces), pieces[0])
    if all(piece.baseline == base.baseline for piece in pieces):
        return scripts
    # A note's mark or an isotope's mass comes before the text that it is raised above.
    larger = next(
        (piece for piece in pieces[:5] if piece.size > 1.1 * base.size and _is_plain(piece)), None
    )
    if larger and _script(base, larger, is_spaced=False):
        base = larger
    length = 0
    for at, piece in enumerate(pieces):
        is_spaced = piece.is_spaced and not (at and scripts[at - 1])
        length += len(piece.text)
        if length > _LONGEST_SCRIPT or not (script := _script(piece, base, is_spaced)):
            while length > _LONGEST_SCRIPT and at and scripts[at := at - 1]:
                scripts[at] = None
            base, length = piece if _is_plain(piece) else base, 0
        else:
            scripts[at] = script
    return scripts


def _is_plain(piece: Piece) -> bool:
    """Signs and brackets are stretched and shifted to fit, so they tell nothing of the baseline."""
    return not piece.is_large_sign and any(map(str.isalnum, piece.text))


def _script(piece: Piece, base: Piece, is_spaced: bool) -> Script | None:
    rise, scale = (base.baseline - piece.baseline) / base.size, piece.size / base.size
    if abs(rise) < 0.05 or scale > 1.05 or piece.is_large_sign or _is_initial(base, piece):
        return None
    if piece.text == "√":
        return None
    if scale < 0.9 and (rise > 0.15 or (rise < 0 and not is_spaced)) and scale > 0.3:
        return Script.RAISED if rise > 0 else Script.LOWERED
    if not is_spaced and abs(rise) > 0.15 and _is_plain(piece):
        return Script.RAISED if rise > 0 else Script.LOWERED
    return None
