"""The models of search, and vectors as the database keeps them."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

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
_OWN_VECTORS = 500  # passages of a file; see `is_bulk`
_SHORT_CELL = 20  # characters, on average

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
    return [
        _of_header(embedder.model_name, each.heading, each.text[: each.overlap])
        if is_bulk(each)
        else _packed(searched_text(each))
        for each in passages
    ]


def is_bulk(passage: BasePassage) -> bool:
    """Rows of short cells, deep in a long table. They mean what their header does, and a million
    would take hours to embed. Their words and figures are still indexed.
    """
    header, rows = passage.text[: passage.overlap], passage.fresh_text
    if passage.number < _OWN_VECTORS or " | " not in header or header.count("\n") != 1:
        return False
    return len(rows) < _SHORT_CELL * (rows.count(" | ") + rows.count("\n") + 1)


@lru_cache(maxsize=64)
def _of_header(model: str, heading: str, header: str) -> bytes:
    return _packed(Chunk(header, None, heading).embedded)


def _packed(text: str) -> bytes:
    window = embedder.input_limit()
    if window.count(text) <= window.limit:
        (vector,) = embedder.embed([text])
    else:
        slices = embedder.split(text).result()
        vector = mean(embedder.embed([each.text for each in slices]), slices)
    return bytes(vector.astype(np.float16).tobytes())


def vectors(passages: Iterable[Passage]) -> Vectors:
    return np.array([np.frombuffer(p.vector or b"", np.float16) for p in passages], np.float32)
