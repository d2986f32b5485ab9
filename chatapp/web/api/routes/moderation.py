from typing import Annotated
from uuid import UUID

from ninja import Router
from pydantic import BaseModel, Field

from chatapp.catalog import judges
from chatapp.conversations.values import Storable, Value
from chatapp.llm import engine
from chatapp.policies import appeals, disclosure, redactions
from chatapp.policies.access import for_user
from chatapp.web.api.auth import SignedIn
from chatapp.web.api.schemas import MAX_CONTENT

router = Router()


class ModeratorNote(BaseModel):
    note: Annotated[str, Field(max_length=5000), Storable] = ""


class Unsent(BaseModel):
    text: Annotated[str, Field(max_length=MAX_CONTENT), Storable]


class RedactionList(Value):
    items: list[redactions.Redaction]


class DisclosureList(Value):
    items: list[disclosure.Disclosure]


@router.post("/redactions", response=RedactionList)
def preview_redactions(request: SignedIn, payload: Unsent) -> RedactionList:
    policy = for_user(request.auth)
    second = judges.second_opinion(request.auth, policy)
    found = engine.run(lambda _: redactions.preview(policy, payload.text, second))
    return RedactionList(items=found)


@router.get("/cases", response=DisclosureList)
def list_cases(request: SignedIn) -> DisclosureList:
    return DisclosureList(items=disclosure.outside_chats(request.auth))


@router.post("/cases/{case_id}/appeal", response={204: None})
def appeal_case(request: SignedIn, case_id: UUID, payload: ModeratorNote) -> None:
    appeals.appeal(request.auth, case_id, payload.note)


@router.post("/messages/{message_id}/report", response={204: None})
def report_reply(request: SignedIn, message_id: UUID, payload: ModeratorNote) -> None:
    appeals.report(request.auth, message_id, payload.note)
