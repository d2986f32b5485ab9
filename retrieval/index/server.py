"""A Qdrant server, through qdrant-client."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from qdrant_client import QdrantClient, models
from qdrant_client.http.exceptions import ApiException

from retrieval.bm25 import Weights
from retrieval.embedder import Vectors
from retrieval.index.base import DENSE, FILE, SPARSE, IndexUnavailableError, Point, Scores


def connect(url: str, key: str | None) -> QdrantClient:
    # Without `port=None`, the client would go to 6333 where the address means 443.
    return QdrantClient(url=url, port=None, api_key=key, timeout=30, check_compatibility=False)


def drop(client: QdrantClient, collection: str) -> None:
    with _explained():
        client.delete_collection(collection)


class ServerIndex:
    def __init__(self, client: QdrantClient, collection: str, dimensions: int) -> None:
        self._client, self._collection, self.dimensions = client, collection, dimensions
        dense = models.VectorParams(
            size=dimensions, distance=models.Distance.DOT, datatype=models.Datatype.FLOAT16
        )
        sparse = models.SparseVectorParams(modifier=models.Modifier.IDF)
        with _explained():
            if not client.collection_exists(collection):
                client.create_collection(collection, {DENSE: dense}, {SPARSE: sparse})
            client.create_payload_index(collection, FILE, models.PayloadSchemaType.KEYWORD)

    def add(self, points: Sequence[Point]) -> None:
        converted = [
            models.PointStruct(
                id=point.id,
                vector={DENSE: point.vector.tolist(), SPARSE: _sparse(point.words)},
                payload={FILE: point.file},
            )
            for point in points
        ]
        with _explained():
            self._client.upsert(self._collection, converted)

    def remove(self, files: Sequence[str], sparing: Sequence[int] = ()) -> None:
        within = _within(files)
        within.must_not = [models.HasIdCondition(has_id=list(sparing))] if sparing else None
        with _explained():
            self._client.delete(self._collection, within)

    def count(self) -> int:
        with _explained():
            return self._client.count(self._collection).count

    def by_meaning(self, vector: Vectors, files: Sequence[str], limit: int) -> Scores:
        params = models.SearchParams(hnsw_ef=256)
        return self._search(vector.tolist(), DENSE, _within(files), limit, params)

    def by_words(self, words: Weights, files: Sequence[str], limit: int) -> Scores:
        rarity = models.SearchParams(idf=models.IdfCorpusParams(corpus=_within(files)))
        return self._search(_sparse(words), SPARSE, _within(files), limit, rarity)

    def cosines(
        self, vector: Vectors, ids: Sequence[int], files: Sequence[str] | None = None
    ) -> Scores:
        found = models.HasIdCondition(has_id=list(ids))
        among = models.Filter(must=[found] if files is None else [found, _within(files)])
        return self._search(vector.tolist(), DENSE, among, len(ids), None)

    def settle(self) -> None:
        """The server does this by itself."""

    def close(self) -> None:
        self._client.close()

    def _search(
        self,
        query: list[float] | models.SparseVector,
        using: str,
        within: models.Filter,
        limit: int,
        params: models.SearchParams | None,
    ) -> Scores:
        with _explained():
            found = self._client.query_points(
                self._collection,
                query,
                using,
                query_filter=within,
                search_params=params,
                limit=limit,
                with_payload=False,
            )
        return {int(point.id): point.score for point in found.points}


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        cause = " ".join(str(error).split())
        raise IndexUnavailableError(f"The Qdrant server failed or is down: {cause}") from error


def _sparse(words: Weights) -> models.SparseVector:
    return models.SparseVector(indices=list(words), values=list(words.values()))


def _within(files: Sequence[str]) -> models.Filter:
    return models.Filter(
        must=[models.FieldCondition(key=FILE, match=models.MatchAny(any=list(files)))]
    )
