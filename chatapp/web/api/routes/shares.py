from datetime import datetime
from uuid import UUID

from django.http import HttpRequest, StreamingHttpResponse
from ninja import Router
from pydantic import BaseModel, Field

from chatapp.conversations import access
from chatapp.conversations.values import Value
from chatapp.sharing import shares
from chatapp.web import serving
from chatapp.web.api.auth import SignedIn, caller
from chatapp.web.api.schemas import Name, Role

router = Router()

_LONGEST_TOKEN = 8_000_000  # about 50 characters a message, up to nearly all that a request holds


class NewShare(BaseModel):
    public: bool = False
    title: Name | None = None
    token: str | None = Field(
        None, max_length=_LONGEST_TOKEN, description="A preview's. Omitted: the chat as it is now."
    )


class Share(Value):
    id: str
    conversation_id: UUID
    title: str
    public: bool
    created_at: datetime


class ShareList(Value):
    items: list[Share]


class SharedChart(Value):
    id: str


class SharedMessage(Value):
    id: UUID
    role: Role
    content: str
    charts: list[SharedChart]
    files_left_out: int


class SharedView(Value):
    title: str
    messages: list[SharedMessage]
    withdrawn: int = Field(description="How many messages have gone since it was shared.")


class Shared(SharedView):
    created_at: datetime


class SharePreview(SharedView):
    token: str


@router.get("/conversations/{conversation_id}/shares/preview", response=SharePreview)
def preview_share(request: SignedIn, conversation_id: UUID) -> SharePreview:
    view, token = shares.preview(request.auth, conversation_id)
    return SharePreview.model_validate(vars(view) | {"token": token}, from_attributes=True)


@router.post("/conversations/{conversation_id}/shares", response=Share)
def create_share(
    request: SignedIn, conversation_id: UUID, payload: NewShare | None = None
) -> Share:
    link = shares.create(request.auth, conversation_id, **dict(payload or NewShare()))
    return Share.model_validate(link, from_attributes=True)


@router.get("/shares", response=ShareList)
def list_shares(request: SignedIn, conversation_id: UUID | None = None) -> ShareList:
    links = access.shares(request.auth).defer("excerpts").order_by("-created_at")
    if conversation_id:
        links = links.filter(conversation=access.conversation(request.auth, conversation_id))
    return ShareList.model_validate({"items": list(links)}, from_attributes=True)


@router.delete("/shares/{share_id}", response={204: None})
def revoke_share(request: SignedIn, share_id: str) -> None:
    shares.revoke(request.auth, share_id)


@router.get("/shared/{share_id}", response=Shared, auth=None)
def read_share(request: HttpRequest, share_id: str) -> Shared:
    link = shares.shared_with(caller(request), share_id)
    values = vars(shares.view(link)) | {"created_at": link.created_at}
    return Shared.model_validate(values, from_attributes=True)


@router.get("/shared/{share_id}/charts/{chart_id}", auth=None)
def open_shared_chart(request: HttpRequest, share_id: str, chart_id: str) -> StreamingHttpResponse:
    link = shares.shared_with(caller(request), share_id)
    return serving.original(shares.chart(link, chart_id), download=False, name="chart")
