"""The tools' side of a turn: they and the model alternate until it answers in words.

All that the loop knows is in the reply's steps, so another process can take it up at any point.
"""

import json
import logging
from collections.abc import AsyncGenerator
from contextlib import aclosing

from chatapp.conversations import steps
from chatapp.llm import tokens
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.policies import imported
from chatapp.tools import results, toolbox
from chatapp.tools.calculator.tool import Calculator, in_words, is_stated
from chatapp.tools.tool import Tool, ToolContext
from chatapp.turns import generation, tool_calls
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.context import assemble
from chatapp.turns.request import TurnRequest
from inference.client import BadRequestError
from inference.protocol import FunctionCall

logger = logging.getLogger(__name__)

MAX_STEPS = 6
_LONGEST_RESULT = 12_000  # characters
_SHORTEST_RESULT = 300
_TAGS = ("<tool_call", "<tool_response")
NO_ANSWER = "The model gave no answer in words. Open a step above to see what the tool said."


async def _unless_a_call(
    pieces: AsyncGenerator[str | FunctionCall], last: steps.Step
) -> AsyncGenerator[str | FunctionCall]:
    """A small model that has to answer may copy its last call or its result instead."""
    held = ""
    async with aclosing(pieces):
        async for piece in pieces:
            held += piece if isinstance(piece, str) else ""
            if not any(tag.startswith(held.lstrip()) for tag in _TAGS):
                break
        if held.lstrip().startswith(_TAGS):
            is_sum = last.name == Calculator.function.name  # whose errors say what is ambiguous
            yield in_words(last) if is_sum else NO_ANSWER
            return
        if held:
            yield held
        async for piece in pieces:
            yield piece


class ToolLoop:
    def __init__(self, turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
        """It reads the database."""
        self._turn, self._model, self._buffer = turn, model, buffer
        self._box = toolbox.for_reply(turn.policy, model, turn.settings.tool)
        self._question = imported.redacted([turn.leaf])[0].content if turn.leaf else turn.question
        self.offered = self._box.offered  # those that the model is told of
        self.may_call = True
        self._is_answered = False

    async def begin(self) -> str | None:
        """Use the tool that the person chose. Returns the whole reply, if it needs no model."""
        if self._buffer.progress.raw:
            return None
        if answer := await self._calculate():
            generation.note_first_token(self._turn, self._buffer)
            return answer
        await self._use_chosen_tool()
        return None

    async def next_round(self) -> bool:
        """Carry out the calls that are open. False once the model has answered."""
        if self._is_answered:
            return False
        await self._settle()
        self.may_call &= bool(self.offered) and len(self._buffer.progress.steps) < MAX_STEPS
        return True

    async def words_of(self, pieces: AsyncGenerator[str | FunctionCall]) -> AsyncGenerator[str]:
        """Pass on a round's words, and keep its calls for the next."""
        made: list[FunctionCall] = []
        progress = self._buffer.progress
        if progress.steps and not (self.may_call or progress.raw):
            pieces = _unless_a_call(pieces, progress.steps[-1])
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    if isinstance(piece, str):
                        yield piece
                    else:
                        made.append(piece)
        except BadRequestError as error:
            if not self.offered:
                raise
            logger.warning("%s answers without tools, which it refused: %s", self._model.id, error)
            self.offered = []
            return
        progress = self._buffer.progress
        self._is_answered = not (made and self.may_call) or progress.has_ended
        if not self._is_answered:
            if progress.raw.strip() and not progress.raw.endswith("\n\n"):
                yield "\n\n"
            # A model that only repeats itself has to answer now.
            room = MAX_STEPS - len(progress.steps)
            self.may_call = any([await self._propose(call) for call in made[:room]])

    async def _calculate(self) -> str | None:
        """The whole reply to plain arithmetic. A small model could miscopy the right result."""
        tool = self._box.tools.get(Calculator.function.name)
        if tool is None or self._turn.settings.tool not in (None, toolbox.AUTO, tool.name):
            return None
        if (arguments := tool.arguments_in(self._context(_LONGEST_RESULT))) is None:
            return None
        await self._propose(FunctionCall(name=tool.name, arguments=json.dumps(arguments)))
        await self._settle(_LONGEST_RESULT)
        return in_words(self._buffer.progress.steps[-1])

    def unstated_sum(self) -> str:
        """Whoever picked the calculator gets its result, even if the model miscopied it."""
        progress = self._buffer.progress
        sums = [step for step in progress.steps if step.name == Calculator.function.name]
        if self._turn.settings.tool != Calculator.function.name:
            return ""
        answer = without_reasoning(progress.raw)
        if not sums or sums[-1].status != "complete" or is_stated(sums[-1], answer):
            return ""
        return f"\n\nThe calculator's result: {in_words(sums[-1])}"

    async def _use_chosen_tool(self) -> None:
        name = self._turn.settings.tool
        if name is None or name in (toolbox.AUTO, toolbox.NONE):
            return
        if (tool := self._box.tools.get(name)) is None:  # it has been withdrawn: a step says so
            await self._propose(FunctionCall(name=name, arguments="{}"))
            return
        await self._settle()
        while len(made := self._buffer.progress.steps) < tool.tries:
            if made and made[-1].status != "failed":
                return
            if not await self._propose(FunctionCall(name=name, arguments=await self._fill(tool))):
                return
            await self._settle()

    async def _fill(self, tool: Tool) -> str:
        """The arguments of a tool that the person chose, as JSON."""
        context = self._context()
        if not context.earlier and (arguments := tool.arguments_in(context)):
            return json.dumps(arguments)
        prompt = await assemble(self._turn, self._model, self._buffer, self._box.offered)
        request = await generation.side_request(self._turn, self._model, prompt)
        await tool.ask(request, context)
        try:
            return tool.as_json(await generation.whole(self._model, request, self._buffer))
        except BadRequestError:
            if request.response_format is None:
                raise
            request.response_format.type = "json_object"  # The schema is beyond the server.
            request.response_format.json_schema = None
            return await generation.whole(self._model, request, self._buffer)

    async def _propose(self, call: FunctionCall) -> bool:
        return await tool_calls.propose(
            call.name, call.arguments, self._box, self._context(), self._buffer
        )

    async def _settle(self, room: int | None = None) -> None:
        buffer = self._buffer
        for step in buffer.progress.steps:
            if step.is_open:
                await tool_calls.carry_out(step, self._box, self._context(room), buffer)
        found = [results.as_source(one) for step in buffer.progress.steps for one in step.sources]
        buffer.citable = [row for row in buffer.citable if row.kind != "web"] + found

    def _context(self, room: int | None = None) -> ToolContext:
        """A result may take half of what is left of a third of the context."""
        made = self._buffer.progress.steps
        left = self._model.context_length // 3 - tokens.about(steps.size_text(made))
        room = room or min(max(3 * left // 2, _SHORTEST_RESULT), _LONGEST_RESULT)
        turn = self._turn
        return ToolContext(
            turn.user,
            turn.policy,
            turn.reply_id,
            turn.leaf,
            turn.file_ids,
            is_first=turn.leaf.depth == 0 if turn.leaf else len(turn.unsaved) == 1,
            chosen_tool=turn.settings.tool,
            question=self._question,
            room=room,
            earlier=made,
        )
