"""A message as the pieces that can be kept or recalled on their own."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from chatapp.conversations import steps
from chatapp.conversations.models import Message, Role, Status
from chatapp.llm.text import without_reasoning
from retrieval.terms import QUESTION_MARKS, sentences

VERSION = 2
"""Stored vectors follow the order of passages, so raise this when the cutting changes."""

_LONGEST = 400  # characters; well inside the embedder's window
_MESSAGE_CHARACTERS = 40_000
_STATEMENT_BYTES = 200  # which hold about as much in any script
# Beyond this a message is mostly pasted material, whose names and figures are not the person's.
_TYPED_CHARACTERS = 1500
_CODE = re.compile(r"^```.*?(?:^```|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class MessageChunk:
    depth: int  # of its message
    from_user: bool
    text: str
    is_code: bool = False
    is_pasted: bool = False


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
        spans = _group(text, lambda _before, _sentence: True)
        return [MessageChunk(message.depth, False, text[start:end]) for start, end in spans]

    code = [block.span() for block in _CODE.finditer(text)]
    is_long = len(text) > _TYPED_CHARACTERS
    spans = _group(text, lambda before, sentence: not is_long and _belongs_with(before, sentence))
    return [
        MessageChunk(
            message.depth,
            True,
            text[start:end],
            is_code=any(a <= start < b for a, b in code),
            is_pasted=is_long and 0 < at < len(spans) - 1,  # The person speaks before or after it.
        )
        for at, (start, end) in enumerate(spans)
    ]


def asks(sentence: str) -> bool:
    return sentence.rstrip("\"'”»)!！ ").endswith(QUESTION_MARKS)


def _group(text: str, joins: Callable[[str, str], bool]) -> list[tuple[int, int]]:
    """Joins sentences, each with the space before it, up to the longest passage."""
    spans: list[tuple[int, int]] = []
    for start, end in sentences(text):
        first, last = spans[-1] if spans else (start, start)
        if spans and end - first <= _LONGEST and joins(text[first:last], text[last:end]):
            spans[-1] = (first, end)
        else:
            spans += _split(text, start, end)
    return spans


def _split(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    while end - start > _LONGEST:
        space = text.rfind(" ", start + _LONGEST // 2, start + _LONGEST)
        cut = space + 1 if space > 0 else start + _LONGEST
        yield start, cut
        start = cut
    yield start, end


def _belongs_with(before: str, sentence: str) -> bool:
    """A short run on one line stays together, since "He is called Rex" needs "I have a dog"."""
    if before.endswith((":", "：")):
        return "```" not in sentence
    is_short = len((before + sentence).encode()) <= _STATEMENT_BYTES
    return is_short and "\n" not in sentence and not asks(before) and not asks(sentence)
