"""The embedder that moderation, recall and the answer cache share."""

from collections.abc import Sequence

from retrieval.embedder import Embedder, Vectors

default = Embedder()


def embed_now(texts: Sequence[str]) -> Vectors:
    return default.submit(texts).result()
