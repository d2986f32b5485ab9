"""Finding passages. The caller gives the files that the person may read, as the query's filter."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest

from chatapp.knowledge import embedding, indexing, renewing
from chatapp.knowledge.models import File, Passage
from chatapp.llm.embedder import named
from retrieval import bm25, ranking
from retrieval.index import Index

RERANKED = 6
_LONGEST = 600  # characters; of a longer query, its start and end are searched
_TRIES = 3
_RERANKING_SECONDS = 1.0
_RERANKER_WEIGHT = 0.07  # for each unit of its log-odds

# Either of these makes a passage relevant, so a reranker that cannot read a language rejects none.
_LEAST_MATCH = 0.33
_LEAST_FIT = -3.0
_BEHIND_THE_BEST = 0.4  # a passage that is worth so much less only distracts


@dataclass(frozen=True)
class Hit:
    passage: Passage
    score: float  # from 0 to 1, against the best
    match: float  # by meaning and words: about 0 for another subject, and 1 or more for an answer
    fit: float | None = None  # the reranker's log-odds

    @property
    def worth(self) -> float:
        return self.match + _RERANKER_WEIGHT * (self.fit or 0)


def candidates(
    query: str, file_ids: Sequence[str], limit: int, *, is_message: bool = False
) -> list[Hit]:
    """By meaning and by words, before any reranking."""
    if not file_ids:
        return []
    for _ in range(_TRIES):
        embedders = _embedders(file_ids)
        meanings = _meanings(query, embedders, is_message=is_message)
        indexing.include(file_ids)
        with indexing.explained(), indexing.current() as index:
            matches = _matches(index, query, meanings, limit)
        # Fewer, if a file got new vectors or passages meanwhile.
        if len(comparable := _comparable(_hits(matches, file_ids), embedders)) == len(matches):
            break
    return comparable


def _embedders(file_ids: Sequence[str]) -> dict[str, str]:
    """For each file, the model that made its vectors."""
    former = dict(renewing.waiting().values_list("pk", "embedder"))
    return {key: former.get(key, embedding.embedder.model_name) for key in file_ids}


def _comparable(hits: list[Hit], embedders: dict[str, str]) -> list[Hit]:
    """Without those whose file got another model's vectors during the search."""
    return [hit for hit in hits if hit.passage.file.embedder == embedders[hit.passage.file_id]]


def _meanings(
    query: str, embedders: dict[str, str], *, is_message: bool = False
) -> list[ranking.Meaning]:
    files = defaultdict(list)
    for key, name in embedders.items():
        files[name].append(key)
    meanings = []
    for name, keys in files.items():
        model, text = named(name), _shortened(query)
        vector = model.submit_cached(text) if is_message else model.submit([text])
        meanings.append(ranking.Meaning(name, vector, keys, model is not embedding.embedder))
    return meanings


def _shortened(query: str) -> str:
    half = _LONGEST // 2
    return query if len(query) <= _LONGEST else f"{query[:half]}\n{query[-half:]}"


def _matches(
    index: Index, query: str, meanings: Sequence[ranking.Meaning], limit: int
) -> list[ranking.RankedPassage]:
    return ranking.fused(index, bm25.of_question(_shortened(query)), meanings)[:limit]


def _hits(matches: Sequence[ranking.RankedPassage], file_ids: Sequence[str]) -> list[Hit]:
    ready = Passage.objects.filter(file__status=File.Status.READY).select_related("file")
    rows = ready.defer("vector", "next_vector").in_bulk([match.id for match in matches])
    # After a restore, the index's ids may be of other passages.
    allowed = set(file_ids)
    return [
        Hit(row, max(match.score, 0) / max(matches[0].score, 1), match.score)
        for match in matches
        if (row := rows.get(match.id)) and row.file_id in allowed
    ]


def reranked(query: str, hits: list[Hit], seconds: float = _RERANKING_SECONDS) -> list[Hit]:
    """The first few, reordered by the cross-encoder as far as its time allows."""
    if embedding.reranker is None or not hits:
        return hits
    texts = [embedding.searched_text(hit.passage) for hit in hits[:RERANKED]]
    fits = embedding.reranker.scores(_shortened(query), texts, seconds)
    read = [replace(hit, fit=fit) for hit, fit in zip(hits, fits, strict=False)]
    read.sort(key=lambda hit: -hit.worth)
    # Scores stay with their places, so that they still fall from first to last.
    placed = [replace(hit, score=was.score) for hit, was in zip(read, hits, strict=False)]
    return placed + hits[len(placed) :]


def ranked(query: str, file_ids: Sequence[str], limit: int, *, rerank: bool = True) -> list[Hit]:
    """The best passages for a query, however poor."""
    hits = candidates(query, file_ids, max(limit, RERANKED))
    return (reranked(query, hits) if rerank else hits)[:limit]


def relevant(queries: Sequence[str], file_ids: Sequence[str]) -> list[Hit]:
    """Those worth a model's time, the best first. There may be none.

    The queries are wordings of one need, the best first. They take turns to give a passage.
    """
    each = [
        worthwhile(reranked(query, candidates(query, file_ids, RERANKED, is_message=not place)))
        for place, query in enumerate(dict.fromkeys(filter(str.strip, queries)))
    ]
    found: dict[int, Hit] = {}
    for hit in filter(None, chain.from_iterable(zip_longest(*each))):
        found.setdefault(hit.passage.pk, hit)
    return list(found.values())[:RERANKED]


def relevant_to_each(texts: Collection[str], file_ids: Sequence[str]) -> dict[str, list[Hit]]:
    """For a job, whose process may not be the one that has the embedded index."""
    if not (texts and file_ids):
        return {}
    embedding.load_reranker()
    if indexing.is_at_hand():
        return {text: relevant([text], file_ids) for text in texts}
    found, embedders = {}, _embedders(file_ids)
    with indexing.scratch(file_ids) as index:
        for text in texts:
            hits = _hits(_matches(index, text, _meanings(text, embedders), RERANKED), file_ids)
            found[text] = worthwhile(reranked(text, _comparable(hits, embedders)))
    return found


def worthwhile(hits: list[Hit]) -> list[Hit]:
    """Of hits that have been reranked, those that bear on the query."""
    passed = [hit for hit in hits if _is_relevant(hit)]
    # One that the reranker had no time for is measured without it.
    return [
        hit
        for hit in passed
        if passed[0].match - hit.match <= _BEHIND_THE_BEST
        or (hit.fit is not None and passed[0].worth - hit.worth <= _BEHIND_THE_BEST)
    ]


def _is_relevant(hit: Hit) -> bool:
    return hit.match >= _LEAST_MATCH or (hit.fit is not None and hit.fit >= _LEAST_FIT)
