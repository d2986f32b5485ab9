"""The calculator checks the arithmetic that a model does in its head, in any language.

A wrong equation is mended before it is shown, and the model goes on from the right result. A figure
that comes with no working is checked after the reply. Each correction is a step.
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
from inference.client import EngineError
from inference.protocol import FunctionCall

logger = logging.getLogger(__name__)

_MOST_CORRECTIONS = 20
_SHORT_MESSAGE = 400  # characters; a longer exchange is about more than one figure
_SHORT_REPLY = 800
_FEWEST_DIGITS = 3

Pieces = AsyncGenerator[str | FunctionCall]


class SumCheck:
    def __init__(self, buffer: ReplyBuffer, can_continue: bool) -> None:
        """A model that cannot go on from our words is corrected at the end."""
        self._buffer, self._can_continue = buffer, can_continue
        self._prompt: Context | None = None
        self._checked: set[Fraction] = set()  # the results of equations
        self._notes: list[str] = []
        self.has_cut = False  # whether the last round was ended at a slip

    async def mended(self, pieces: Pieces, prompt: Context) -> Pieces:
        """Only the result of an equation is held back, for a few tokens."""
        self._prompt, self.has_cut = prompt, False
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

    async def ending(self, question: str, ask: Callable[[], Awaitable[str]]) -> str:
        """What must be added to the reply. `ask` has the model write the question as a sum."""
        reply = without_reasoning(self._buffer.progress.raw)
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
                    self._note(term, written)
        return "".join(self._notes)

    def _read(self, text: str, is_last: bool) -> tuple[str, str]:
        """What can be shown of `text`, and what has to wait."""
        raw = self._buffer.progress.raw
        for sign in equations.SIGN.finditer(text):
            before, after = raw + text[: sign.start()], text[sign.end() :]
            if (left := equations.sum_before(before)) is None or _is_in_code(before):
                continue
            if not (is_last or equations.is_whole(after)):
                return text[: sign.start()], text[sign.start() :]
            slip = equations.slip_in(left, sign[0], after)
            self._checked |= figures.values_in(slip.right if slip else equations.result_in(after))
            if slip is None or self._is_quoted(slip.written) or self._has_given_up():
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
        if not is_short or len(figures.digits(question)) < _FEWEST_DIGITS or "```" in reply:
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
        messages = self._prompt.messages if self._prompt else []
        given = "\n".join(message.text for message in messages if message.role != "assistant")
        wanted = figures.digits(numeral).strip("0")
        return any(
            figures.values_in(each) & figures.values_in(numeral)
            for each in set(figures.NUMERAL.findall(given))
            if figures.digits(each).strip("0") == wanted
        )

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


def _is_in_code(before: str) -> bool:
    return bool(before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2)
