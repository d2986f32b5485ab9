"""/v1/moderations: how the caller's policy judges a text. Asking is no violation."""

import secrets
from typing import Annotated, Literal

from django.http import HttpRequest, JsonResponse
from pydantic import BaseModel, Field

from chatapp.base.database import query
from chatapp.base.errors import TooLongError
from chatapp.catalog import judges
from chatapp.plans.models import Kind
from chatapp.plans.slots import LAST_PRIORITY
from chatapp.policies import access, programs
from chatapp.web.v1.calls import ApiCall
from chatapp.web.v1.endpoint import endpoint, read
from inference.protocol import Items, MalformedError, Name
from safety import openai_result

MODEL = "hearth-moderation"
MAX_INPUTS = 2048
MAX_CHARACTERS = 1_000_000


class TextInput(BaseModel):
    type: Literal["text"]
    text: str


class ModerationRequest(BaseModel):
    input: str | Annotated[Items[str], Field(max_length=MAX_INPUTS)] | Items[TextInput]
    model: Name | None = Field(None, description="Ignored: the policy names the classifier.")


@endpoint("POST")
async def create(call: ApiCall, request: HttpRequest) -> JsonResponse:
    texts = _texts(await read(ModerationRequest, request))
    policy = await query(access.for_user, call.user)
    second = judges.second_opinion(call.user, policy, LAST_PRIORITY)
    async with call.metered(Kind.MODERATION, MODEL):
        verdicts = await programs.moderate(policy, texts, second)
    results = [openai_result(verdict) for verdict in verdicts]
    return JsonResponse({"id": f"modr-{secrets.token_hex(12)}", "model": MODEL, "results": results})


def _texts(body: ModerationRequest) -> list[str]:
    """Each string is an input of its own, but a list of parts is one."""
    given = [body.input] if isinstance(body.input, str) else body.input
    if not given:
        raise MalformedError("input", "it is empty.")
    texts = [each if isinstance(each, str) else each.text for each in given]
    if sum(map(len, texts)) > MAX_CHARACTERS:
        raise TooLongError(f"input: it can have {MAX_CHARACTERS:,} characters in all.")
    return texts if isinstance(given[0], str) else ["\n".join(texts)]
