"""History for a temporary chat: a sliding window, with nothing stored and no memory."""

import asyncio
from collections.abc import Sequence
from uuid import UUID

from chatapp.conversations.models import Message, Role
from chatapp.history.budget import ContextBudget
from chatapp.history.images import shown_to
from chatapp.history.prompt import Prompt, PromptMessage, PromptRequest, count_prompt
from chatapp.history.rendering import render
from chatapp.history.window import Window
from chatapp.knowledge.models import Source
from chatapp.knowledge.sources import WHOLE
from chatapp.llm import engine, tokens
from chatapp.llm.text import without_reasoning


async def slide(request: PromptRequest, room: int) -> Prompt | None:
    """The longest window that fits, or None if even the last message alone does not."""
    budget = ContextBudget(request.model.context_length)
    for start in await asyncio.to_thread(_starts, request.unsaved, budget.context):
        unsaved = request.unsaved[start:]
        said = [Message(role=m.role, content=m.content) for m in unsaved]
        days = {
            m.id: reply.day or request.today for m, reply in zip(said, unsaved[1:], strict=False)
        }
        window = Window(said, sources=_placed(request.sources, said), days=days)
        window = window.answered_on(request.today)
        messages = await shown_to(request.model, render(window, request.instructions, budget))
        length = await count_prompt(engine.client_for(request.model), request.model, messages)
        if length <= room:
            return Prompt(messages, length)
    return None


def _placed(rows: Sequence[Source], said: Sequence[Message]) -> dict[UUID, Sequence[Source]]:
    """Whole files go with the first message, where the engine has read them before."""
    first = next((message for message in said if message.role == Role.USER), said[-1])
    return {first.id: [row for row in rows if row.kind == WHOLE], said[-1].id: rows}


def _starts(messages: Sequence[PromptMessage], context: int) -> list[int]:
    """Where the window may begin.

    The marks are measured from the first message, so they stay put as the chat grows, and the
    window moves in large steps although nothing remembers where it was.
    """
    marks, since_mark = [0], 0
    for at, message in enumerate(messages):
        if message.role == "user" and since_mark >= context // 3:
            marks.append(at)
            since_mark = 0
        text = message.content if message.role == "user" else without_reasoning(message.content)
        since_mark += tokens.about(text) + 5
    return sorted({*marks[-6:], max(len(messages) - 1, 0)})
