"""Bringing back compacted turns when a message needs them.

Whatever is recalled must be read before the first token, so an ordinary message should recall
nothing. The person's statements come back when they ask about their own affairs; their old
questions and the old replies only when they ask about the chat itself.
"""

import asyncio
import logging
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from chatapp.base.database import query
from chatapp.history import kinds
from chatapp.history.archive import Archive, archive_through
from chatapp.history.budget import fill
from chatapp.history.kinds import Kind
from chatapp.history.models import Compaction
from chatapp.history.passages import MessageChunk, asks
from chatapp.llm import embedder
from retrieval.embedder import EmbedderUnavailableError, Vectors
from retrieval.terms import sentences, terms

_QUESTION_CHARACTERS = 600
_EMBEDDING_SECONDS = 1.0
_CANDIDATES = 16
_LIKELY = 0.3
_REVISERS = 2
# Scores are on the scale of the embedder's cosines, where unrelated texts have about 0.55.
_UNRELATED = 0.55
_WORDS_ALONE = 0.4
_WORDS_BESIDE = 0.1
_PER_WORTH = 0.01
_NEAR_THE_BEST = 0.08

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Need:
    least: float  # the lowest score worth recalling
    most: int  # passages
    any_of_the_persons: bool = False  # and not only their likely facts
    replies: bool = False


_LOOKING_BACK = Need(0.58, 4, any_of_the_persons=True, replies=True)
_OWN_AFFAIRS = Need(0.58, 4, any_of_the_persons=True)
_UNREAD_QUESTION = Need(0.66, 3)  # There is no embedder.
_ORDINARY = Need(0.82, 1)


def prepare(compaction: Compaction) -> None:
    """Loads what recall will need, while the person is still typing."""
    embedder.default.submit([])
    archive_through(compaction.conversation_id, compaction.through_id)


async def recall(
    compaction: Compaction, content: str, shown: Collection[str], tokens: int
) -> list[str]:
    """The compacted passages that a message needs and `shown` lacks, in the order said."""
    half = _QUESTION_CHARACTERS // 2
    text = content if len(content) <= 2 * half else f"{content[:half]}\n{content[-half:]}"
    vector = await _vector(text)

    def look() -> list[str]:
        archive = archive_through(compaction.conversation_id, compaction.through_id)
        return search(archive, compaction.depth, text, vector, shown, tokens)

    return await query(look)


async def _vector(text: str) -> Vectors | None:
    """Waits only if the embedder is loaded, and then not for long."""
    if not embedder.default.ready:
        embedder.default.submit([])  # loads it for later turns
        return None
    try:
        pending = asyncio.wrap_future(embedder.default.submit_cached(text))
        return await asyncio.wait_for(pending, _EMBEDDING_SECONDS)
    except (TimeoutError, EmbedderUnavailableError) as error:
        logger.info("Recalling by words alone: %r", error)
        return None


def search(
    archive: Archive,
    depth: int,
    text: str,
    vector: Vectors | None,  # [1, dimensions]
    shown: Collection[str],
    tokens: int,
) -> list[str]:
    def quoted(row: int) -> str:
        return _attributed(archive.passages[row])

    def is_shown(row: int) -> bool:
        return archive.passages[row].text in shown or quoted(row) in shown

    need = _need(text, vector)
    chosen: set[int] = set()
    with archive.lock:
        for row in _matches(archive, depth, text, vector, need):
            # What may correct a statement follows it, even if the prompt has that further up.
            said = archive.statements(depth)
            revisers = said[archive.revises(said, row)][-_REVISERS:].tolist()
            group = [r for r in revisers if not is_shown(r)] if is_shown(row) else [row, *revisers]
            wanted = chosen.union(group)
            if len(chosen) < need.most and len(fill(tokens, wanted, quoted)) == len(wanted):
                chosen = wanted
        last_times = {quoted(row): row for row in sorted(chosen)}
    return sorted(last_times, key=last_times.__getitem__)


def _need(text: str, vector: Vectors | None) -> Need:
    is_question = any(asks(text[start:end]) for start, end in sentences(text))
    if vector is None:
        return _UNREAD_QUESTION if is_question else _ORDINARY
    (chances,) = kinds.chances([text], vector)
    if chances[Kind.PAST] > _LIKELY:
        return _LOOKING_BACK
    # A question such as "Am I allergic to seafood?" lies close to the fact that it asks for.
    is_personal = is_question and chances[Kind.OTHER] < _LIKELY
    seeks = chances[Kind.OWN] + chances[Kind.PAST] > _LIKELY
    return _OWN_AFFAIRS if seeks or is_personal else _ORDINARY


def _matches(
    archive: Archive, depth: int, text: str, vector: Vectors | None, need: Need
) -> list[int]:
    """The best first."""
    words = archive.word_match(text)
    scores = np.where(words > 0, _UNRELATED + _WORDS_ALONE * words, 0)
    if vector is not None:
        archive.load_vectors()
        by_meaning = archive.similarity(vector[0]) + _WORDS_BESIDE * words
        scores = np.where(archive.is_embedded, by_meaning, scores)
    if not need.replies:
        scores += _PER_WORTH * archive.worth.clip(-2, 2)
    eligible = archive.eligible(
        depth, any_of_the_persons=need.any_of_the_persons, replies=need.replies
    )
    scores[~eligible] = 0

    asked = set(terms(text))
    newest_first = len(scores) - 1 - np.argsort(-scores[::-1], kind="stable")[:_CANDIDATES]
    rows = [
        int(row)
        for row in newest_first
        if scores[row] >= need.least and not asked.issuperset(terms(archive.passages[row].text))
    ]
    # A strong match, even one that is already in the prompt, makes the weaker ones needless.
    return [row for row in rows if scores[row] >= scores[rows[0]] - _NEAR_THE_BEST]


def _attributed(passage: MessageChunk) -> str:
    return f"{'User' if passage.from_user else 'Assistant'}: {passage.text}"
