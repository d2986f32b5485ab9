"""Finding, among known questions, those that are near a new one. Each gives an index, or None."""

from collections.abc import Callable, Sequence

from retrieval.embedder import Vectors
from retrieval.matching.structure import difference

Embed = Callable[[Sequence[str]], Vectors]

MAX_LENGTH = 1000
"""In characters. The embedder may not read the end of a longer text."""

# Cosines of the default embedder, by which unrelated questions have about 0.5.
REWORDING_SIMILARITY = 0.975
_NEAR_SIMILARITY = 0.85
_NEAR_OVERLAP = 0.4
_EMBEDDED = 4
_COMPARED = 300  # characters


def rewording(question: str, known: Sequence[str], embed: Embed) -> int | None:
    """The one that is worth putting to a judge. Most new questions never reach the embedder."""
    passed = [at for at, text in enumerate(known) if not difference(question, text)][:_EMBEDDED]
    if not passed:
        return None
    vectors = embed([question, *(known[at] for at in passed)])
    best = _best(vectors[1:] @ vectors[0], REWORDING_SIMILARITY)
    return None if best is None else passed[best]


def closest(question: Vectors, known: Vectors) -> int | None:
    """One on the same subject, in any language. It may well ask something else."""
    return _best(known @ question, _NEAR_SIMILARITY)


def most_alike(question: str, known: Sequence[str]) -> int | None:
    """By their letters alone, which is quick, and enough to choose a draft."""
    ours = _trigrams(question)
    overlaps = [
        2 * len(ours & theirs) / (len(ours) + len(theirs)) for theirs in map(_trigrams, known)
    ]
    return _best(overlaps, _NEAR_OVERLAP)


def _trigrams(text: str) -> set[str]:
    padded = f"  {text[:_COMPARED].casefold()} "
    return {padded[at : at + 3] for at in range(len(padded) - 2)}


def _best(scores: Sequence[float] | Vectors, least: float) -> int | None:
    best = max(range(len(scores)), key=lambda at: float(scores[at]), default=None)
    return best if best is not None and scores[best] >= least else None
