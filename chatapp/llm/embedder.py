"""The embedders that a process shares. Each loads when it is first asked."""

from collections.abc import Sequence

from retrieval.embedder import ENGLISH_MODEL, Embedder, Vectors

default = Embedder()
english = Embedder(ENGLISH_MODEL)  # the default of release 0.1.0, whose vectors people have stored


def embed_now(texts: Sequence[str]) -> Vectors:
    return default.submit(texts).result()
