"""One call, from the model's words to its result.

A step's status is saved before what it announces. So after a crash, one that is "running" may have
had its effect, and any other has either had none or has its result.
"""

import asyncio
import json
import logging
import re
from typing import Any
from uuid import uuid4

import jsonschema
from referencing import Registry

from chatapp.base.database import query
from chatapp.base.errors import UnavailableError
from chatapp.conversations.steps import MAX_NESTING, Step, nesting
from chatapp.policies import checks
from chatapp.tools import approvals, results
from chatapp.tools.errors import ToolError
from chatapp.tools.tool import Arguments, Tool, ToolContext, ToolOutput, shortened
from chatapp.tools.toolbox import Toolbox
from chatapp.turns.buffer import ReplyBuffer

logger = logging.getLogger(__name__)

MAX_ARGUMENTS = 100_000  # characters
_INTERRUPTED = (
    "This call was interrupted, and may or may not have taken effect. It was not repeated. "
    "Tell the user to check."
)
_DECLINED = "The user did not allow this call, so it was not made."
_UNANSWERED = "The user did not answer in time, so the call was not made."


async def propose(
    name: str, written: str, box: Toolbox, context: ToolContext, buffer: ReplyBuffer
) -> bool:
    """Add a step, which has failed already if the call cannot be made. False for a repeat."""
    tool = box.tools.get(name)
    # An external model may write anything.
    name = re.sub(r"[^A-Za-z0-9_-]", "", name)[:64] or "tool"
    at = len(buffer.progress.raw.lstrip("\n"))
    step = Step(id=uuid4(), name=name, title=tool.title if tool else name, arguments={}, at=at)
    try:
        step = step.model_copy(update={"arguments": await _arguments(written, context)})
        if tool:
            await asyncio.to_thread(_validate, step.arguments, tool)
    except ToolError as error:
        step = _failed(step, error, context)
    if _is_repeat(step, box, context):
        return False
    buffer.put(step)
    return True


async def carry_out(
    step: Step, box: Toolbox, context: ToolContext, buffer: ReplyBuffer, *, must_ask: bool
) -> None:
    tool = box.tools.get(step.name)
    if step.status == "running" and (tool is None or tool.has_side_effects):
        return buffer.put(_with(step, status="interrupted", result=_INTERRUPTED))
    if tool is None:
        error = ToolError(
            f"That tool is not available. These are: {', '.join(box.tools) or 'none'}."
        )
        return buffer.put(_failed(step, error, context))

    if must_ask or tool.needs_approval(step.arguments, context):
        await query(approvals.ask, context.user, step.id)
        buffer.put(_with(step, status="awaiting_approval"))
        if not (granted := await approvals.answer(context.user, step.id)):
            result = _UNANSWERED if granted is None else _DECLINED
            return buffer.put(_with(step, status="declined", result=result))

    buffer.put(step := _with(step, status="running", read_only=not tool.has_side_effects))
    if tool.has_side_effects:
        await buffer.passed_on()
    with buffer.timing("tools"):
        return buffer.put(await _run(step, tool, context))


def _is_repeat(step: Step, box: Toolbox, context: ToolContext) -> bool:
    """Reading again is none if something has been changed since."""
    changing = {name for name, tool in box.tools.items() if tool.has_side_effects}
    for old in reversed(context.earlier):
        if (old.name, old.arguments) == (step.name, step.arguments):
            return True
        if old.name in changing and step.name not in changing:
            break
    return False


async def _run(step: Step, tool: Tool, context: ToolContext) -> Step:
    try:
        try:
            output = await tool.run(step.arguments, context)
        except ToolError as error:  # It may quote a server, so it is moderated like a result.
            output = ToolOutput(str(error), failed=True)
        result = await results.of(output, context)
    except ToolError as error:
        return _failed(step, error, context)
    except UnavailableError:
        raise  # moderation is down, which ends the reply
    except Exception:
        logger.exception("The tool %s met an error.", tool.name)
        return _failed(step, ToolError("The tool met an error, which the log describes."), context)
    return _with(
        step,
        status="failed" if output.failed else "complete",
        result=f"Error: {result.text}" if output.failed else result.text,
        sources=result.sources,
        files=result.files,
        read_file_ids=list(output.read_file_ids),
    )


async def _arguments(written: str, context: ToolContext) -> Arguments:
    """They are shown to the person and sent to others, so the policy reads them first."""
    if len(written) > MAX_ARGUMENTS:
        raise ToolError(f"The arguments are longer than {MAX_ARGUMENTS:,} characters.")
    policy = context.policy

    try:
        parsed = json.loads(written or "{}")
        arguments = await asyncio.to_thread(checks.redacted_json, policy, parsed)
        text = json.dumps(arguments, ensure_ascii=False, allow_nan=False)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments are not one whole JSON object. Write them again, shorter.")
    if nesting(arguments) > MAX_NESTING:
        raise ToolError(f"The arguments are nested more than {MAX_NESTING} deep.")
    lines = text.replace("\\n", "\n")
    if (verdict := await checks.document(policy, lines, second=context.second_opinion())).blocked:
        raise ToolError(f"The call was not made. {verdict.reason}")
    return arguments


def _validate(arguments: Arguments, tool: Tool) -> None:
    schema = tool.function.parameters or {}
    kind = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
    try:
        # With a registry of its own, a `$ref` fetches nothing.
        kind(schema, registry=Registry()).validate(arguments)
    except jsonschema.ValidationError as error:
        raise ToolError(f"The arguments are wrong at {error.json_path}: {error.message}.") from None
    except Exception as error:  # noqa: BLE001 - a faulty schema can raise anything
        logger.info("The server alone checks calls of %s: %s", tool.name, type(error).__name__)


def _failed(step: Step, error: ToolError, context: ToolContext) -> Step:
    return _with(step, status="failed", result=f"Error: {shortened(str(error), context.room)}")


def _with(step: Step, **changes: Any) -> Step:
    return step.model_copy(update=changes)
