"""A small model that copies a passage, or translates a file, may copy our mark around it too."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from chatapp.knowledge import sources
from chatapp.llm.text import without_reasoning
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.request import TurnRequest
from chatapp.turns.tool_answers import is_reasoning

_OPENING, _CLOSING = '<document name="', "</document>"
_MARK = re.compile(rf'{_OPENING}[^"\n]*"(?: page="\d+")?>\n?|{_CLOSING}')
_UNFINISHED = re.compile(rf"{_OPENING}[^>\n]{{0,200}}")


def left_out(
    words: AsyncGenerator[str], turn: TurnRequest, buffer: ReplyBuffer
) -> AsyncGenerator[str]:
    """Only from a reply that begins with one, and not if the person wrote of such tags."""
    may_copy = sources.texts(turn.sources) and "<document" not in turn.question
    return _unmarked(words, buffer) if may_copy else words


async def _unmarked(words: AsyncGenerator[str], buffer: ReplyBuffer) -> AsyncGenerator[str]:
    held, is_copying = "", False
    async with aclosing(words):
        async for piece in words:
            ready, held = "", held + piece
            while (at := held.find("<")) >= 0:
                ready, held = ready + held[:at], held[at:]
                if is_copying or _precedes_the_answer(buffer.progress.raw + ready):
                    if mark := _MARK.match(held):
                        held, is_copying = held[mark.end() :], True
                        continue
                    if _may_become_a_mark(held):
                        break
                ready, held = f"{ready}<", held[1:]
            else:
                ready, held = ready + held, ""
            if ready:
                yield ready
    if held:
        yield held


def _precedes_the_answer(raw: str) -> bool:
    return not (is_reasoning(raw) or without_reasoning(raw).strip())


def _may_become_a_mark(text: str) -> bool:
    is_begun = _OPENING.startswith(text) or _CLOSING.startswith(text)
    return is_begun or bool(_UNFINISHED.fullmatch(text))
