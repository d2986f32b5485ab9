"""Getting an answer in words from a model that has used tools, and would rather call again."""

import json
import re
from collections.abc import AsyncGenerator, Iterable, Sequence
from contextlib import aclosing
from dataclasses import replace

from chatapp.conversations.steps import Step
from chatapp.knowledge.models import Source
from chatapp.knowledge.sources import quoted
from chatapp.llm.text import without_reasoning
from chatapp.tools import asking, results
from chatapp.tools.calculator.tool import Calculator, in_words
from chatapp.tools.tool import shortened
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.context import Context
from inference.protocol import FunctionCall, Message

NO_ANSWER = "The model gave no answer in words."

_TAGS = ("<tool_call", "<tool_response")
_SHOWN = 1500  # of a result that stands in for the answer
_EXPLAIN = "That did not work. Tell me so and why, in a sentence or two."

Pieces = AsyncGenerator[str | FunctionCall]


class Copies:
    """Ends a round where the model writes a call, or a result, as if it were its answer."""

    def __init__(self, buffer: ReplyBuffer) -> None:
        self._buffer = buffer
        self.has_cut = False

    async def left_out(self, pieces: Pieces, tools: Iterable[str], only_opening: bool) -> Pieces:
        """`only_opening` is for a round that is likely the answer, which may be about such tags."""
        names = [f'{mark}{{"name": "{name}"' for name in tools for mark in ("", "[")]
        openings, held = (*_TAGS, "<document", *names), ""
        start, self.has_cut = len(self._buffer.progress.raw), False
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, FunctionCall):
                    yield piece
                    continue
                text, written = held + piece, self._buffer.progress.raw[start:]
                at = len(text)
                for found in re.finditer(r"[<{\[]", text):
                    before, rest = written + text[: found.start()], text[found.start() :]
                    if not is_reasoning(before):
                        is_open = not without_reasoning(before).strip()
                        marks = openings if is_open else () if only_opening else _TAGS
                        self.has_cut = rest.startswith(marks)
                        if self.has_cut or any(mark.startswith(rest) for mark in marks):
                            at = found.start()
                            break
                if at:
                    yield text[:at]
                if self.has_cut:
                    return
                held = text[at:]
        if held:
            yield held


def is_reasoning(raw: str) -> bool:
    """Whether it ends within a block of reasoning."""
    return not without_reasoning(f"{raw}\0").endswith("\0")


def as_documents(prompt: Context, calls: Sequence[Step], question: str, begun: str) -> Context:
    """The results as files come, in the person's message, with no call in sight to copy."""
    worked = any(call.status == "complete" for call in calls)
    shown = [call for call in calls if call.status == "complete" or call is calls[-1]]
    documents = [quoted(row) for call in shown for row in _rows(call)]
    parts = [results.FOUND, *documents, results.asked_again(question) if worked else _EXPLAIN]
    messages = asking.followed_by(asking.up_to_the_question(prompt.messages), "\n\n".join(parts))
    messages += [Message(role="assistant", content=begun)] if begun else []
    return replace(prompt, messages=messages)


def last_resort(calls: Sequence[Step]) -> str:
    """What the tool itself said, for a model that will not."""
    last = next((call for call in reversed(calls) if call.status == "complete"), calls[-1])
    if last.name == Calculator.function.name:  # whose errors say what is ambiguous
        return in_words(last)
    said = "\n\n".join(f"{each.title}\n{each.text}" for each in last.sources) or last.result
    text = shortened(said, _SHOWN)
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{NO_ANSWER} This is what the tool said:\n\n{fence}text\n{text}\n{fence}"


def _rows(call: Step) -> list[Source]:
    if call.sources:
        return [results.as_source(source) for source in call.sources]
    is_clear = call.name in (Calculator.function.name, "python") or not call.arguments
    asked = "" if is_clear else f"{json.dumps(call.arguments, ensure_ascii=False)}\n"
    return [Source(title=f"The result of {call.title}", text=asked + call.result)]
