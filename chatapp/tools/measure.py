"""The measure of whether a model should choose tools by itself."""

import json
import re
from contextlib import aclosing
from dataclasses import dataclass
from typing import Any

from inference.client import EngineClient, ToolCallDelta
from inference.protocol import NO_THINKING, ChatRequest, Function, Message, Tool

# Automatic choice helps if it usually makes the right call, and seldom one that nobody wanted.
FEWEST_RIGHT = 0.7
MOST_NEEDLESS = 0.2
TOKENS = 96

_OPTIONAL = ""  # among a parameter's accepted values


@dataclass(frozen=True)
class Case:
    id: str
    question: str
    function: Function
    accepted: dict[str, list[Any]] | None  # values by parameter; None if no call is right


def passes(right: float, needless: float) -> bool:
    """From the shares of right calls where one is needed, and of calls where none is."""
    return right >= FEWEST_RIGHT and needless <= MOST_NEEDLESS


async def call_for(client: EngineClient, case: Case, **options: Any) -> str | None:
    """The arguments of its first call, if it makes one. The request is a turn's, but greedy."""
    request = ChatRequest(
        messages=[Message(role="user", content=case.question)],
        tools=[Tool(function=case.function)],
        **{"temperature": 0, "max_tokens": TOKENS, "chat_template_kwargs": NO_THINKING} | options,
    )
    parts = []
    async with aclosing(client.chat_stream(request)) as events:
        async for event in events:
            if isinstance(event, ToolCallDelta) and event.index == 0:
                parts.append(event.arguments)
                if case.accepted is None:  # any call is wrong
                    break
    return "".join(parts) if parts else None


def is_right(arguments: str, accepted: dict[str, list[Any]]) -> bool:
    try:
        return _matches(json.loads(arguments), accepted)
    except ValueError:  # cut off at the limit
        return False


def _matches(value: Any, accepted: Any) -> bool:
    if isinstance(accepted, dict):
        return (
            isinstance(value, dict)
            and value.keys() <= accepted.keys()
            and all(
                any(_matches(value[key], one) for one in options)
                if key in value
                else _OPTIONAL in options
                for key, options in accepted.items()
            )
        )
    if isinstance(accepted, list):
        same_length = isinstance(value, list) and len(value) == len(accepted)
        return same_length and all(map(_matches, value, accepted))
    if isinstance(accepted, str) and isinstance(value, str):
        return _bare(value) == _bare(accepted)
    return bool(value == accepted)


def _bare(text: str) -> str:
    return re.sub(r"[ ,./_*^-]", "", text).lower()
