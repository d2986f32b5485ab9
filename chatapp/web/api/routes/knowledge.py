import re
from typing import Any
from uuid import UUID

from django.db.models import QuerySet
from django.db.models.functions import Lower
from django.http import StreamingHttpResponse
from ninja import File, Router, UploadedFile

from chatapp.accounts.models import User
from chatapp.base.errors import InvalidError, NotFoundError
from chatapp.base.text import storable
from chatapp.conversations import access as chats
from chatapp.knowledge import access, attaching, bases, choices, files, models, search
from chatapp.web import serving
from chatapp.web.api import file_schemas
from chatapp.web.api.auth import SignedIn
from chatapp.web.api.present import stored_file
from chatapp.web.api.schemas import StoredFile

router = Router(tags=["knowledge"])

_PAGE = 200
_PASSAGES = 10


@router.post("/files", response=StoredFile)
def upload_file(request: SignedIn, file: File[UploadedFile], temporary: bool = False) -> StoredFile:
    keep = files.TEMPORARY if temporary else files.UNSENT
    return stored_file(request.auth.pk, files.store(request.auth, file.name or "", file, keep=keep))


@router.get("/files/{file_id}", response=StoredFile)
def get_file(request: SignedIn, file_id: str) -> StoredFile:
    return stored_file(request.auth.pk, access.file(request.auth, file_id))


@router.delete("/files/{file_id}", response={204: None})
def delete_file(request: SignedIn, file_id: str, if_unsent: bool = False) -> None:
    files.delete(request.auth, file_id, if_unsent=if_unsent)


@router.delete("/messages/{message_id}/files/{file_id}", response={204: None})
def remove_sent_file(request: SignedIn, message_id: UUID, file_id: str) -> None:
    attaching.remove(request.auth, message_id, file_id)


@router.post("/files/{file_id}/retry", response=StoredFile)
def retry_file(request: SignedIn, file_id: str) -> StoredFile:
    return stored_file(request.auth.pk, files.retry(request.auth, file_id))


@router.get("/files/{file_id}/content")
def open_file(request: SignedIn, file_id: str, download: bool = False) -> StreamingHttpResponse:
    return serving.original(access.original(request.auth, file_id), download=download)


@router.get("/knowledge-bases", response=file_schemas.KnowledgeBaseList)
def list_knowledge_bases(request: SignedIn) -> file_schemas.KnowledgeBaseList:
    user = request.auth
    return file_schemas.KnowledgeBaseList(
        items=_shown(user, access.bases(user).order_by(Lower("name"), "created_at")),
        groups=[file_schemas.Group(id=group.pk, name=group.name) for group in access.groups(user)],
    )


@router.post("/knowledge-bases", response=file_schemas.KnowledgeBase)
def create_knowledge_base(
    request: SignedIn, payload: file_schemas.NewKnowledgeBase
) -> file_schemas.KnowledgeBase:
    return _one(request.auth, bases.create(request.auth, **payload.model_dump()))


@router.get("/knowledge-bases/{base_id}", response=file_schemas.KnowledgeBase)
def get_knowledge_base(request: SignedIn, base_id: str) -> file_schemas.KnowledgeBase:
    return _one(request.auth, access.base(request.auth, base_id))


@router.patch("/knowledge-bases/{base_id}", response=file_schemas.KnowledgeBase)
def change_knowledge_base(
    request: SignedIn, base_id: str, payload: file_schemas.KnowledgeBasePatch
) -> file_schemas.KnowledgeBase:
    values = payload.model_dump(exclude_none=True)
    return _one(
        request.auth, bases.change(request.auth, base_id, expected=payload.expected, **values)
    )


@router.delete("/knowledge-bases/{base_id}", response={204: None})
def delete_knowledge_base(request: SignedIn, base_id: str) -> None:
    bases.delete(request.auth, base_id)


@router.get("/knowledge-bases/{base_id}/files", response=file_schemas.FileList)
def list_knowledge_files(
    request: SignedIn,
    base_id: str,
    after: str = "",
    q: str = "",
) -> file_schemas.FileList:
    held = models.File.objects.filter(entries__base=access.base(request.auth, base_id))
    if not re.fullmatch("[0-9]{0,9}", after):
        raise InvalidError("The place to continue from is not one that Hearth gave.")
    named = held.filter(name__icontains=storable(q[: models.NAME_LENGTH])).order_by(
        Lower("name"), "created_at"
    )
    start = int(after or 0)
    rows = list(named[start : start + _PAGE + 1])
    following = str(start + _PAGE) if len(rows) > _PAGE else None
    items = [stored_file(request.auth.pk, row) for row in rows[:_PAGE]]
    return file_schemas.FileList(items=items, next=following)


