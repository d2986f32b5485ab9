"""Finding passages. The caller gives the files that the person may read, as the query's filter."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from chatapp.knowledge import embedding, indexing
from chatapp.knowledge.models import File, Passage
from retrieval import bm25, ranking

RERANKED = 6
_LONGEST = 600  # characters; of a longer query, its start and end are searched
_RERANKING_SECONDS = 1.0
_RERANKER_WEIGHT = 0.05  # for each unit of its log-odds, beside a fused score of at most one

# A passage is relevant if any of these speaks for it.
_LEAST_FIT = -4.0
_LEAST_COSINE = 0.62  # where the reranker has not read it
_SURE_COSINE = 0.7
_LEAST_WORDS = 0.7  # the share of the question's that it holds
_BEHIND_THE_BEST = 5.0  # in log-odds; a passage that fits so much worse only distracts


@dataclass(frozen=True)
class Question:
    text: str
    words: bm25.Weights


def standalone(text: str) -> Question:
    half = _LONGEST // 2
    text = text if len(text) <= _LONGEST else f"{text[:half]}\n{text[-half:]}"
    return Question(text, bm25.of_question(text))


@dataclass(frozen=True)
class Hit:
    passage: Passage
    score: float  # from 0 to 1
    cosine: float
    fit: float | None = None  # the reranker's log-odds


def candidates(
    question: Question, file_ids: Sequence[str], limit: int, *, is_message: bool = False
) -> list[Hit]:
    """By meaning and by words, before any reranking."""
    if not file_ids:
        return []
    embedder, text = embedding.embedder, question.text
    vector = embedder.submit_cached(text) if is_message else embedder.submit([text])
    indexing.include(file_ids)
    with indexing.current() as index:
        matches = ranking.fused(index, question.words, vector, file_ids)
    return _hits(matches[:limit], file_ids)


def _hits(matches: Sequence[ranking.RankedPassage], file_ids: Sequence[str]) -> list[Hit]:
    ready = Passage.objects.filter(file__status=File.Status.READY).select_related("file")
    rows = ready.defer("vector").in_bulk([match.id for match in matches])
    allowed = set(file_ids)  # after a restore, the index's ids may be of other passages
    return [
        Hit(row, match.score, match.cosine)
        for match in matches
        if (row := rows.get(match.id)) and row.file_id in allowed
    ]


def reranked(question: Question, hits: list[Hit], seconds: float = _RERANKING_SECONDS) -> list[Hit]:
    """The first few, reordered by the cross-encoder as far as its time allows."""
    if embedding.reranker is None or not hits:
        return hits
    texts = [embedding.searched_text(hit.passage) for hit in hits[:RERANKED]]
    fits = embedding.reranker.scores(question.text, texts, seconds)
    read = [replace(hit, fit=fit) for hit, fit in zip(hits, fits, strict=False)]
    read.sort(key=lambda hit: -hit.score - _RERANKER_WEIGHT * (hit.fit or 0))
    # Scores stay with their places, so that they still fall from first to last.
    placed = [replace(hit, score=was.score) for hit, was in zip(read, hits, strict=False)]
    return placed + hits[len(placed) :]


def ranked(text: str, file_ids: Sequence[str], limit: int, *, rerank: bool = True) -> list[Hit]:
    """The best passages for a query, however poor."""
    question = standalone(text)
    hits = candidates(question, file_ids, max(limit, RERANKED))
    return (reranked(question, hits) if rerank else hits)[:limit]


def relevant(queries: Sequence[str], file_ids: Sequence[str]) -> list[Hit]:
    """Those worth a model's time, the best first. There may be none.

    The queries are wordings of one need, the best first.
    """
    found: dict[int, Hit] = {}
    for question in map(standalone, dict.fromkeys(queries)):
        if question.words:
            hits = candidates(question, file_ids, RERANKED, is_message=True)
            for hit in _worthwhile(question, hits):
                found.setdefault(hit.passage.pk, hit)
    return list(found.values())[:RERANKED]


def relevant_to_each(texts: Collection[str], file_ids: Sequence[str]) -> dict[str, list[Hit]]:
    """For a job, whose process may not be the one that has the embedded index."""
    asked = {text: each for text in texts if (each := standalone(text)).words}
    if not (asked and file_ids):
        return {}
    embedding.load_reranker()
    if indexing.is_at_hand():
        return {text: relevant([text], file_ids) for text in asked}
    found = {}
    with indexing.scratch(file_ids) as index:
        for text, question in asked.items():
            vector = embedding.embedder.submit([question.text])
            matches = ranking.fused(index, question.words, vector, file_ids)
            found[text] = _worthwhile(question, _hits(matches[:RERANKED], file_ids))
    return found


def _worthwhile(question: Question, hits: list[Hit]) -> list[Hit]:
    hits = reranked(question, hits)
    best = max((hit.fit for hit in hits if hit.fit is not None), default=-math.inf)
    close = [hit for hit in hits if hit.fit is None or hit.fit >= best - _BEHIND_THE_BEST]
    return [hit for hit in close if _is_relevant(question, hit)]


def _is_relevant(question: Question, hit: Hit) -> bool:
    held = question.words.keys() & bm25.of_question(embedding.searched_text(hit.passage))
    share = sum(question.words[word] for word in held) / sum(question.words.values())
    if share >= _LEAST_WORDS or hit.cosine >= _SURE_COSINE:
        return True
    return hit.cosine >= _LEAST_COSINE if hit.fit is None else hit.fit >= _LEAST_FIT
