"""Choosing the person's statements that stay in the prompt word for word."""

from collections import Counter
from collections.abc import Iterable
from statistics import median_low

from chatapp.history.budget import fill
from chatapp.history.passages import MessageChunk
from retrieval.terms import terms

_WORTH_KEEPING = 1.75
_CANDIDATES = 1000
_PER_LOOK_ALIKE = 0.85
_CHARACTERS_PER_POINT = 200


def keep(passages: Iterable[MessageChunk], tokens: int) -> list[str]:
    """The most important that fit, in the order said, so that a correction follows its error."""
    candidates = {p.text: p for p in passages if p.importance >= _WORTH_KEEPING}.values()
    strongest = sorted(candidates, key=lambda p: (-p.importance, -p.depth))[:_CANDIDATES]
    uses: Counter[str] = Counter()
    worth = {}
    for passage in strongest:
        # Each further statement in mostly the same words is worth less, or a series would win.
        words = set(terms(passage.text))
        look_alikes = median_low([uses[word] for word in words] or [0])
        uses.update(words)
        length = len(passage.text) / _CHARACTERS_PER_POINT
        worth[passage] = passage.importance * _PER_LOOK_ALIKE**look_alikes - length

    ranked = sorted(strongest, key=lambda passage: -worth[passage])
    chosen = set(fill(tokens, ranked, lambda passage: passage.text))
    return [p.text for p in sorted(candidates, key=lambda p: p.depth) if p in chosen]