@router.post("/knowledge-bases/{base_id}/files", response=StoredFile)
def upload_knowledge_file(
    request: SignedIn, base_id: str, file: File[UploadedFile], if_exists: bases.IfExists = "keep"
) -> StoredFile:
    base = access.own_base(request.auth, base_id)
    return stored_file(request.auth.pk, bases.upload(base, file.name or "", file, if_exists))


@router.delete("/knowledge-bases/{base_id}/files/{file_id}", response={204: None})
def remove_knowledge_file(request: SignedIn, base_id: str, file_id: str) -> None:
    bases.remove(access.own_base(request.auth, base_id), file_id)


@router.post("/knowledge-bases/{base_id}/search", response=file_schemas.PassageList)
def search_knowledge_base(
    request: SignedIn, base_id: str, payload: file_schemas.PassageQuery
) -> file_schemas.PassageList:
    file_ids = access.searchable(request.auth, [access.base(request.auth, base_id).pk])
    items = [
        file_schemas.PassageHit(
            file_id=hit.passage.file_id,
            filename=hit.passage.file.name,
            page=hit.passage.page,
            heading=hit.passage.heading,
            text=hit.passage.text,
            score=hit.score,
        )
        for hit in search.ranked(payload.query, file_ids, _PASSAGES)
    ]
    return file_schemas.PassageList(items=items)


@router.get("/conversations/{conversation_id}/knowledge-bases", response=file_schemas.ChosenBases)
def get_conversation_bases(request: SignedIn, conversation_id: UUID) -> file_schemas.ChosenBases:
    user, conversation = request.auth, chats.conversation(request.auth, conversation_id)
    _, lost = choices.of_chat(user, conversation.id)
    return file_schemas.ChosenBases(ids=choices.chosen(user, conversation), lost=lost)


@router.put("/conversations/{conversation_id}/knowledge-bases", response=file_schemas.ChosenBases)
def choose_conversation_bases(
    request: SignedIn, conversation_id: UUID, payload: file_schemas.KnowledgeBaseChoice
) -> file_schemas.ChosenBases:
    choices.choose(request.auth, chats.conversation(request.auth, conversation_id), payload.ids)
    return get_conversation_bases(request, conversation_id)


@router.delete("/conversations/{conversation_id}/knowledge-bases/lost", response={204: None})
def forget_lost_bases(request: SignedIn, conversation_id: UUID) -> None:
    choices.forget_lost(request.auth, chats.conversation(request.auth, conversation_id))


@router.get("/projects/{project_id}/knowledge-bases", response=file_schemas.ChosenBases)
def get_project_bases(request: SignedIn, project_id: UUID) -> file_schemas.ChosenBases:
    user, project = request.auth, chats.project(request.auth, project_id)
    lost = choices.has_lost(user, project)
    return file_schemas.ChosenBases(ids=choices.chosen(user, project), lost=lost)


@router.put("/projects/{project_id}/knowledge-bases", response=file_schemas.ChosenBases)
def choose_project_bases(
    request: SignedIn, project_id: UUID, payload: file_schemas.KnowledgeBaseChoice
) -> file_schemas.ChosenBases:
    choices.choose(request.auth, chats.project(request.auth, project_id), payload.ids)
    return get_project_bases(request, project_id)


def _one(user: User, base: models.KnowledgeBase) -> file_schemas.KnowledgeBase:
    shown = _shown(user, access.bases(user).filter(pk=base.pk))
    if not shown:
        raise NotFoundError("This knowledge base has just been deleted.")
    return shown[0]


def _shown(user: User, rows: QuerySet[models.KnowledgeBase]) -> list[file_schemas.KnowledgeBase]:
    def values(row: Any) -> dict[str, Any]:
        return {
            **vars(row),
            "owner": row.owner.username,
            "can_edit": row.owner_id == user.pk,
            "group_ids": [group.pk for group in row.groups.all()],
        }

    counted = bases.counted(rows).prefetch_related("groups")
    return [file_schemas.KnowledgeBase.model_validate(values(row)) for row in counted]
