"""A call and its result, as a reply stores and shows them, and as a model reads them."""

import json
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import Field, ValidationError

from chatapp.conversations.values import Value
from inference.protocol import FunctionCall, Message, ToolCall

StepStatus = Literal[
    "pending", "awaiting_approval", "running", "complete", "failed", "declined", "interrupted"
]
MAX_NESTING = 50  # of arguments; a step that is a few hundred deep cannot be written as JSON
CORRECTION = "calculator.correction"
"""The name of a step that shows a slip in the model's arithmetic. No call can have it."""
QUERY = "table.query"
"""That of one which shows a query of a table. The model has its result as a document."""
_OPEN = ("pending", "awaiting_approval", "running")
_STOPPED = "The call was stopped before it gave a result."
_IN_DOUBT = f"{_STOPPED} Whether it took effect is not known."
_NOT_MADE = "The reply was stopped before this call was made."
_FRAMING = re.compile(r"<(?=\s*/?\s*tool_(?:call|response))", re.IGNORECASE)


class WebSource(Value):
    title: str
    url: Annotated[str, Field(pattern=r"^https?://")]
    text: str


class MadeFile(Value):
    """Either stored, with an id, or given whole, where nothing may be stored."""

    name: str
    media_type: str
    size: int
    file_id: str | None = None
    base64: str | None = None


class Step(Value):
    id: UUID
    name: str
    title: str
    arguments: dict[str, Any]
    status: StepStatus = "pending"
    result: str = ""  # exactly what the model is given
    sources: list[WebSource] = []
    files: list[MadeFile] = []
    read_only: bool = False  # known once it runs: stopping it leaves nothing in doubt
    read_file_ids: list[str] = []  # deleting one of them deletes the result
    at: Annotated[int, Field(ge=0)] = 0  # how much of the reply had been written

    @property
    def is_open(self) -> bool:
        return self.status in _OPEN


def nesting(value: object) -> int:
    """How many lists and objects lie within each other."""
    depth, level = 0, [value]
    while containers := [each for each in level if isinstance(each, dict | list)]:
        level = [v for c in containers for v in (c.values() if isinstance(c, dict) else c)]
        depth += 1
    return depth


def read(stored: Iterable[Any]) -> list[Step]:
    """An imported reply may hold anything, and what is not a step is passed over."""
    steps = []
    for value in stored:
        with suppress(ValidationError):
            steps.append(Step.model_validate(value))
    return steps


def stored(steps: Iterable[Step]) -> list[dict[str, Any]]:
    return [step.model_dump(mode="json") for step in steps]


def shifted(steps: Iterable[Step], dropped: int) -> list[Step]:
    """For a reply that has lost so many characters at its start."""
    return [step.model_copy(update={"at": max(step.at - dropped, 0)}) for step in steps]


def closed(steps: Iterable[Step]) -> list[Step]:
    """For an imported reply, whose calls nobody here has checked, and which may have been made."""
    ended = {"status": "interrupted", "result": _IN_DOUBT}
    return [step.model_copy(update=ended) if step.is_open else step for step in steps]


def calls(steps: Iterable[Step]) -> list[Step]:
    return [step for step in steps if step.name not in (CORRECTION, QUERY)]


def quote_files(steps: Iterable[Step]) -> bool:
    return any(step.read_file_ids for step in steps)


def size_text(steps: Iterable[Step]) -> str:
    """A text with about as many tokens as the steps take in a prompt."""
    return "".join(message.model_dump_json(exclude_none=True) for message in unfold("", steps))


def unfold(text: str, steps: Iterable[Step]) -> Sequence[Message]:
    """A reply as the messages that it was written in: words, a call, its result, more words."""
    messages, start = [], 0
    for step in calls(steps):
        end, call_id = max(step.at, start), step.id.hex[:9]  # the one form that all servers take
        call = FunctionCall(
            name=step.name, arguments=json.dumps(step.arguments, ensure_ascii=False)
        )
        made = [ToolCall(id=call_id, function=call)]
        is_unmade = step.status in ("pending", "awaiting_approval")
        stopped = _STOPPED if step.read_only else _IN_DOUBT
        result = _FRAMING.sub("‹", step.result) or (_NOT_MADE if is_unmade else stopped)
        messages += [
            Message(role="assistant", content=text[start:end].strip(), tool_calls=made),
            Message(role="tool", content=result, tool_call_id=call_id),
        ]
        start = end
    return (
        [*messages, Message(role="assistant", content=text[start:])] if text[start:] else messages
    )
