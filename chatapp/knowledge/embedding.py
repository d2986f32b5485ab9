"""The models of search, and vectors as the database keeps them."""

from collections.abc import Iterable

import numpy as np
from django.conf import settings

from chatapp.knowledge.models import Passage
from chatapp.llm.embedder import default as default_embedder
from retrieval.chunking import Chunk
from retrieval.embedder import DEFAULT_MODEL, MULTILINGUAL_MODEL, Embedder, Vectors
from retrieval.reranker import DEFAULT_MODEL as RERANKER
from retrieval.reranker import Reranker

_chosen = settings.CONFIG.embedder or DEFAULT_MODEL
_name = MULTILINGUAL_MODEL if _chosen == "multilingual" else _chosen

# Moderation and recall are tuned to the default model, and keep it whatever search uses.
embedder = default_embedder if _name == DEFAULT_MODEL else Embedder(_name)
# The default reranker reads only English, so it comes only with the default embedder.
_reranker = settings.CONFIG.reranker or (RERANKER if _name == DEFAULT_MODEL else "off")
reranker = None if _reranker == "off" else Reranker(_reranker)


def dimensions() -> int:
    return int(embedder.embed([]).shape[1])


def load_reranker() -> None:
    if reranker and not reranker.ready:
        dimensions()  # two threads must not import transformers at once
        reranker.load()


def searched_text(passage: Passage) -> str:
    return Chunk(passage.text, passage.page, passage.heading, passage.overlap).embedded


def packed(vector: Vectors) -> bytes:
    return vector.astype(np.float16).tobytes()


def vectors(passages: Iterable[Passage]) -> Vectors:
    return np.array([np.frombuffer(p.vector or b"", np.float16) for p in passages], np.float32)
