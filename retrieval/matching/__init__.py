"""How near two questions are, by their form and their embeddings. It knows no language."""

from retrieval.matching.form import is_same_text, plain
from retrieval.matching.search import MAX_LENGTH, closest, most_alike, rewording
from retrieval.matching.structure import difference

__all__ = [
    "MAX_LENGTH",
    "closest",
    "difference",
    "is_same_text",
    "most_alike",
    "plain",
    "rewording",
]
