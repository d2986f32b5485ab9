"""/v1/files: the same files that the page uploads."""

from datetime import timedelta
from typing import Annotated, Literal

from django.http import HttpRequest, HttpResponseBase
from django.http.multipartparser import MultiPartParserError
from pydantic import BaseModel, Field

from chatapp.accounts.models import User
from chatapp.base.text import storable
from chatapp.knowledge import access, files
from chatapp.knowledge.models import File
from chatapp.web import serving
from chatapp.web.v1.chunks import Json
from chatapp.web.v1.paging import page, parse_fields
from inference.protocol import MalformedError

_STATUS = {File.Status.READY.value: "processed", File.Status.FAILED.value: "error"}


class Upload(BaseModel):
    purpose: Literal["assistants", "batch", "fine-tune", "vision", "user_data", "evals"]
    seconds: Annotated[int, Field(ge=3600, le=2_592_000)] | None = Field(
        None, alias="expires_after[seconds]"
    )


def upload(user: User, request: HttpRequest) -> Json:
    """Upload a file

    Send `file` and `purpose` as multipart form data. The file is read in the background.
    """
    try:
        sent = request.FILES.get("file")
    except MultiPartParserError as error:
        raise MalformedError(None, f"The form cannot be read. {error}") from error
    if sent is None:
        raise MalformedError("file", "send it as multipart form data, with a file name.")
    asked = parse_fields(Upload, dict(request.POST.items()))
    keep = timedelta(seconds=asked.seconds) if asked.seconds else None
    file = files.store(user, sent.name or "", sent, keep=keep, purpose=asked.purpose)
    File.objects.filter(pk=file.pk).update(has_expiry=keep is not None)
    return _shown(file)


def list_files(user: User, request: HttpRequest) -> Json:
    """List your files"""
    own = access.files(user).filter(owner=user)
    if purpose := request.GET.get("purpose"):
        own = own.filter(purpose=storable(purpose))
    return page(request, own, _shown, limit=10_000)


def describe(user: User, _: HttpRequest, file_id: str) -> Json:
    """Describe a file"""
    return _shown(access.file(user, file_id))


def delete(user: User, _: HttpRequest, file_id: str) -> Json:
    """Delete a file

    It leaves every vector store, and its passages leave every chat.
    """
    files.delete(user, file_id)
    return {"id": file_id, "object": "file", "deleted": True}


def content(user: User, _: HttpRequest, file_id: str) -> HttpResponseBase:
    """Download a file

    Another person's document is refused if it has hidden content, or has not been read.
    """
    return serving.original(access.original(user, file_id), download=True)


def _shown(file: File) -> Json:
    return {
        "id": file.pk,
        "object": "file",
        "bytes": file.size,
        "created_at": int(file.created_at.timestamp()),
        "filename": file.name,
        "purpose": file.purpose,
        "status": _STATUS.get(file.status, "uploaded"),
    } | ({"status_details": file.error} if file.error else {})
