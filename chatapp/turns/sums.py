"""The calculator checks the arithmetic that a model does in its head, in any language.

A wrong equation is mended before it is shown, and the model goes on from the right result. A figure
that comes with no working is checked after the reply. Each finding is a step. Where the model may
mean what it wrote, as in a quiz, that step is all, since a right reply must stay right.
"""

import json
import logging
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from fractions import Fraction
from uuid import uuid4

from chatapp.base.errors import RefusalError
from chatapp.conversations import steps
from chatapp.llm.text import without_reasoning
from chatapp.tools.calculator import equations, figures, guesses
from chatapp.tools.calculator.expressions import evaluate
from chatapp.tools.calculator.terms import Term
from chatapp.tools.calculator.tool import Calculator
from chatapp.tools.errors import ToolError
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.context import Context
from chatapp.turns.tool_answers import is_reasoning
from inference.client import EngineError
from inference.protocol import FunctionCall, Message

logger = logging.getLogger(__name__)

_MOST_CORRECTIONS = 20
_SHORT_MESSAGE = 400  # characters; a longer exchange is about more than one figure
_SHORT_REPLY = 800
_FEWEST_DIGITS = 3
_BLOCK = re.compile(r"```|~~~|^(?: {4}| *\t)", re.MULTILINE)  # of code

Pieces = AsyncGenerator[str | FunctionCall]


