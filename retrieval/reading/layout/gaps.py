"""Which gaps between words are not spaces, but part cells or columns."""

from collections.abc import Iterator
from itertools import pairwise

from retrieval.reading.layout.geometry import MARKER, Box, BoxIndex, Piece

Word = list[Piece]

# All in the type's size.
_NARROWEST_GUTTER = 0.42
_WIDEST_SPACE = 0.9
_STRETCHED_SPACE = 3
_NEARBY = 6


def partings(lines: list[list[Word]]) -> set[Piece]:
    """The first pieces of the words before which a run ends."""
    found: set[Piece] = set()
    wide = [gap for words in lines for gap in _wide_gaps(words, found)]
    odd = BoxIndex((box, box) for _, box, is_space in wide if not is_space)
    for piece, box, is_space in wide:
        if piece in found:
            continue
        # A narrow one counts if the lines around it have it too.
        reach = _NEARBY * piece.size
        near = odd.meeting(Box(box.left, box.top - reach, box.right, box.top + reach))
        others = [other for other in near if abs(other.top - box.top) > piece.size / 2]
        flush = sum(abs(other.right - box.right) < 0.3 for other in others)
        shared = sum(box.within(other).width > 0.3 * piece.size for other in others)
        if flush >= 3 or (shared >= 2 and not is_space):
            found.add(piece)
    # A header's cell may stand above a column that is empty or spanned.
    widths = {piece: box.width for piece, box, is_space in wide if not is_space}
    for words in lines:
        parted = [widths[word[0]] for word in words if word[0] in found and word[0] in widths]
        if len(parted) > 1:
            found.update(word[0] for word in words if widths.get(word[0], 0) > abs(min(parted)))
    return found


def _wide_gaps(words: list[Word], certain: set[Piece]) -> Iterator[tuple[Piece, Box, bool]]:
    """With whether each looks like a space: like others of its line, or one after a sentence."""
    gaps = [
        max(after[0].left - before[-1].right, before[0].left - after[-1].right)
        / max(before[-1].size, after[0].size)
        for before, after in pairwise(words)
    ]
    if max(gaps, default=0) < _NARROWEST_GUTTER:
        return
    texts = ["".join(piece.text for piece in word) for word in words]
    is_even = len(gaps) > 1 and max(gaps) - min(gaps) < 0.15
    is_justified = is_even and 2 * sum(text[0].islower() for text in texts) > len(texts)
    for at, gap in enumerate(gaps):
        before, piece, text = words[at], words[at + 1][0], texts[at]
        leads = (not at or before[0] in certain) and text != "-" and MARKER.fullmatch(text)
        # Ticks and dashes also fill the cells of a table.
        is_marker = leads and not MARKER.fullmatch(texts[at + 1])
        if gap > (_STRETCHED_SPACE if is_marker or is_justified else _WIDEST_SPACE):
            certain.add(piece)
        elif gap < _NARROWEST_GUTTER or is_marker:
            continue
        alike = sum(abs(other - gap) < 0.04 for other in gaps[max(at - 3, 0) : at + 4])
        are_figures = text[-1].isdecimal() and texts[at + 1][-1].isdecimal()
        is_typewritten = all(
            abs(gap - (word[-1].right - word[0].left) / len(spelled) / piece.size) < 0.01
            for word, spelled in ((before, text), (words[at + 1], texts[at + 1]))
        )
        is_space = piece not in certain and (
            is_typewritten or text[-1] in ".,:;!?" or (alike > 1 and not are_figures)
        )
        if not is_typewritten or piece in certain:
            yield piece, Box(before[-1].right, piece.baseline, piece.left, piece.baseline), is_space
