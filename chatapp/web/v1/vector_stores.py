"""/v1/vector_stores: a vector store is a knowledge base."""

from typing import Annotated, Any, Literal

from django.http import HttpRequest
from pydantic import BaseModel, Field

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.conversations.access import one
from chatapp.conversations.models import TITLE_LENGTH
from chatapp.conversations.values import Storable
from chatapp.knowledge import access, bases, search
from chatapp.knowledge.models import KnowledgeBase
from chatapp.web.api.file_schemas import Description, Query
from chatapp.web.api.schemas import Id
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.filters import Comparison, Compound, Key, Text
from chatapp.web.v1.paging import page

_UNNAMED = "Untitled"


class VectorStoreChange(BaseModel):
    name: Annotated[str, Field(max_length=TITLE_LENGTH), Storable] | None = None
    metadata: Annotated[dict[Key, Text], Field(max_length=16)] | None = None
    expires_after: None = Field(None, description="Not supported: a store lasts until deleted.")


class NewVectorStore(VectorStoreChange):
    description: Description | None = None
    file_ids: Annotated[list[Id], Field(max_length=500)] = []


class RankingOptions(BaseModel):
    ranker: Literal["none", "auto", "default-2024-11-15"] = "auto"
    score_threshold: Annotated[float, Field(ge=0, le=1)] = 0


class VectorStoreSearch(BaseModel):
    query: Query | Annotated[list[Query], Field(min_length=1, max_length=10)]
    max_num_results: Annotated[int, Field(ge=1, le=50)] = 10
    filters: Comparison | Compound | None = None
    ranking_options: RankingOptions = RankingOptions()


@races.retried
def create(user: User, _: HttpRequest, body: NewVectorStore) -> Json:
    """Create a vector store

    It is a knowledge base: chats can use it, and the page can share it.
    """
    values = body.model_dump(include={"description", "metadata"}, exclude_none=True)
    base = bases.create(user, body.name or _UNNAMED, **values)
    for file_id in body.file_ids:
        bases.add(base, access.own_file(user, file_id))
    return _one(base)


def list_stores(user: User, request: HttpRequest) -> Json:
    """List vector stores

    Your own, and those shared with your groups.
    """
    return page(request, bases.counted(access.bases(user)), _shown)


def describe(user: User, _: HttpRequest, store_id: str) -> Json:
    """Describe a vector store"""
    return _one(access.base(user, store_id))


def change(user: User, _: HttpRequest, store_id: str, body: VectorStoreChange) -> Json:
    """Change a vector store"""
    return _one(bases.change(user, store_id, **body.model_dump(exclude_none=True)))


def delete(user: User, _: HttpRequest, store_id: str) -> Json:
    """Delete a vector store

    Files that were uploaded through /v1/files are kept.
    """
    bases.delete(user, store_id)
    return {"id": store_id, "object": "vector_store.deleted", "deleted": True}


def search_store(user: User, _: HttpRequest, store_id: str, body: VectorStoreSearch) -> Json:
    """Search a vector store

    By meaning and by words. The ranker `none` skips the cross-encoder.
    """
    base = access.base(user, store_id)
    file_ids = access.searchable(user, [base.pk])
    if body.filters:
        described = base.entries.values_list("file", "attributes")
        passing = {key for key, attributes in described if body.filters.passes(attributes)}
        file_ids = [key for key in file_ids if key in passing]
    queries = [body.query] if isinstance(body.query, str) else body.query
    options = body.ranking_options
    hits = search.ranked(
        " ".join(queries), file_ids, body.max_num_results, rerank=options.ranker != "none"
    )
    found = base.entries.filter(file__in={hit.passage.file_id for hit in hits})
    attributes = dict(found.values_list("file", "attributes"))
    data = [
        {
            "file_id": hit.passage.file_id,
            "filename": hit.passage.file.name,
            "page": hit.passage.page,
            "score": hit.score,
            "attributes": attributes.get(hit.passage.file_id, {}),
            "content": [{"type": "text", "text": hit.passage.text}],
        }
        for hit in hits
        if hit.score >= options.score_threshold
    ]
    return {
        "object": "vector_store.search_results.page",
        "search_query": queries,
        "data": data,
        "has_more": False,
        "next_page": None,
    }


def file_counts(total: int, reading: int, failed: int) -> Json:
    done = total - reading - failed
    return {
        "in_progress": reading,
        "completed": done,
        "failed": failed,
        "cancelled": 0,
        "total": total,
    }


def _one(base: KnowledgeBase) -> Json:
    return _shown(one(bases.counted(KnowledgeBase.objects.all()), base.pk))


def _shown(base: Any) -> Json:
    return {
        "id": base.pk,
        "object": "vector_store",
        "created_at": int(base.created_at.timestamp()),
        "name": base.name,
        "description": base.description,
        "usage_bytes": base.size,
        "file_counts": file_counts(base.file_count, base.reading_count, base.failed_count),
        "status": "in_progress" if base.reading_count else "completed",
        "last_active_at": None,
        "metadata": base.metadata,
    }
