from uuid import UUID

from django.http import HttpRequest
from ninja import Router

from chatapp.api import present, schemas
from chatapp.api.auth import SignedIn, caller
from chatapp.conversations import access, changes
from chatapp.policies.stored import shareable

router = Router()


@router.post("/conversations/{conversation_id}/shares", response=schemas.Share)
def create_share(
    request: SignedIn, conversation_id: UUID, payload: schemas.NewShare | None = None
) -> schemas.Share:
    public = payload is not None and payload.public
    return present.share(changes.share(request.auth, conversation_id, public=public))


@router.get("/shares", response=schemas.ShareList)
def list_shares(request: SignedIn, conversation_id: UUID | None = None) -> schemas.ShareList:
    shares = access.shares(request.auth).order_by("-created_at")
    if conversation_id:
        shares = shares.filter(conversation=access.conversation(request.auth, conversation_id))
    return schemas.ShareList(items=list(map(present.share, shares)))


@router.delete("/shares/{share_id}", response={204: None})
def revoke_share(request: SignedIn, share_id: str) -> None:
    access.share(request.auth, share_id).delete()


@router.get("/shared/{share_id}", response=schemas.Shared, auth=None)
def read_share(request: HttpRequest, share_id: str) -> schemas.Shared:
    """Only the words: traces quote memories and instructions, which are not shared."""
    share = access.shared_with(caller(request), share_id)
    messages = [
        schemas.SharedMessage.model_validate(message, from_attributes=True)
        for message in shareable(share.leaf_id)
    ]
    title = share.conversation.title
    return schemas.Shared(title=title, created_at=share.created_at, messages=messages)
