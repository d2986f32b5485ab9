"""The models of search, and vectors as the database keeps them."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from django.conf import settings

from chatapp.knowledge.models import BasePassage, Passage
from chatapp.llm.embedder import named
from retrieval.chunking import Chunk, chunk
from retrieval.embedder import Vectors, mean, model_for
from retrieval.reading import Block
from retrieval.reranker import DEFAULT_MODEL as RERANKER
from retrieval.reranker import Reranker

_PASSAGE_TOKENS = 288  # at most, since a model has to read every passage that is found

# Moderation and recall are tuned to the default model, and keep it whatever search uses.
embedder = named(model_for(settings.CONFIG.embedder))
_reranker = settings.CONFIG.reranker or RERANKER
reranker = None if _reranker == "off" else Reranker(_reranker)


def dimensions() -> int:
    return int(embedder.embed([]).shape[1])


def load_reranker() -> None:
    """After the embedder, for which people may be waiting. Either may fail to load."""
    if not embedder.ready:
        embedder.submit([], background=True).exception()
    if reranker and not reranker.ready:
        reranker.load()


def chunks(blocks: Iterable[Block]) -> Iterator[Chunk]:
    window = embedder.input_limit()
    return chunk(blocks, window.count, min(window.limit, _PASSAGE_TOKENS))


def searched_text(passage: BasePassage) -> str:
    return Chunk(passage.text, passage.page, passage.heading, passage.overlap).embedded


def of_passages(passages: Sequence[BasePassage]) -> list[bytes]:
    """One that was cut for a model with a wider window gets the mean of its slices' vectors."""
    window, packed = embedder.input_limit(), []
    for text in map(searched_text, passages):
        if window.count(text) <= window.limit:
            (vector,) = embedder.embed([text])
        else:
            slices = embedder.split(text).result()
            vector = mean(embedder.embed([each.text for each in slices]), slices)
        packed.append(vector.astype(np.float16).tobytes())
    return packed


def vectors(passages: Iterable[Passage]) -> Vectors:
    return np.array([np.frombuffer(p.vector or b"", np.float16) for p in passages], np.float32)
