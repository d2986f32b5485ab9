"""Bringing back compacted turns when a message needs them.

Whatever is recalled must be read before the first token, so an ordinary message should recall
nothing. The person's statements come back on a fair match; their old questions and the old
replies only when the message looks back.
"""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from chatapp.base.database import query
from chatapp.history import wording
from chatapp.history.archive import Archive, archive_through
from chatapp.history.budget import fill
from chatapp.history.models import Compaction
from chatapp.history.passages import MessageChunk
from chatapp.llm import embedder
from retrieval.embedder import EmbedderUnavailableError, Vectors
from retrieval.terms import sentences, terms

_QUESTION_CHARACTERS = 600
_EMBEDDING_SECONDS = 1.0
_CANDIDATES = 64
_NEAR_THE_BEST = 0.55
_STATEMENT_BONUS = 0.04  # for each point of importance, up to four

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class RecallQuery:
    text: str
    asks: bool
    looks_back: bool
    vector: Vectors | None = None  # [dimensions]

    @property
    def needs(self) -> tuple[float, int]:
        """The least score worth recalling, and how many passages at most."""
        if self.looks_back or (self.asks and wording.seeks_own_fact(self.text)):
            return 0.15, 6
        if self.asks:
            if wording.is_personal(self.text):
                return 0.27, 4
            return (0.7 if wording.is_general(self.text) else 0.38), 2
        return 0.9, 1


def prepare(compaction: Compaction) -> None:
    """Loads what recall will need, while the person is still typing."""
    embedder.default.submit([])
    archive_through(compaction.conversation_id, compaction.through_id)


async def recall(
    compaction: Compaction, content: str, shown: Collection[str], tokens: int
) -> list[str]:
    """The compacted passages that a message needs and `shown` lacks, in the order said."""
    return await query(_search, compaction, await _read(content), shown, tokens)


async def _read(content: str) -> RecallQuery:
    """Waits for a vector only if the embedder is loaded, and then not for long."""
    half = _QUESTION_CHARACTERS // 2
    text = content if len(content) <= 2 * half else f"{content[:half]}\n{content[-half:]}"
    asking = [text[a:b] for a, b in sentences(text) if wording.asks(text[a:b])]
    question = RecallQuery(text, bool(asking), wording.looks_back(text))
    if not embedder.default.ready:
        embedder.default.submit([])  # loads it for later turns
    elif question.looks_back or not all(map(wording.is_general, asking)):
        try:
            pending = asyncio.wrap_future(embedder.default.submit_cached(text))
            vectors = await asyncio.wait_for(pending, _EMBEDDING_SECONDS)
            return replace(question, vector=vectors[0])
        except (TimeoutError, EmbedderUnavailableError) as error:
            logger.info("Recalling by words alone: %r", error)
    return question


def _search(
    compaction: Compaction, question: RecallQuery, shown: Collection[str], tokens: int
) -> list[str]:
    archive = archive_through(compaction.conversation_id, compaction.through_id)
    least, most = question.needs
    asked = set(terms(question.text))
    matches = [
        (score, passage)
        for score, passage in _best_matches(archive, compaction.depth, question)
        if score >= least and not asked.issuperset(terms(passage.text))
    ]
    # A strong match that is already in the prompt makes the weaker ones needless.
    best = [passage for score, passage in matches if score >= matches[0][0] * _NEAR_THE_BEST]
    distinct = {passage.text: passage for passage in best}.values()
    fresh = [passage for passage in distinct if passage.text not in shown][:most]
    chosen = sorted(fill(tokens, fresh, _attributed), key=lambda passage: passage.depth)
    return [text for passage in chosen if (text := _attributed(passage)) not in shown]


def _best_matches(
    archive: Archive, depth: int, question: RecallQuery
) -> list[tuple[float, MessageChunk]]:
    with archive.lock:
        words = archive.word_match(question.text)
        scores = words * (1.3 if question.asks or question.looks_back else 1.0)
        if question.vector is not None:
            cosine = archive.similarity(question.vector)
            scores = np.where(cosine == 0, scores, cosine + 0.5 * words)
        scores[~archive.eligible(depth, statements_only=not question.looks_back)] = 0
        rows = np.argsort(-scores, kind="stable")[:_CANDIDATES]
        found = [(float(scores[row]), archive.passages[row]) for row in rows if scores[row] > 0]
    weighed = [(s + _STATEMENT_BONUS * min(max(p.importance, 0), 4), p) for s, p in found]
    return sorted(weighed, key=lambda match: (-match[0], -match[1].depth))


def _attributed(passage: MessageChunk) -> str:
    return f"{'User' if passage.from_user else 'Assistant'}: {passage.text}"
