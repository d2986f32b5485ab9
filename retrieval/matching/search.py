"""Finding, among known questions, one that asks what a new question does."""

from collections.abc import Callable, Sequence

from retrieval.embedder import Vectors
from retrieval.matching.form import plain
from retrieval.matching.verification import difference

Embed = Callable[[Sequence[str]], Vectors]

MAX_LENGTH = 1000
"""In characters. The embedder does not read the end of a longer text, so it must be identical."""

MIN_SIMILARITY = 0.75
_EMBEDDED = 4


def is_same_text(one: str, other: str) -> bool:
    return plain(one) == plain(other)


def find(question: str, known: Sequence[str], embed: Embed | None) -> int | None:
    """The index of the best match. Without `embed`, only the same text matches.

    A match must be both similar and verified. Verifying takes microseconds and embedding
    milliseconds, so verifying goes first, and most new questions never reach the model.
    """
    wanted = plain(question)
    for index, text in enumerate(known):
        if plain(text) == wanted:
            return index
    if embed is None or len(question) > MAX_LENGTH:
        return None
    verified = [
        index
        for index, text in enumerate(known)
        if len(text) <= MAX_LENGTH and difference(question, text) is None
    ][:_EMBEDDED]
    if not verified:
        return None
    vectors = embed([question, *(known[index] for index in verified)])
    similarity = vectors[1:] @ vectors[0]
    return verified[int(similarity.argmax())] if similarity.max() >= MIN_SIMILARITY else None
