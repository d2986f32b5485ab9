from typing import Annotated
from uuid import UUID

from ninja import Router
from pydantic import BaseModel, Field

from chatapp.api.auth import SignedIn
from chatapp.conversations.values import Storable
from chatapp.policies import appeals

router = Router()


class ModeratorNote(BaseModel):
    note: Annotated[str, Field(max_length=5000), Storable] = ""


@router.post("/cases/{case_id}/appeal", response={204: None})
def appeal_case(request: SignedIn, case_id: UUID, payload: ModeratorNote) -> None:
    appeals.appeal(request.auth, case_id, payload.note)


@router.post("/messages/{message_id}/report", response={204: None})
def report_reply(request: SignedIn, message_id: UUID, payload: ModeratorNote) -> None:
    appeals.report(request.auth, message_id, payload.note)
