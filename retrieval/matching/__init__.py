"""Whether two questions have the same answer. Embeddings say "alike"; only words say "the same"."""

from retrieval.matching.form import plain
from retrieval.matching.search import MAX_LENGTH, find, is_same_text
from retrieval.matching.verification import difference

__all__ = ["MAX_LENGTH", "difference", "find", "is_same_text", "plain"]
