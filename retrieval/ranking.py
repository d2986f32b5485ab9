"""One ranking from the two searches."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from retrieval.bm25 import Weights
from retrieval.embedder import Vectors
from retrieval.index import Index

_CANDIDATES = 100  # from each search
_SCORED_BY_WORDS = 1000  # so that the other search's candidates have their BM25 too


@dataclass(frozen=True)
class RankedPassage:
    id: int  # the passage's
    score: float  # from 0 to 1, against the best
    cosine: float


def fused(
    index: Index, words: Weights, embedding: Future[Vectors], files: Sequence[str]
) -> list[RankedPassage]:
    """The mean of the cosine and BM25, each divided by its highest. The best come first.

    The search by words runs while the question is still being embedded.
    """
    by_words = index.by_words(words, files, _SCORED_BY_WORDS) if words else {}
    vector = embedding.result()[0]
    cosines = index.by_meaning(vector, files, _CANDIDATES)
    if unscored := [key for key in list(by_words)[:_CANDIDATES] if key not in cosines]:
        cosines |= index.cosines(vector, unscored)

    top_cosine = max([*cosines.values(), 1e-6])
    top_words = max([*by_words.values(), 1e-6])
    scored = [
        RankedPassage(
            key, (max(cosine, 0) / top_cosine + by_words.get(key, 0) / top_words) / 2, cosine
        )
        for key, cosine in cosines.items()
    ]
    return sorted(scored, key=lambda passage: (-passage.score, passage.id))
