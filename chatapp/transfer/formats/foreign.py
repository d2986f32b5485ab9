"""What other apps' messages are made of, and how those parts become one of Hearth's."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from chatapp.base.text import storable
from chatapp.conversations import steps
from chatapp.conversations.values import Citation
from chatapp.transfer.records import ConversationRecord, FileRecord, storable_throughout

MADE_BY_A_TOOL = "assistants_output"
_TOOL_NAME_LENGTH = 64  # what model servers take


class ForeignFile(FileRecord):
    content: bytes | None = None  # if the conversation itself holds it


class ForeignConversation(ConversationRecord):
    files: list[ForeignFile] = []
    left_out: dict[str, int] = {}  # how many of each kind, named for the person


@dataclass
class Extras:
    """What turns up beside a conversation's messages while they are read."""

    files: dict[str, ForeignFile] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)

    def file(self, key: str, name: str, *, made: bool, content: bytes | None = None) -> "Attached":
        if key not in self.files:
            purpose = MADE_BY_A_TOOL if made else "user_data"
            self.files[key] = ForeignFile(id=key, name=name, purpose=purpose, content=content)
        return Attached(key, made)


@dataclass(frozen=True)
class Reasoning:
    text: str

    def __bool__(self) -> bool:
        return bool(self.text)


@dataclass(frozen=True)
class Report:
    """Written after the reply that it belongs to, though the export lists it before."""

    text: str


@dataclass(frozen=True)
class Attached:
    file_id: str
    made: bool  # by the assistant


@dataclass(frozen=True)
class ToolUse:
    name: str
    arguments: object = None
    result: str = ""
    sources: Sequence[steps.WebSource] = ()
    failed: bool = False
    is_result: bool = False  # of the call before it, if there is one


Part = str | Reasoning | Report | Attached | ToolUse | Citation


def assemble(message_id: str, parts: Sequence[Part]) -> dict[str, Any]:
    """As fields of a MessageRecord."""
    reasoning = "\n\n".join(part.text for part in parts if isinstance(part, Reasoning) and part)
    texts = [f"<think>\n{reasoning}\n</think>"] if reasoning else []
    length = sum(len(text) for text in texts)
    calls: list[tuple[int, ToolUse]] = []
    for part in parts:
        if isinstance(part, str) and part:
            length += len(part) + 2 * bool(texts)
            texts.append(part)
        elif isinstance(part, ToolUse):
            if part.is_result and calls:
                calls[-1] = (calls[-1][0], _answered(calls[-1][1], part))
            else:
                calls.append((length, part))
    texts += dict.fromkeys(part.text for part in parts if isinstance(part, Report))

    attached = dict.fromkeys(part for part in parts if isinstance(part, Attached))
    made = [
        steps.MadeFile(name="", media_type="", size=0, file_id=part.file_id)
        for part in attached
        if part.made
    ]
    if made and not calls:  # A reply shows files only as those of a step.
        calls.append((0, ToolUse("files")))
    shown = [_step(f"{message_id} {n}", at, call) for n, (at, call) in enumerate(calls)]
    if made:
        shown[-1] = shown[-1].model_copy(update={"files": made})
    cited = {(c.filename, c.url, c.text): c for c in parts if isinstance(c, Citation)}
    return {
        "content": "\n\n".join(texts),
        "tool_calls": steps.stored(shown),
        "file_ids": [part.file_id for part in attached if not part.made],
        "citations": [citation.model_dump() for citation in cited.values()],
    }


def web_address(value: object) -> str:
    """Or nothing, for one that a link must not lead to."""
    return value if isinstance(value, str) and value.startswith(("http://", "https://")) else ""


def fenced(code: str, language: str = "") -> str:
    if not code.strip():
        return ""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", code))])
    label = language if language.isalnum() and language != "unknown" else ""
    return f"{fence}{label}\n{code}\n{fence}"


def readable(value: object) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    if steps.nesting(value) >= steps.MAX_NESTING:
        return "[Nested too deeply to show]"
    return json.dumps(value, ensure_ascii=False, indent=2)


def _answered(call: ToolUse, answer: ToolUse) -> ToolUse:
    return replace(
        call,
        result="\n\n".join(filter(None, [call.result, answer.result])),
        sources=[*call.sources, *answer.sources],
        failed=call.failed or answer.failed,
    )


def _step(key: str, at: int, call: ToolUse) -> steps.Step:
    arguments = call.arguments
    if not isinstance(arguments, dict) or steps.nesting(arguments) >= steps.MAX_NESTING:
        arguments = {"input": text} if (text := readable(arguments)) else {}
    return steps.Step(
        id=uuid5(NAMESPACE_OID, key),
        name=re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:_TOOL_NAME_LENGTH] or "tool",
        title=call.name or "a tool",
        arguments=storable_throughout(arguments),
        status="failed" if call.failed else "complete",
        # A step with no result would tell a model that it had been stopped.
        result=storable(call.result) or "The export holds no result.",
        sources=list({source.url: source for source in call.sources}.values()),
        at=at,
    )
