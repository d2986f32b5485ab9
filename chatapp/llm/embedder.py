"""The embedders that a process shares. Each loads when it is first asked."""

from collections.abc import Sequence

from retrieval.embedder import ENGLISH_MODEL, Embedder, Vectors

default = Embedder()
english = Embedder(ENGLISH_MODEL)  # the default of release 0.1.0, whose vectors people have stored
_by_name = {each.model_name: each for each in (default, english)}


def named(model: str) -> Embedder:
    return _by_name.get(model) or _by_name.setdefault(model, Embedder(model))


def embed_now(texts: Sequence[str]) -> Vectors:
    return default.submit(texts).result()
