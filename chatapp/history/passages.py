"""A message as the pieces that can be kept or recalled on their own."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from chatapp.conversations import steps
from chatapp.conversations.models import Message, Role, Status
from chatapp.history import wording
from chatapp.llm.text import without_reasoning
from retrieval.terms import sentences

VERSION = 1
"""Stored vectors follow the order of passages, so raise this when the cutting changes."""

_LONGEST = 400  # characters; well inside the embedder's window
_MESSAGE_CHARACTERS = 40_000
# Beyond this a message is mostly pasted material, whose names and figures are not the person's.
_TYPED_CHARACTERS = 1500
_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class MessageChunk:
    depth: int  # of its message
    from_user: bool
    text: str
    is_statement: bool = False
    importance: float = 0


def spoken(message: Message) -> str:
    """What summaries and recall see of a message: no reasoning, and nothing that was blocked."""
    if message.status == Status.BLOCKED:
        return ""
    return message.content if message.role == Role.USER else without_reasoning(message.content)


def with_steps(message: Message) -> tuple[str, list[steps.Step]]:
    """A message as a prompt repeats it, and its calls.

    The reasoning that led to a call stays, or the engine would read every result again.
    """
    text = spoken(message)
    has_calls = message.role != Role.USER and message.status != Status.BLOCKED
    if not (has_calls and (made := steps.read(message.tool_calls))):
        return text, []
    working, rest = message.content[: made[-1].at], message.content[made[-1].at :]
    answer = without_reasoning(rest)
    if without_reasoning(working) + answer == text:  # unless a redaction has moved the text
        return working + answer, made
    return text, steps.shifted(made, len(message.content) - len(text))


def passages(message: Message) -> list[MessageChunk]:
    text = spoken(message)[:_MESSAGE_CHARACTERS]
    if message.role != Role.USER:
        spans = _group(text, by_sentence=False)
        return [MessageChunk(message.depth, False, text[start:end]) for start, end in spans]

    code = [block.span() for block in _CODE.finditer(text)]
    pasted = len(text) > _TYPED_CHARACTERS
    found = []
    for start, end in _group(text, by_sentence=True):
        piece = text[start:end]
        is_statement = wording.states(piece) and not any(a <= start < b for a, b in code)
        counts = is_statement and (not pasted or wording.is_personal(piece))
        importance = wording.importance(piece) if counts else 0
        found.append(MessageChunk(message.depth, True, piece, is_statement, importance))
    return found


def _group(text: str, *, by_sentence: bool) -> list[tuple[int, int]]:
    """Joins sentences up to the longest passage; `by_sentence`, only those that need it."""
    spans: list[tuple[int, int]] = []
    for start, end in sentences(text):
        if spans and end - spans[-1][0] <= _LONGEST:
            before, sentence = text[slice(*spans[-1])], text[start:end]
            if not by_sentence or _belongs_with(sentence, before):
                spans[-1] = (spans[-1][0], end)
                continue
        spans += _split(text, start, end)
    return spans


def _split(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > _LONGEST:
        space = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST)
        cut = space + 1 if space > 0 else start + _LONGEST
        yield start, cut
        start = cut
    yield start, end


def _belongs_with(sentence: str, before: str) -> bool:
    is_fragment = sentence.count(" ") < 2 and sentence.isascii() and not wording.asks(sentence)
    return before.endswith(":") or is_fragment or wording.continues(sentence)
