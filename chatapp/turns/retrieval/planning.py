"""The model says what it wants to read, in one short answer under a schema."""

import json
import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from chatapp.base.database import query
from chatapp.base.text import paragraphs, storable
from chatapp.conversations.values import Waiting
from chatapp.knowledge import outlines, sources
from chatapp.knowledge.models import File, Source
from chatapp.llm import engine, tokens
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.plans import usage
from chatapp.policies import checks
from chatapp.turns import generation, readiness
from chatapp.turns.buffer import Progress, ReplyBuffer
from chatapp.turns.piecework.brief import Length
from chatapp.turns.request import TurnRequest
from inference.client import BadRequestError
from inference.protocol import ChatRequest, JsonSchema, Message, ResponseFormat

logger = logging.getLogger(__name__)

Action = Literal["search", "pages", "sections", "summary", "all", "rewrite", "table", "nothing"]

_ANSWER_TOKENS = 200
_ALL_FILES = "all files"
_RANGE = "[0-9]{1,5}(-[0-9]{1,5})?"
_MOST_SECTIONS = 6
_LONGEST_MESSAGE, _LONGEST_EARLIER = 600, 200  # characters
_EARLIER_MESSAGES = 4
_LONGEST_OUTLINES = 1500  # tokens
_LANGUAGE = re.compile(r"\w{1,20}(?: \w{1,20})?")

INSTRUCTION = """\
You choose what to read of a user's files for their last message. Do not answer it. Write JSON.
"read" is one of:
search: the message asks for one fact. "what" is the whole question, clear without the chat.
pages: it gives page numbers. "what" has them.
sections: it names a chapter or section. "what" has the headings.
summary: to summarise whole files, or tell their main points.
all: it is broad: an opinion, problems, a comparison, everything of a kind.
rewrite: to translate, proofread or reword a whole file. "length" is "same", "shorter" or "longer".
table: sums, counts, rankings or rows of a table or spreadsheet.
nothing: thanks, small talk, or a change to your last reply.
Of several files, "file" is the one that the message is about, or "all files".

Who signs the lease? {"read": "search", "what": "Who signs the lease?", "language": "English"}
Og når? {"read": "search", "what": "When is the lease signed?", "language": "Norwegian"}
Explain p. 4 to 6 {"read": "pages", "what": "4-6"}
Cosa dice pagina 9? {"read": "pages", "what": "9"}
Résume la partie 3 {"read": "sections", "what": ["3. Costs"]}
Resume el informe {"read": "summary", "file": "report.pdf"}
Any weak points? {"read": "all"}
How do they differ? {"read": "all", "file": "all files"}
Ins Polnische, bitte {"read": "rewrite", "length": "same"}
Great, thank you {"read": "nothing"}"""
_FOLLOW_UP = "If you search, fill in what the last message leaves out from the earlier ones."


@dataclass(frozen=True)
class Plan:
    action: Action
    what: str = ""  # a query, page numbers or headings
    files: Sequence[File] = ()
    language: str = ""  # of the message
    length: Length = "same"  # of a rewriting


@dataclass(frozen=True)
class Question:
    files: Sequence[File]  # to choose from
    outlined: Sequence[File]  # those whose headings are listed too
    said: Sequence[Message]  # up to the message
    needs_files: bool
    has_tables: bool = False

    @property
    def actions(self) -> list[str]:
        barred = {"table": not self.has_tables, "nothing": self.needs_files}
        return [action for action in get_args(Action) if not barred.get(action)]


