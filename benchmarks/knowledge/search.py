"""How well and how fast search finds passages.

For ranking, each abstract enters as a title and a paragraph, and a document ranks by its best
passage. No weight was fitted to the test queries. Latency covers the access check, embedding, both
searches and the database, while the filter keeps out another person's passages.
"""

import math
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import numpy as np
from django.contrib.auth.models import Group

from benchmarks.knowledge import corpus
from chatapp.accounts import people
from chatapp.knowledge import access, embedding, indexing, search
from chatapp.knowledge.models import KnowledgeBase, Passage
from chatapp.knowledge.search import Hit

_PER_FILE = 50  # passages; a report of some twenty pages
_TIMED = 200


def ndcg(names: Sequence[str], relevant: set[str]) -> float:
    """Of the first ten distinct documents."""
    first = list(dict.fromkeys(names))[:10]
    gain = sum(1 / math.log2(at + 2) for at, name in enumerate(first) if name in relevant)
    return gain / sum(1 / math.log2(at + 2) for at in range(min(len(relevant), 10)))


def report_ranking(base: KnowledgeBase, data: Path, *, rerank: bool) -> None:
    def score(hits: Sequence[Hit], relevant: set[str]) -> float:
        return ndcg([hit.passage.file.name for hit in hits], relevant)

    if rerank:
        embedding.load_reranker()
    file_ids = access.searchable(base.owner, [base.pk])
    fused, reranked = [], []
    for text, relevant in corpus.questions(data).items():
        hits = search.candidates(text, file_ids, 50)
        fused.append(score(hits, relevant))
        if rerank:
            reranked.append(score(search.reranked(text, hits, seconds=600), relevant))
    passages = Passage.objects.filter(file__entries__base=base).count()
    print(f"{len(file_ids):,} documents in {passages:,} passages, {len(fused)} questions")
    print(f"nDCG@10, fused: {mean(fused):.4f}")
    if rerank:
        print(f"nDCG@10, the first {search.RERANKED} reranked: {mean(reranked):.4f}")


def report_latency(source: KnowledgeBase, data: Path, sizes: Sequence[int]) -> None:
    """From the question's text to its passages, for a member of a group that shares the base.

    The corpus itself stays in the index, as someone else's files that the filter must keep out.
    """
    reader, owner = people.ensure("reader"), people.ensure("sharer")
    group, _ = Group.objects.get_or_create(name="readers")
    reader.groups.add(group)
    texts = list(corpus.questions(data))[:_TIMED]
    for size in sorted(sizes):
        base, _ = KnowledgeBase.objects.get_or_create(owner=owner, name="copies")
        base.groups.add(group)
        corpus.repeated(source, base, size, _PER_FILE)
        indexing.catch_up()
        seconds = []
        for text in texts:
            start = time.perf_counter()
            hits = search.candidates(text, access.searchable(reader, [base.pk]), 10)
            seconds.append(time.perf_counter() - start)
            assert len(hits) == 10
        median, p95 = np.percentile(seconds, [50, 95]) * 1000
        print(
            f"{base.entries.count() * _PER_FILE:,} passages to search, of "
            f"{Passage.objects.count():,}: median {median:.0f} ms, p95 {p95:.0f} ms"
        )
