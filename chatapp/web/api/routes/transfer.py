# ruff: noqa: A002 (ninja names the query parameter `format` after the argument)
from datetime import datetime
from typing import Literal
from uuid import UUID

from django.http import StreamingHttpResponse
from django.utils import timezone
from ninja import File, Router, Status, UploadedFile

from chatapp.conversations import access
from chatapp.conversations.values import Value
from chatapp.transfer import archive, exporting, markdown, models
from chatapp.transfer.jobs import start_import
from chatapp.web.api.auth import SignedIn
from chatapp.web.downloads import download

router = Router(tags=["transfer"])

Format = Literal["json", "markdown"]

_LISTED_IMPORTS = 20


class Import(Value):
    id: UUID
    filename: str
    status: Literal["queued", "checking", "importing", "complete", "failed"]
    progress: float
    source: Literal["", "chatgpt", "open-webui", "hearth"]
    total: int
    imported: int
    updated: int
    skipped: int
    empty: int
    damaged: int
    messages: int
    memories: int
    files: int
    knowledge_bases: int
    left_out: dict[str, int]
    whole: bool
    problems: list[str]
    error: str
    created_at: datetime


class ImportList(Value):
    items: list[Import]


@router.post("/imports", response={202: Import})
def create_import(request: SignedIn, file: File[UploadedFile]) -> Status[Import]:
    return Status(202, _shown(start_import(request.auth, file)))


@router.get("/imports", response=ImportList)
def list_imports(request: SignedIn) -> ImportList:
    newest = request.auth.imports.order_by("-created_at")[:_LISTED_IMPORTS]
    return ImportList(items=[_shown(report) for report in newest])


@router.get("/imports/{import_id}", response=Import)
def get_import(request: SignedIn, import_id: UUID) -> Import:
    return _shown(access.one(request.auth.imports.all(), import_id))


@router.get("/export")
def export_account(
    request: SignedIn, format: Format = "json", files: bool = True
) -> StreamingHttpResponse:
    user, stem = request.auth, f"hearth-{timezone.now():%Y-%m-%d}"
    if format == "markdown":
        return download(stem, "zip", lambda file: archive.write(user, file, with_files=files))
    document = exporting.export_account(user, exporting.Embedded() if files else exporting.Named())
    return download(stem, "json", lambda file: file.writelines(document))


@router.get("/conversations/{conversation_id}/export")
def export_conversation(
    request: SignedIn, conversation_id: UUID, format: Format = "json", files: bool = True
) -> StreamingHttpResponse:
    conversation = access.conversation(request.auth, conversation_id)
    stem = markdown.file_stem(conversation)
    if format == "markdown":
        text = markdown.as_markdown(conversation)
        return download(stem, "md", lambda file: file.write(text.encode()))
    carrier = exporting.Embedded() if files else exporting.Named()
    document = exporting.export_conversation(conversation, carrier)
    return download(stem, "json", lambda file: file.writelines(document))


def _shown(report: models.Import) -> Import:
    return Import.model_validate(report, from_attributes=True)
