"""As much of a page as there is room for: the parts that best match the question."""

import logging
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

import numpy as np

from chatapp.llm import embedder
from retrieval.chunking import Chunk, chunk
from retrieval.embedder import EmbedderUnavailableError
from retrieval.reading import Block
from retrieval.terms import terms

logger = logging.getLogger(__name__)

_PIECE = 400  # characters
_MAX_PIECES = 1000
_EMBEDDED_FOR_EACH = 10  # piece that there is room for; this bounds the wait
_BATCH = 8


def pieces_of(blocks: Iterable[Block]) -> list[Chunk]:
    return list(islice(chunk(blocks, len, _PIECE), _MAX_PIECES))


def excerpt(pieces: Sequence[Chunk], question: str, room: int) -> str:
    """In the page's order. Without a question, that is its beginning."""
    texts = [piece.embedded for piece in pieces]
    worth, coverage = _by_words(texts, question)
    if question.strip() and coverage < 1 and sum(len(piece.text) + 1 for piece in pieces) > room:
        likeliest = sorted(range(len(texts)), key=worth.__getitem__, reverse=True)
        read = likeliest[: _EMBEDDED_FOR_EACH * math.ceil(room / _PIECE)]
        for at, score in zip(read, _by_meaning([texts[at] for at in read], question), strict=True):
            worth[at] = coverage * worth[at] + (1 - coverage) * score

    chosen: set[int] = set()
    for at in sorted(range(len(pieces)), key=worth.__getitem__, reverse=True):
        if chosen and len(pieces[at].text) > room:
            break
        chosen.add(at)
        room -= len(pieces[at].text) + 1
    return "\n".join(
        pieces[at].text[pieces[at].overlap if at - 1 in chosen else 0 :] for at in sorted(chosen)
    )


def _by_words(texts: Sequence[str], question: str) -> tuple[list[float], float]:
    """Scores up to one, and the share of the question's words that the best text has.

    That share is small for a page in another language, whose few matches mean little.
    """
    wanted = set(terms(question))
    matched = [wanted.intersection(terms(text)) for text in texts]
    spread = Counter(term for found in matched for term in found)
    scores = [sum(math.log(1 + len(texts) / spread[term]) for term in found) for found in matched]
    best, most = max(scores, default=0) or 1, max(map(len, matched), default=0)
    return [score / best for score in scores], most / (len(wanted) or 1)


def _by_meaning(texts: Sequence[str], question: str) -> list[float]:
    """From zero to one, since each embedder's cosines have a range of their own."""
    try:
        asked = embedder.embed_now([question[: 2 * _PIECE]])[0]
        batches = (texts[start : start + _BATCH] for start in range(0, len(texts), _BATCH))
        cosines = np.concatenate([embedder.embed_now(batch) @ asked for batch in batches])
    except EmbedderUnavailableError as error:
        logger.info("A page's parts were chosen by their words alone: %s", error)
        return [0] * len(texts)
    return [float(each) for each in (cosines - cosines.min()) / (np.ptp(cosines) or 1)]
