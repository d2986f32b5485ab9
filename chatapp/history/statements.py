"""Choosing the person's statements that stay in the prompt word for word."""

from collections import Counter
from collections.abc import Iterable

from chatapp.history.budget import fill
from chatapp.history.passages import Passage
from retrieval.terms import terms

_WORTH_KEEPING = 2.0
_CANDIDATES = 1000
# A word in this many candidates is a habit of speech, or one more of a long series.
_HABIT = 4


def keep(passages: Iterable[Passage], tokens: int) -> list[str]:
    """The most important that fit, in the order said, so that a correction follows its error."""
    candidates = {p.text: p for p in passages if p.importance >= _WORTH_KEEPING}.values()
    strongest = sorted(candidates, key=lambda passage: -passage.importance)[:_CANDIDATES]
    words = {passage: set(terms(passage.text)) for passage in strongest}
    uses = Counter(word for own in words.values() for word in own)
    habit = max(_HABIT, len(strongest) // 10)

    def worth(passage: Passage) -> float:
        own = words[passage]
        fresh = sum(uses[word] < habit for word in own) / max(len(own), 1)
        return passage.importance * (0.4 + 0.6 * fresh) - len(passage.text) / 200

    # On a tie the newer wins.
    ranked = sorted(strongest, key=lambda passage: (-worth(passage), -passage.depth))
    chosen = set(fill(tokens, ranked, lambda passage: passage.text))
    return [p.text for p in sorted(candidates, key=lambda p: p.depth) if p in chosen]
