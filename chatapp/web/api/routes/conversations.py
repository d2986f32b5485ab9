from typing import Annotated, Any
from uuid import UUID

from ninja import Query, Router
from pydantic import BaseModel, Field

from chatapp.conversations import access, changes, pages, search
from chatapp.conversations.models import Conversation
from chatapp.conversations.values import ReplySettings, Storable
from chatapp.deletion import conversations as deletion
from chatapp.turns import warming
from chatapp.web.api import present, schemas
from chatapp.web.api.auth import SignedIn

router = Router()

Limit = Annotated[int, Field(ge=1, le=200)]


class ListQuery(BaseModel):
    cursor: str | None = None
    limit: Limit = 50
    archived: bool = False
    pinned: bool | None = None
    project_id: UUID | None = None


class PageQuery(BaseModel):
    before: UUID | None = None
    limit: Limit = present.PAGE


class SearchQuery(BaseModel):
    q: Annotated[str, Field(max_length=500), Storable]
    start: Annotated[int, Field(ge=0, le=1_000_000)] = 0


@router.get("/conversations", response=schemas.ConversationList)
def list_conversations(request: SignedIn, wanted: Query[ListQuery]) -> schemas.ConversationList:
    conversations = access.conversations(request.auth).filter(archived=wanted.archived)
    if wanted.pinned is not None:
        conversations = conversations.filter(pinned=wanted.pinned)
    if wanted.project_id:
        conversations = conversations.filter(
            project=access.project(request.auth, wanted.project_id)
        )
    page = pages.of_conversations(conversations, wanted.cursor, wanted.limit)
    return schemas.ConversationList(items=list(map(present.summary, page.items)), next=page.next)


@router.post("/conversations", response=schemas.Conversation)
def create_conversation(
    request: SignedIn, payload: schemas.NewConversation | None = None
) -> schemas.Conversation:
    new = payload or schemas.NewConversation()
    settings = new.settings or ReplySettings()
    return present.conversation(changes.create(request.auth, new.id, new.project_id, settings))


@router.get("/conversations/{conversation_id}", response=schemas.Conversation)
def get_conversation(
    request: SignedIn, conversation_id: UUID, page: Query[PageQuery]
) -> schemas.Conversation:
    conversation = access.conversation(request.auth, conversation_id)
    return present.conversation(conversation, page.before, page.limit)


@router.patch("/conversations/{conversation_id}", response=schemas.Summary)
def change_conversation(
    request: SignedIn, conversation_id: UUID, payload: schemas.ConversationPatch
) -> schemas.Summary:
    values: dict[str, Any] = payload.model_dump(exclude_none=True, exclude={"settings"})
    if "project_id" in payload.model_fields_set:
        values["project_id"] = payload.project_id
    return present.summary(
        changes.update(request.auth, conversation_id, payload.settings, payload.expected, **values)
    )


@router.delete("/conversations/{conversation_id}", response={204: None})
def delete_conversation(request: SignedIn, conversation_id: UUID) -> None:
    deletion.delete_conversation(request.auth, conversation_id)


@router.post("/conversations/{conversation_id}/branch", response=schemas.Conversation)
def switch_branch(
    request: SignedIn, conversation_id: UUID, payload: schemas.BranchChoice
) -> schemas.Conversation:
    conversation = changes.switch_branch(request.auth, conversation_id, payload.message_id)
    return present.conversation(conversation)


@router.post("/conversations/{conversation_id}/warm", response={204: None})
def warm_cache(request: SignedIn, conversation_id: UUID) -> None:
    warming.warm(request.auth, conversation_id)


@router.post("/drafts/warm", response={204: None})
def warm_draft(request: SignedIn, payload: schemas.Draft) -> None:
    """Has the engine read the files of a message while its words are still being typed."""
    user = request.auth
    project = access.project(user, payload.project_id) if payload.project_id else None
    conversation = Conversation(owner=user, project=project)
    if payload.conversation_id:
        conversation = access.conversation(user, payload.conversation_id)
    files, bases = payload.file_ids, payload.vector_store_ids
    warming.warm_draft(
        user,
        conversation,
        payload,
        files,
        bases,
        is_temporary=payload.temporary,
        time_zone=payload.time_zone,
    )


@router.get("/search", response=schemas.SearchResults)
def search_conversations(request: SignedIn, wanted: Query[SearchQuery]) -> schemas.SearchResults:
    page = search.search(request.auth, wanted.q, wanted.start)
    hits = [
        schemas.SearchHit(
            conversation=present.summary(hit.conversation),
            message_id=hit.message_id,
            snippet=schemas.Snippet(before=hit.before, match=hit.match, after=hit.after),
        )
        for hit in page.items
    ]
    return schemas.SearchResults(items=hits, next=page.next)
