"""Qdrant Edge: the server's own engine, in this process. One process at a time may open it.

Edge keeps Python's lock during each call, and building a graph of 100,000 vectors would stop the
process for minutes. So there is none: a search compares every vector that passes its filter.
"""

import hashlib
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import qdrant_edge as edge

from retrieval.bm25 import Weights
from retrieval.embedder import Vectors
from retrieval.index.base import DENSE, FILE, SPARSE, IndexUnavailableError, Point, Scores

# Edge only marks a point as deleted, until it rewrites the whole segment with Python's lock held.
# Up to so many points, that is quick enough to follow every removal.
_REWRITTEN_UP_TO = 10_000


class EmbeddedIndex:
    def __init__(self, folder: Path, dimensions: int) -> None:
        self._folder, self.dimensions = folder, dimensions
        self._load(rewrites=True)

    def _load(self, *, rewrites: bool) -> None:
        folder, self._rewrites = self._folder, rewrites
        dense = edge.EdgeVectorParams(
            self.dimensions, edge.Distance.Dot, datatype=edge.VectorStorageDatatype.Float16
        )
        config = edge.EdgeConfig(
            vectors={DENSE: dense},
            sparse_vectors={SPARSE: edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
            hnsw_config=edge.HnswIndexConfig(0, 100, 10_000, payload_m=0),
            optimizers=edge.EdgeOptimizersConfig(
                deleted_threshold=1e-9 if rewrites else 0.2,
                vacuum_min_vector_number=1,
                indexing_threshold=0,
            ),
            wal_enabled=False,  # the database is the log
        )
        folder.mkdir(parents=True, exist_ok=True)
        try:
            self._shard = edge.EdgeShard.load(str(folder), config)
        except Exception as error:  # Edge has no error class of its own
            raise IndexUnavailableError(f"The index in {folder} is damaged: {error}") from error
        self._shard.update(
            edge.UpdateOperation.create_field_index(FILE, edge.PayloadSchemaType.Integer)
        )

    def add(self, points: Sequence[Point]) -> None:
        converted = [
            edge.Point(
                p.id, {DENSE: p.vector.tolist(), SPARSE: _sparse(p.words)}, {FILE: _key(p.file)}
            )
            for p in points
        ]
        self._shard.update(edge.UpdateOperation.upsert_points(converted))

    def remove(self, files: Sequence[str], sparing: Sequence[int] = ()) -> None:
        within = _within(files)
        if sparing:
            within = edge.Filter(must=[within], must_not=[edge.HasIdCondition(set(sparing))])
        blank = np.zeros(self.dimensions, np.float32)
        offset = None
        while True:  # An update writes over a dense vector in place, though not a sparse one.
            request = edge.ScrollRequest(offset, 1000, within, with_payload=False)
            found, offset = self._shard.scroll(request)
            self.add([Point(int(str(point.id)), files[0], blank, {}) for point in found])
            if offset is None:
                break
        self._shard.update(edge.UpdateOperation.delete_points_by_filter(within))

    def count(self) -> int:
        return self._shard.count(edge.CountRequest())

    def by_meaning(self, vector: Vectors, files: Sequence[str], limit: int) -> Scores:
        return self._search(edge.Query.Nearest(vector.tolist(), DENSE), _within(files), limit)

    def by_words(self, words: Weights, files: Sequence[str], limit: int) -> Scores:
        within = _within(files)
        rarity = edge.SearchParams(idf=edge.IdfParams(corpus=within))
        return self._search(edge.Query.Nearest(_sparse(words), SPARSE), within, limit, rarity)

    def cosines(
        self, vector: Vectors, ids: Sequence[int], files: Sequence[str] | None = None
    ) -> Scores:
        found = edge.HasIdCondition(set(ids))
        among = edge.Filter(must=[found] if files is None else [found, _within(files)])
        return self._search(edge.Query.Nearest(vector.tolist(), DENSE), among, len(ids))

    def settle(self) -> None:
        if (is_small := self.count() <= _REWRITTEN_UP_TO) != self._rewrites:
            self._shard.flush()
            self._shard.close()
            self._load(rewrites=is_small)  # Edge takes its settings only when it loads
        self._shard.optimize()
        self._shard.flush()

    def close(self) -> None:
        self._shard.close()

    def _search(
        self,
        query: edge.Query,
        within: edge.Filter,
        limit: int,
        params: edge.SearchParams | None = None,
    ) -> Scores:
        request = edge.QueryRequest(limit, query=query, filter=within, params=params)
        return {int(str(point.id)): point.score for point in self._shard.query(request)}


def _sparse(words: Weights) -> edge.SparseVector:
    return edge.SparseVector(list(words), list(words.values()))


def _within(files: Sequence[str]) -> edge.Filter:
    return edge.Filter(
        must=[edge.FieldCondition(FILE, match=edge.MatchAny(list(map(_key, files))))]
    )


@lru_cache(maxsize=100_000)
def _key(file: str) -> int:
    """A filter on numbers takes half the time of one on texts."""
    return int.from_bytes(hashlib.blake2b(file.encode(), digest_size=8).digest()) >> 1
