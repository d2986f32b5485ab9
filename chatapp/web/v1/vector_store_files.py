"""/v1/vector_stores/ID/files and /file_batches."""

import secrets
from typing import Annotated

from django.db.models import Count, Min, Q, QuerySet
from django.http import HttpRequest
from pydantic import BaseModel, Field

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import NotFoundError
from chatapp.base.text import storable
from chatapp.knowledge import access, bases
from chatapp.knowledge.models import PENDING, Entry, File
from chatapp.web.api.schemas import Id
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.filters import Attributes
from chatapp.web.v1.paging import page
from chatapp.web.v1.vector_stores import file_counts
from inference.protocol import MalformedError

_STATUSES: dict[str, tuple[str, ...]] = {
    "in_progress": PENDING,
    "completed": (File.Status.READY,),
    "failed": (File.Status.FAILED,),
    "cancelled": (),
}


class FileAttributes(BaseModel):
    attributes: Attributes | None = None


class NewStoreFile(FileAttributes):
    file_id: Id


class NewFileBatch(FileAttributes):
    file_ids: Annotated[list[Id], Field(max_length=2000)] = []
    files: Annotated[list[NewStoreFile], Field(max_length=2000)] = []


def add(user: User, _: HttpRequest, store_id: str, body: NewStoreFile) -> Json:
    """Add a file to a vector store

    Hearth cuts every file along its own structure, so `chunking_strategy` is ignored.
    """
    base, file = access.own_base(user, store_id), access.own_file(user, body.file_id)
    return _shown(bases.add(base, file, attributes=body.attributes or {}))


def list_files(user: User, request: HttpRequest, store_id: str, batch_id: str = "") -> Json:
    """List files of a vector store"""
    rows = _batch(user, store_id, batch_id) if batch_id else _entries(user, store_id)
    if status := request.GET.get("filter"):
        if status not in _STATUSES:
            raise MalformedError("filter", f"must be one of {', '.join(_STATUSES)}.")
        rows = rows.filter(file__status__in=_STATUSES[status])
    return page(request, rows, _shown, key="file__id")


def describe(user: User, _: HttpRequest, store_id: str, file_id: str) -> Json:
    """Describe a file of a vector store"""
    return _shown(_entry(user, store_id, file_id))


def change(user: User, _: HttpRequest, store_id: str, file_id: str, body: FileAttributes) -> Json:
    """Set a file's attributes"""
    base, entry = access.own_base(user, store_id), _entry(user, store_id, file_id)
    return _shown(bases.add(base, entry.file, attributes=body.attributes or {}))


def remove(user: User, _: HttpRequest, store_id: str, file_id: str) -> Json:
    """Take a file out of a vector store"""
    bases.remove(access.own_base(user, store_id), file_id)
    return {"id": file_id, "object": "vector_store.file.deleted", "deleted": True}


def content(user: User, _: HttpRequest, store_id: str, file_id: str) -> Json:
    """Get a file's text, as it was read"""
    passages = _entry(user, store_id, file_id).file.passages.defer("vector")
    data = [{"type": "text", "text": passage.fresh_text} for passage in passages.iterator()]
    kind = "vector_store.file_content.page"
    return {"object": kind, "data": data, "has_more": False, "next_page": None}


@races.retried
def add_batch(user: User, request: HttpRequest, store_id: str, body: NewFileBatch) -> Json:
    """Add several files to a vector store"""
    base, batch_id = access.own_base(user, store_id), f"vsfb_{secrets.token_hex(12)}"
    named = [NewStoreFile(file_id=key, attributes=body.attributes) for key in body.file_ids]
    if not (named or body.files):
        raise MalformedError("file_ids", "give at least one file.")
    for new in [*named, *body.files]:
        file = access.own_file(user, new.file_id)
        bases.add(base, file, attributes=new.attributes or {}, batch=batch_id)
    return describe_batch(user, request, store_id, batch_id)


def describe_batch(user: User, _: HttpRequest, store_id: str, batch_id: str) -> Json:
    """Describe a batch of files"""
    counts = _batch(user, store_id, batch_id).aggregate(
        total=Count("pk"),
        reading=Count("pk", filter=Q(file__status__in=PENDING)),
        failed=Count("pk", filter=Q(file__status=File.Status.FAILED)),
        began=Min("created_at"),
    )
    return {
        "id": batch_id,
        "object": "vector_store.files_batch",
        "created_at": int(counts.pop("began").timestamp()),
        "vector_store_id": store_id,
        "status": "in_progress" if counts["reading"] else "completed",
        "file_counts": file_counts(**counts),
    }


def _entries(user: User, store_id: str) -> QuerySet[Entry]:
    return access.base(user, store_id).entries.select_related("file")


def _entry(user: User, store_id: str, file_id: str) -> Entry:
    if entry := _entries(user, store_id).filter(file=storable(file_id)).first():
        return entry
    raise NotFoundError("There is no such file.")


def _batch(user: User, store_id: str, batch_id: str) -> QuerySet[Entry]:
    rows = _entries(user, store_id).filter(batch=storable(batch_id))
    if not rows.exists():
        raise NotFoundError("There is no such batch.")
    return rows


def _shown(entry: Entry) -> Json:
    file = entry.file
    return {
        "id": file.pk,
        "object": "vector_store.file",
        "created_at": int(entry.created_at.timestamp()),
        "vector_store_id": entry.base_id,
        "usage_bytes": file.size,
        "status": next(name for name, ours in _STATUSES.items() if file.status in ours),
        "last_error": {"code": "invalid_file", "message": file.error}
        if file.status == File.Status.FAILED
        else None,
        "attributes": entry.attributes,
    }
