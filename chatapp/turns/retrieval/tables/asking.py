"""The model fills in a query, and it is run."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import connection

from chatapp.base.database import query
from chatapp.base.text import paragraphs
from chatapp.conversations import tree
from chatapp.knowledge import sources, tables
from chatapp.knowledge.models import Source
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.policies import checks
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.retrieval import planning
from chatapp.turns.retrieval.tables import candidates, goals, prompt, results
from chatapp.turns.retrieval.tables.candidates import Candidate
from inference.protocol import Message
from retrieval.tables.querying import language, running

_TRIES = 2
_AGAIN = "Write the query for my message again, changed only if that is what I meant."
_FOLLOW_UP = "If this goes on from the last query, keep the filters that it does not change."
_EARLIER_MESSAGES = 4
_LONGEST_MESSAGE, _LONGEST_EARLIER = 600, 200  # characters


@dataclass(frozen=True)
class Earlier:
    """A query that an earlier message of this branch got."""

    key: tuple[str, int]
    asked: str
    filled: dict[str, Any]


def earlier(turn: TurnRequest) -> list[Earlier]:
    if turn.leaf is None or turn.leaf.parent_id is None:
        return []
    ids = [message.id for message in tree.branch(turn.leaf.parent_id, _EARLIER_MESSAGES)]
    rows = Source.objects.filter(message__in=ids, kind=sources.QUERY).order_by("message__depth")
    return [
        Earlier((str(row.file_id), row.data["table"]), row.message.content, row.data["filled"])
        for row in rows.select_related("message")
    ]


async def ask(
    turn: TurnRequest,
    model: ModelCard,
    buffer: ReplyBuffer,
    at_hand: Sequence[Candidate],
    said: Sequence[Message],
    before: Sequence[Earlier],
) -> Source | None:
    """The row that gives the result, or why there is none. None if the message needs no query."""
    if not at_hand:
        return None
    asked = said[-1].text
    chosen = await asyncio.to_thread(
        candidates.likeliest, at_hand, asked, [each.key for each in before[-1:]]
    )
    named: dict[str, Candidate] = {}
    texts, fields = [], {}
    for name, each in prompt.named(chosen).items():
        shown = prompt.shown_columns(each.table, " ".join(m.text for m in said if m.role == "user"))
        verdict = await checks.scanned(turn.policy, prompt.described(name, each.table, shown))
        # The schema repeats these names, so it has none that the policy redacts.
        columns = language.names(each.table)
        shown = [index for index in shown if columns[index] in verdict.text]
        if shown and not verdict.blocked:
            known = name if name in verdict.text else f"table {len(named) + 1}"
            named[known], fields[known] = each, (each.table, shown)
            texts.append(verdict.text)
    if not named:
        return None
    hints = await checks.scanned(turn.policy, await asyncio.to_thread(_hints, named, asked))
    messages = _chat(said, before, named, "" if hints.blocked else hints.text)
    messages[0].content = paragraphs([*texts, messages[0].text])
    shapes = prompt.response_format(fields)

    async def write(chat: Sequence[Message]) -> str:
        request = planning.request_for(turn, model, prompt.INSTRUCTION, chat)
        request.response_format = shapes
        return await planning.answer(turn, model, buffer, request, "Writing a query")

    return await answered(write, messages, named, said)


async def answered(
    write: Callable[[Sequence[Message]], Awaitable[str]],
    messages: Sequence[Message],
    named: Mapping[str, Candidate],
    said: Sequence[Message],
) -> Source | None:
    """The first query stands unless there is an objection to it, and the model writes another."""
    row, asked = None, [each.text for each in said[-_EARLIER_MESSAGES - 1 :]]
    for _ in range(_TRIES):
        filled = _object_in(written := await write(messages))
        # Without a schema, a model may copy the examples' name for the only table.
        only = next(iter(named.values())) if len(named) == 1 and "select" in filled else None
        if (candidate := named.get(str(filled.get("table")), only)) is None:
            break
        if filled.get("wants", prompt.ANSWER) != prompt.ANSWER or _is_everything(filled):
            break
        outcome = await asyncio.to_thread(_run, candidate, filled, said[-1].text)
        if row is None or not isinstance(outcome, str):
            row = await query(results.row, candidate, filled, outcome)
        if isinstance(outcome, str):
            break
        strayed = goals.objection(candidate.table, outcome.query, str(filled.get("goal")), asked)
        if not (objection := strayed or outcome.objection):
            break
        again = Message(role="user", content=f"{objection} {_AGAIN}")
        messages = [*messages, Message(role="assistant", content=written), again]
    return row


def _is_everything(filled: Mapping[str, Any]) -> bool:
    """As a model writes for "What is this about?", which reading serves better."""
    return filled.get("select") == ["*"] and not any(
        map(filled.get, ("where", "order_by", "limit"))
    )


def _chat(
    said: Sequence[Message], before: Sequence[Earlier], named: dict[str, Candidate], hints: str
) -> list[Message]:
    """An earlier query stands as the model's own answer, so that a follow-up only changes it."""
    names = {each.key: name for name, each in named.items()}
    filled = {q.asked: prompt.as_answer(names[q.key], q.filled) for q in before if q.key in names}
    *past, last = said[-_EARLIER_MESSAGES - 1 :]
    messages: list[Message] = []
    lines: list[str] = []
    for each in past:
        text = planning.ends(without_reasoning(each.text), _LONGEST_EARLIER)
        if each.role == "user" and each.text in filled:
            messages.append(Message(role="user", content=paragraphs([*lines, f"Message: {text}"])))
            messages.append(Message(role="assistant", content=filled[each.text]))
            lines = []
        else:
            lines.append(f"{'Earlier message' if each.role == 'user' else 'Its answer'}: {text}")
    message = f"Message: {planning.ends(last.text, _LONGEST_MESSAGE)}"
    return [
        *messages,
        Message(
            role="user", content=paragraphs([*lines, hints, message, _FOLLOW_UP * bool(messages)])
        ),
    ]


def _hints(named: dict[str, Candidate], asked: str) -> str:
    """The first rows do not show in which column a name stands, nor how it is spelt."""
    lines = []
    try:
        for name, each in named.items():
            with tables.on_disk(each.file) as path:
                found = prompt.mentioned(path, each.table, asked)
            lines += [f"{name}: {', '.join(found)}" if len(named) > 1 else ", ".join(found)] * bool(
                found
            )
    except tables.MissingError:  # A query will say so.
        return ""
    finally:
        connection.close()
    return "\n".join(["Cells that the message may mean:", *lines]) if lines else ""


def _object_in(answer: str) -> dict[str, Any]:
    """A server without schemas may put words or a fence around it."""
    text = without_reasoning(answer)
    try:
        found: dict[str, Any] = json.JSONDecoder().raw_decode(text, text.index("{"))[0]
    except ValueError:
        return {}
    return found


def _run(candidate: Candidate, filled: dict[str, Any], asked: str) -> running.Result | str:
    try:
        parsed = language.parse(candidate.table, filled, asked)
        with tables.on_disk(candidate.file) as path:
            return running.run(path, candidate.table, parsed)
    except (language.QueryError, tables.MissingError) as error:
        return str(error)
    finally:
        connection.close()
