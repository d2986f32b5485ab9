"""One ranking from the two searches."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from retrieval.bm25 import Weights
from retrieval.embedder import DEFAULT_MODEL, EmbedderUnavailableError, Vectors
from retrieval.index import Index

_CANDIDATES = 100  # from each search
_SCORED_BY_WORDS = 1000  # so that the other search's candidates have their BM25 too
_WORDS_WEIGHT = 0.25
_UNKNOWN_CLOSENESS = 0.5

# The median cosine of a question with a passage on another subject, and with the one that answers
_RANGES = {DEFAULT_MODEL: (0.52, 0.79)}
_USUAL_RANGE = (0.02, 0.57)  # all-MiniLM-L6-v2's


@dataclass(frozen=True)
class Meaning:
    """A question as one model embeds it, and the files whose vectors that model made."""

    model: str
    vector: Future[Vectors]
    files: Sequence[str]
    is_former: bool = False  # if such a model is gone, its files are searched by words alone


@dataclass(frozen=True)
class RankedPassage:
    id: int  # the passage's
    score: float
    closeness: float | None  # of meaning: about 0 for another subject, and 1 for an answer


def fused(index: Index, words: Weights, meanings: Sequence[Meaning]) -> list[RankedPassage]:
    """Closeness plus BM25 for each word of the question. The best come first.

    BM25 is not scaled to its best match: that of a question in another language is an accident.
    The search by words runs while the question is still being embedded.
    """
    files = [file for meaning in meanings for file in meaning.files]
    by_words = index.by_words(words, files, _SCORED_BY_WORDS) if words else {}
    worded = list(by_words)[:_CANDIDATES]
    close: dict[int, float] = {}
    for meaning in meanings:
        close |= _closeness(index, meaning, worded, is_alone=len(meanings) == 1)
    weight = _WORDS_WEIGHT / max(len(words), 1)
    scored = [
        RankedPassage(
            key, close.get(key, _UNKNOWN_CLOSENESS) + weight * by_words.get(key, 0), close.get(key)
        )
        for key in {*close, *worded}
    ]
    return sorted(scored, key=lambda passage: (-passage.score, passage.id))


def _closeness(
    index: Index, meaning: Meaning, worded: Sequence[int], *, is_alone: bool
) -> dict[int, float]:
    """Empty if the index has no place for the model's vectors."""
    try:
        vector = meaning.vector.result()[0]
    except EmbedderUnavailableError:
        if meaning.is_former:
            return {}  # the embedder has logged why
        raise
    if len(vector) != index.dimensions:
        return {}
    cosines = index.by_meaning(vector, meaning.files, _CANDIDATES)
    if unscored := [key for key in worded if key not in cosines]:
        cosines |= index.cosines(vector, unscored, None if is_alone else meaning.files)
    low, high = _RANGES.get(meaning.model, _USUAL_RANGE)
    return {key: (cosine - low) / (high - low) for key, cosine in cosines.items()}
