from typing import Annotated
from uuid import UUID

from asgiref.sync import async_to_sync
from ninja import Router
from pydantic import BaseModel, Field

from chatapp.accounts.models import User
from chatapp.base import races
from chatapp.base.errors import ForbiddenError
from chatapp.catalog import judges
from chatapp.conversations import access
from chatapp.conversations.steps import MadeFile
from chatapp.conversations.values import Storable, Value
from chatapp.plans.meters import Meters
from chatapp.policies import cooldowns
from chatapp.policies.access import for_user
from chatapp.tools import approvals, interpreter, program_files, results, toolbox
from chatapp.tools.errors import ToolError
from chatapp.tools.models import ToolSettings
from chatapp.web.api.auth import SignedIn

router = Router(tags=["tools"])

_SHOWN = 20_000  # characters of a run's output


class ToolCard(Value):
    name: str
    title: str
    summary: str


class ToolList(Value):
    items: list[ToolCard]


class Decision(BaseModel):
    approve: bool


class Program(BaseModel):
    code: Annotated[str, Field(max_length=interpreter.MAX_CODE), Storable]
    message_id: UUID | None = Field(None, description="The code sees the files of its branch.")


class ProgramResult(Value):
    output: str
    failed: bool
    files: list[MadeFile]


@router.get("/tools", response=ToolList)
def list_tools(request: SignedIn) -> ToolList:
    tools = toolbox.allowed(for_user(request.auth)).values()
    return ToolList(items=[ToolCard.model_validate(tool, from_attributes=True) for tool in tools])


@router.post("/tool-calls/{call_id}/decision", response={204: None})
def decide_call(request: SignedIn, call_id: UUID, body: Decision) -> None:
    approvals.decide(request.auth, call_id, granted=body.approve)


@router.post("/tools/python/run", response=ProgramResult)
def run_program(request: SignedIn, body: Program) -> ProgramResult:
    """Nothing of it is stored."""
    user, policy = request.auth, for_user(request.auth)
    if interpreter.Interpreter.function.name not in toolbox.allowed(policy):
        fault = ToolSettings.current().python and interpreter.tested().result()
        raise ForbiddenError(f"Python is off. {fault or 'Your admin can turn it on.'}")
    message = access.message(user, body.message_id) if body.message_id else None
    given = (
        program_files.of_message(user, message, body.code) if message else program_files.Inputs()
    )
    _admit(user)
    outcome = async_to_sync(interpreter.run)(user, body.code, given)
    second = judges.second_opinion(user, policy)
    try:
        output = async_to_sync(results.screened)(policy, second, outcome.text, _SHOWN)
    except ToolError as error:
        return ProgramResult(output=str(error), failed=True, files=[])
    return ProgramResult(output=output, failed=outcome.failed, files=results.whole(outcome.files))


@races.retried
def _admit(user: User) -> None:
    cooldowns.refuse_during(user)
    Meters(user).count_request()