class SumCheck:
    def __init__(self, buffer: ReplyBuffer, question: str, can_continue: bool) -> None:
        """A model that cannot go on from our words is corrected at the end."""
        self._buffer, self._can_continue = buffer, can_continue
        self._question = question
        self._prompt: Context | None = None
        self._given: set[Fraction] | None = None  # the prompt's numbers, once they are needed
        self._worked_out: set[Fraction] = set()  # in this reply, from the chat's numbers
        self._checked: set[Fraction] = set()  # the results of equations
        self._notes: list[str] = []
        self.has_cut = False  # whether the last round was ended at a slip

    async def mended(self, pieces: Pieces, prompt: Context) -> Pieces:
        """Only the result of an equation is held back, for a few tokens."""
        self._prompt, self._given, self.has_cut = prompt, None, False
        held = ""
        async with aclosing(pieces):
            async for piece in pieces:
                if isinstance(piece, str):
                    ready, held = self._read(held + piece, is_last=False)
                else:
                    ready, held = self._read(held, is_last=True)
                if ready:
                    yield ready
                if self.has_cut:
                    return
                if isinstance(piece, FunctionCall):
                    yield piece
        if ready := self._read(held, is_last=True)[0]:
            yield ready

    async def ending(self, ask: Callable[[], Awaitable[str]]) -> str:
        """What must be added to the reply. `ask` has the model write the question as a sum."""
        question, reply = self._question, without_reasoning(self._buffer.progress.raw)
        if not self._notes and (written := self._unchecked(question, reply)):
            try:
                term = evaluate(json.loads(await ask())["expression"])
            except (
                ToolError,
                EngineError,
                RefusalError,
                ValueError,
                LookupError,
                TypeError,
            ) as error:
                logger.info("A figure was not checked: %s", type(error).__name__)
            else:
                if guesses.is_slip(written, term, question, reply):
                    is_sure = guesses.is_beyond_doubt(written, term, question)
                    (self._note if is_sure else self._add_step)(term, written)
        return "".join(self._notes)

    def _read(self, text: str, is_last: bool) -> tuple[str, str]:
        """What can be shown of `text`, and what has to wait."""
        raw = self._buffer.progress.raw
        for sign in equations.SIGN.finditer(text):
            before, after = raw + text[: sign.start()], text[sign.end() :]
            if (left := equations.sum_before(before)) is None or _is_in_code(before):
                continue
            if (is_thought := is_reasoning(before)) and not self._can_continue:
                continue
            if not (is_last or equations.is_whole(after)):
                return text[: sign.start()], text[sign.start() :]
            slip = equations.slip_in(left, sign[0], after, figures.values_in(self._question))
            values = figures.values_in(equations.result_in(after))
            self._checked |= values | figures.values_in(slip.right if slip else "")
            if is_of_chat := self._is_of_chat(left):
                self._worked_out |= values | figures.values_in(slip.right if slip else "")
            if slip is None or self._is_quoted(slip.written) or self._has_given_up():
                continue
            if equations.changes_currency(before, after):
                continue
            if not is_of_chat or self._may_be_meant(slip, before):
                if not is_thought:
                    self._add_step(slip.term, slip.written)
                continue
            if not self._can_continue:
                self._note(slip.term, slip.written)
                continue
            self._add_step(slip.term, slip.written)
            rest = after[slip.start + len(slip.written) :]
            kept = re.split(r"\d", rest)[0]  # what follows may build on the slip
            self.has_cut = not is_last or kept != rest
            kept = kept.rstrip(" ") if self.has_cut else kept  # a token begins with its space
            return text[: sign.end() + slip.start] + slip.right + kept, ""
        begun = re.search(r"\\(?:a(?:p(?:p(?:ro?)?)?)?)?\Z", text)  # of \approx
        return (text[: begun.start()], begun[0]) if begun and not is_last else (text, "")

    def _unchecked(self, question: str, reply: str) -> str:
        """The reply's last figure of its own, if that may be the answer to a sum."""
        is_short = len(question) <= _SHORT_MESSAGE and len(reply) <= _SHORT_REPLY
        if not is_short or len(figures.digits(question)) < _FEWEST_DIGITS or _BLOCK.search(reply):
            return ""
        if self._buffer.progress.finish_reason == "length":
            return ""
        long = (
            n for n in figures.NUMERAL.findall(reply) if len(figures.digits(n)) >= _FEWEST_DIGITS
        )
        own = [numeral for numeral in long if not self._is_quoted(numeral)]
        is_new = bool(own) and self._checked.isdisjoint(figures.values_in(own[-1]))
        return own[-1] if is_new and guesses.may_be_a_result(own[-1], question) else ""

    def _is_quoted(self, numeral: str) -> bool:
        """A figure that the person, a file or a tool gave is not the model's slip."""
        given = "\n".join(each.text for each in self._messages() if each.role != "assistant")
        return _gives(given, numeral)

    def _is_of_chat(self, left: str) -> bool:
        """A sum of numbers that the model made up is an example, and may be wrong on purpose."""
        if self._given is None:
            said = "\n".join(each.text for each in self._messages() if each.role != "system")
            self._given = figures.values_in("\n".join(set(figures.NUMERAL.findall(said))))
        return figures.is_made_of(left, self._given | self._worked_out)

    def _may_be_meant(self, slip: equations.Slip, before: str) -> bool:
        """The reply has given the right result already, or it quotes an earlier one's mistake."""
        replies = "\n".join(each.text for each in self._messages() if each.role == "assistant")
        return _gives(before, slip.right) or _gives(replies, slip.written)

    def _messages(self) -> list[Message]:
        """The prompt, less this reply's own words."""
        messages = self._prompt.messages if self._prompt else []
        asked = max((at for at, each in enumerate(messages) if each.role == "user"), default=0)
        return [each for at, each in enumerate(messages) if at < asked or each.role != "assistant"]

    def _has_given_up(self) -> bool:
        made = self._buffer.progress.steps
        return sum(step.name == steps.CORRECTION for step in made) >= _MOST_CORRECTIONS

    def _note(self, term: Term, written: str) -> None:
        self._add_step(term, written)
        self._notes.append(f"\n\nThe calculator corrects {written}: {str(term).replace('*', '×')}")

    def _add_step(self, term: Term, written: str) -> None:
        step = steps.Step(
            id=uuid4(),
            name=steps.CORRECTION,
            title=Calculator.title,
            arguments={"expression": term.reading, "written": written},
            status="complete",
            result=str(term),
            read_only=True,
            at=len(self._buffer.progress.raw.lstrip("\n")),
        )
        self._buffer.put(step)


def _gives(text: str, numeral: str) -> bool:
    wanted = figures.digits(numeral).strip("0")
    return any(
        figures.values_in(each) & figures.values_in(numeral)
        for each in set(figures.NUMERAL.findall(text))
        if figures.digits(each).strip("0") == wanted
    )


def _is_in_code(before: str) -> bool:
    """In a fence, between backticks, or on an indented line."""
    opened = ""
    for mark in re.findall(r"`+|~{3,}|\n", before):
        is_fence = len(opened) >= len("```")
        if not opened:
            opened = mark.strip()
        elif mark.startswith(opened) if is_fence else mark in (opened, "\n"):
            opened = ""
    return bool(opened or _BLOCK.match(before.rpartition("\n")[2]))
