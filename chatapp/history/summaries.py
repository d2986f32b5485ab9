"""The rolling summary: a few parts, each covering more messages the older it is."""

from collections.abc import Awaitable, Callable, Sequence
from itertools import pairwise
from typing import TypedDict

from chatapp.conversations.models import Message
from chatapp.history.budget import ContextBudget
from chatapp.history.passages import spoken
from chatapp.llm.text import tidy
from chatapp.llm.tokens import at_most

MOST_PARTS = 3
# Of a longer backlog, as in an imported conversation, the older rest is left to recall.
_MOST_CHUNKS = 4
_SUMMARISE = (
    "Here is part of a conversation.\n\n{text}\n\n"
    "Summarise that conversation in {length}. Name the topics, and keep the facts and decisions "
    "that the user stated. Write in the language that the user writes in."
)
_MERGE = (
    "Here are two summaries of consecutive parts of a conversation.\n\n{text}\n\n"
    "Combine them into one summary of {length}, in their language. Keep the user's facts and "
    "decisions, and where they differ, the later."
)

Writer = Callable[[str, int], Awaitable[str]]
"""Asks the model, given a request and the most tokens to write."""


class Part(TypedDict):
    text: str
    messages: int  # how many it covers


def chunks(messages: Sequence[Message], budget: ContextBudget) -> list[list[Message]]:
    """The newest runs of messages that each fit one request, oldest first."""
    room = budget.context - budget.summary_part - at_most(_SUMMARISE) - 64
    runs: list[list[Message]] = []
    used = room
    for message in reversed(messages):
        size = at_most(_line(message, budget)) + 1
        if used + size > room:
            if len(runs) == _MOST_CHUNKS:
                break
            runs.append([])
            used = 0
        runs[-1].append(message)
        used += size
    return [run[::-1] for run in reversed(runs)]


async def extend(
    parts: Sequence[Part], chunk: Sequence[Message], budget: ContextBudget, write: Writer
) -> list[Part]:
    async def ask(template: str, text: str) -> str:
        length = f"at most {max(budget.summary_part * 2 // 3, 5)} words"
        return tidy(await write(template.format(text=text, length=length), budget.summary_part))

    extended = list(parts)
    transcript = "\n".join(filter(None, (_line(message, budget) for message in chunk)))
    if transcript and (text := await ask(_SUMMARISE, transcript)):
        extended.append(Part(text=text, messages=len(chunk)))
    if len(extended) > MOST_PARTS:
        # Each rewriting loses something, so a part is merged only once the next has grown to match
        # it, like the digits of a counter. The newest part is left alone.
        spans = [part["messages"] for part in extended[:-1]]
        at = next((at for at, (a, b) in enumerate(pairwise(spans)) if b >= a), len(spans) - 2)
        older, newer = extended[at : at + 2]
        text = await ask(_MERGE, f"{older['text']}\n\n{newer['text']}") or older["text"]
        extended[at : at + 2] = [Part(text=text, messages=older["messages"] + newer["messages"])]
    return extended


def _line(message: Message, budget: ContextBudget) -> str:
    text = " ".join(spoken(message)[: budget.context].split())
    while at_most(text) > budget.context // 6:
        text = text[: len(text) * 3 // 4]
    return text and f"{message.role.capitalize()}: {text}"
