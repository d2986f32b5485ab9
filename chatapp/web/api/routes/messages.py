from uuid import UUID

from asgiref.sync import async_to_sync
from ninja import Router

from chatapp.conversations import access
from chatapp.monitoring import ratings
from chatapp.turns import actions, preflight
from chatapp.turns.request import request_for
from chatapp.web.api import present, schemas, sending
from chatapp.web.api.auth import IdentifyAsync, SignedIn

router = Router()


@router.post(
    "/conversations/{conversation_id}/messages", response=schemas.Sent, auth=IdentifyAsync()
)
async def send_message(
    request: SignedIn, conversation_id: UUID, payload: schemas.NewMessage
) -> schemas.Sent:
    return await sending.send(request.auth, conversation_id, payload)


@router.get("/messages/{message_id}", response=schemas.Message)
def get_message(request: SignedIn, message_id: UUID) -> schemas.Message:
    return present.message(access.message(request.auth, message_id))


@router.delete("/messages/{message_id}", response={204: None})
def withdraw_message(request: SignedIn, message_id: UUID) -> None:
    actions.withdraw(request.auth, message_id)


@router.post("/messages/{message_id}/stop", response=schemas.Message)
def stop_reply(request: SignedIn, message_id: UUID) -> schemas.Message:
    return present.message(actions.stop(request.auth, message_id))


@router.post("/messages/{message_id}/regenerate", response=schemas.Message)
def regenerate_reply(
    request: SignedIn, message_id: UUID, payload: schemas.NewReply | None = None
) -> schemas.Message:
    return _another(request, message_id, payload, read_all=False)


@router.post("/messages/{message_id}/read-all", response=schemas.Message)
def read_all_and_reply(
    request: SignedIn, message_id: UUID, payload: schemas.NewReply | None = None
) -> schemas.Message:
    """Another reply, for which the model reads all of the files that this one read in part."""
    return _another(request, message_id, payload, read_all=True)


def _another(
    request: SignedIn, message_id: UUID, payload: schemas.NewReply | None, *, read_all: bool
) -> schemas.Message:
    user, new = request.auth, payload or schemas.NewReply()
    if new.model not in (None, "default"):
        async_to_sync(preflight.check)(request_for(user, None, new), new.model)
    reply = actions.regenerate(
        user, message_id, new, new_id=new.id, time_zone=new.time_zone, read_all=read_all
    )
    return present.message(reply)


@router.post("/messages/{message_id}/continue", response=schemas.Message)
def continue_reply(request: SignedIn, message_id: UUID) -> schemas.Message:
    return present.message(actions.resume(request.auth, message_id))


@router.put("/messages/{message_id}/feedback", response=schemas.Message)
def rate_reply(request: SignedIn, message_id: UUID, payload: schemas.Feedback) -> schemas.Message:
    return present.message(ratings.rate(request.auth, message_id, payload.rating, payload.comment))


@router.delete("/messages/{message_id}/feedback", response=schemas.Message)
def unrate_reply(request: SignedIn, message_id: UUID) -> schemas.Message:
    return present.message(ratings.unrate(request.auth, message_id))