class _Answer(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    read: Action
    what: str | list[str] | None = None
    file: str = ""
    language: str = ""
    length: str | None = None


async def ask(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, question: Question, room: int
) -> Plan | None:
    """None if the model gave no plan. The outlines take a tenth of `room`."""
    named = _named(question.files)
    outlined = await _outlines(turn, question.outlined, min(room // 10, _LONGEST_OUTLINES))
    text = paragraphs([_listing(named, outlined), _chat(question.said)])
    request = request_for(turn, model, INSTRUCTION, [Message(role="user", content=text)])
    headings = [line.strip() for outline in outlined.values() for line in outline.splitlines()]
    # The model must copy a heading, unless it may need one that is not listed.
    is_listed = len(outlined) == len(named) and not any(map(outlines.is_rest, headings))
    headings = list(dict.fromkeys(headings)) if is_listed else []
    request.response_format = _format(list(named), question.actions, headings)
    return parsed(await answer(turn, model, buffer, request, "Choosing what to read"), named)


async def answer(
    turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer, request: ChatRequest, activity: str
) -> str:
    """Empty if the server refuses the request, also without its schema."""
    await readiness.load(model, buffer)
    buffer.wait(Waiting(reason="reading", detail=activity))
    written = await _answer(model, request)
    buffer.update(waiting=None)
    read = "".join(message.text for message in request.messages)
    await query(usage.count_tokens, turn.user, tokens.about(read + written))
    return written


def request_for(
    turn: TurnRequest, model: ModelCard, instruction: str, messages: Sequence[Message]
) -> ChatRequest:
    return engine.greedy_request(
        model,
        [Message(role="system", content=instruction), *messages],
        max_tokens=_ANSWER_TOKENS,
        priority=turn.priority or None,
        cache_salt=turn.user.cache_salt,
        cache_spill=False,
    )


def parsed(written: str, named: dict[str, File]) -> Plan | None:
    """A server without schemas may put words or a fence around it."""
    text = without_reasoning(written)
    try:
        found = _Answer.model_validate(json.JSONDecoder().raw_decode(text, text.index("{"))[0])
    except (ValueError, ValidationError):
        return None
    files = [file for name, file in named.items() if found.file in (name, _ALL_FILES)]
    what = ", ".join(found.what) if isinstance(found.what, list) else found.what or ""
    length: Length = next((each for each in get_args(Length) if each == found.length), "same")
    return Plan(found.read, storable(what).strip(), files, language_in(found.language), length)


def language_in(written: str) -> str:
    """It goes into a prompt as the person's own words."""
    return written if _LANGUAGE.fullmatch(written) else ""


async def _answer(model: ModelCard, request: ChatRequest) -> str:
    for attempt in (request, request.model_copy(update={"response_format": None})):
        try:
            # What this request waits for, or finds in the cache, is not the reply's.
            return await generation.whole(model, attempt, ReplyBuffer(Progress()))
        except BadRequestError as error:
            logger.info("A request for what to read was refused with %s.", error.status)
    return ""


def _named(files: Sequence[File]) -> dict[str, File]:
    named: dict[str, File] = {}
    for file in files:
        name = sources.label(file.name)
        named[f"{name} ({len(named) + 1})" if name in named else name] = file
    return named


async def _outlines(turn: TurnRequest, files: Sequence[File], room: int) -> dict[File, str]:
    found = {}
    for file in files:
        outline = await query(outlines.of, file, room // len(files))
        verdict = await checks.scanned(turn.policy, outline)
        if outline and not verdict.blocked:
            found[file] = verdict.text
    return found


def _listing(named: dict[str, File], outlined: dict[File, str]) -> str:
    lines = ["Files:"]
    for name, file in named.items():
        lines.append(f"- {name}" + (f", {file.pages} pages" if file.pages else ""))
        if file in outlined:
            lines.append(sources.quoted(Source(title="its headings", text=outlined[file])))
    return "\n".join(lines)


def _chat(said: Sequence[Message]) -> str:
    *earlier, last = said[-_EARLIER_MESSAGES - 1 :]
    lines = [
        f"{each.role}: {ends(without_reasoning(each.text), _LONGEST_EARLIER)}" for each in earlier
    ]
    message = f"Last message: {ends(last.text, _LONGEST_MESSAGE)}"
    return paragraphs(["\n".join(["Earlier:", *lines]), message, _FOLLOW_UP]) if lines else message


def ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} … {text[-most // 2 :]}"


def _format(
    names: Sequence[str], actions: Sequence[str], headings: Sequence[str]
) -> ResponseFormat:
    """Each action has only the fields that it needs, since writing is slow."""
    # A search covers all files. It is told the one that is meant only to find a table.
    nameless = {"nothing"} if "table" in actions else {"nothing", "search"}
    heading = {"enum": headings} if headings else {"type": "string"}
    whats = {
        "search": {"type": "string"},
        "pages": {"type": "string", "pattern": f"^{_RANGE}(, {_RANGE}){{0,9}}$"},
        "sections": {"type": "array", "items": heading, "minItems": 1, "maxItems": _MOST_SECTIONS},
    }
    shapes = []
    for action in actions:
        fields: dict[str, Any] = {"read": {"const": action}}
        if action in whats:
            fields["what"] = whats[action]
        if action == "search":
            fields["language"] = {"type": "string"}
        if action == "rewrite":
            fields["length"] = {"enum": list(get_args(Length))}
        if len(names) > 1 and action not in nameless:
            fields["file"] = {"enum": [*names, _ALL_FILES]}
        closed = {"required": list(fields), "additionalProperties": False}
        shapes.append({"type": "object", "properties": fields, **closed})
    schema = JsonSchema(name="reading", schema_={"type": "object", "anyOf": shapes})
    return ResponseFormat(type="json_schema", json_schema=schema)
