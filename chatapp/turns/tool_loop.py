"""The tools' side of a turn: they and the model alternate until it answers in words.

All that the loop knows is in the reply's steps, so another process can take it up at any point.
"""

import json
import logging
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing

from chatapp.base.database import query
from chatapp.base.jobs.registry import enqueue
from chatapp.catalog import judges
from chatapp.conversations import steps
from chatapp.judge.questions.tool import QUESTION as NEEDS_TOOL
from chatapp.judge.trials import key_of
from chatapp.knowledge import sources
from chatapp.llm import tokens
from chatapp.llm.cards import ModelCard
from chatapp.llm.text import without_reasoning
from chatapp.policies import imported
from chatapp.tools import asking, choosing, shortlist, toolbox
from chatapp.tools.calculator.tool import Calculator, in_words, is_miscopied, is_stated
from chatapp.tools.tool import Tool, ToolContext, shortened
from chatapp.turns import generation, tool_answers, tool_calls
from chatapp.turns.buffer import ReplyBuffer
from chatapp.turns.context import Context, assemble
from chatapp.turns.request import TurnRequest
from chatapp.turns.sums import SumCheck
from inference.client import BadRequestError
from inference.protocol import REASONING_CLOSE, FunctionCall

logger = logging.getLogger(__name__)

MAX_STEPS = 6
_LONGEST_RESULT = 12_000  # characters
_SHORTEST_RESULT = 300
_LONGEST_SUM = 64  # tokens
_JUDGED = 600  # characters of a message
_JUDGE_SECONDS = 20  # on a slow machine, telling the model of the tools instead takes as long


class ToolLoop:
    def __init__(self, turn: TurnRequest, model: ModelCard, buffer: ReplyBuffer) -> None:
        """It reads the database."""
        self._turn, self._model, self._buffer = turn, model, buffer
        self._box = toolbox.for_reply(turn.policy, model, turn.settings.tool)
        self._question = imported.redacted([turn.leaf])[0].content if turn.leaf else turn.question
        self.offered = self._box.offered  # those that the model is told of
        self.may_call = True
        self._is_answered = False
        self._insisted_at: int | None = None  # how much had been written before the last round
        self._prompt: Context | None = None
        checks_sums = Calculator.function.name in self._box.tools
        sums = SumCheck(buffer, self._question, can_continue=not model.external)
        self._sums = sums if checks_sums else None
        self._has_read_private: bool | None = None  # None until a prompt has been made
        self._remembers_tools = self._box.is_provisional

    async def begin(self) -> str | None:
        """Use the tool that was chosen. Returns the whole reply, if it needs no model."""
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
        if len(self._calls) >= MAX_STEPS and not self._has_words():
            self._insist()
        self.may_call &= bool(self.offered) and len(self._calls) < MAX_STEPS
        return True

    def fitted(self, prompt: Context) -> Context:
        """The round's prompt."""
        self._note_reading(prompt)
        if self._insisted_at is not None:
            begun = self._buffer.progress.raw[self._insisted_at :]
            prompt = tool_answers.as_documents(prompt, self._calls, self._question, begun)
        self._prompt = prompt
        return prompt

    async def words_of(self, pieces: AsyncGenerator[str | FunctionCall]) -> AsyncGenerator[str]:
        """Pass on a round's words, and keep its calls for the next."""
        made: list[FunctionCall] = []
        is_last = self._insisted_at is not None
        copies = tool_answers.Copies(self._buffer)
        names = {call.name for call in self._calls} | {tool.function.name for tool in self.offered}
        if names:
            pieces = copies.left_out(pieces, names, only_opening=is_last or not self._calls)
        if self._sums and self._prompt:
            pieces = self._sums.mended(pieces, self._prompt)
        try:
            async with aclosing(pieces):
                async for piece in pieces:
                    if isinstance(piece, str):
                        yield piece
                    else:
                        made.append(piece)
        except BadRequestError as error:
            if not (self.offered or (self._calls and not is_last)):
                raise
            logger.warning("%s answers without tools, which it refused: %s", self._model.id, error)
            self.offered = []
            self._insist()
            return
        if self._sums and self._sums.has_cut:  # it goes on from the right result
            return
        if copies.has_cut and not (self._calls or made):  # a call in a form that is none
            self.offered = []
            return
        self._is_answered = self._is_over(bool(made), copies.has_cut)
        if not self._is_answered:
            if gap := self._new_paragraph():
                yield gap
            if words := await self._go_on(made):
                yield words

    def _is_over(self, has_called: bool, has_copied: bool) -> bool:
        progress = self._buffer.progress
        if progress.has_ended or not (self._calls or (has_called and self.may_call)):
            return True
        is_done = progress.finish_reason == "length" or not self._calls or self._has_words()
        return is_done and not (has_called or has_copied)

    async def _go_on(self, made: list[FunctionCall]) -> str:
        """After a round that gave no answer. If it was the last, this returns one."""
        if self._insisted_at is not None:
            self._is_answered = True
            said = without_reasoning(self._buffer.progress.raw[self._insisted_at :])
            return "" if said.strip() else tool_answers.last_resort(self._calls)
        room = MAX_STEPS - len(self._calls) if self.may_call else 0
        if not any([await self._propose(call) for call in made[:room]]):  # or only repeats itself
            self._insist()
        return ""

    async def ending(self) -> str:
        """What the calculator has to add to the reply."""
        if self._buffer.progress.has_ended:
            return ""
        if self._remembers_tools:  # which another process may have changed
            await query(toolbox.refresh)
        if self._box.wants_check:
            await query(
                enqueue, choosing.CHECK, {"model_id": self._model.id}, key=key_of(self._model)
            )
        if correction := self._unstated_sum():
            return correction
        return await self._sums.ending(self._as_a_sum) if self._sums else ""

    @property
    def _calls(self) -> list[steps.Step]:
        return steps.calls(self._buffer.progress.steps)

    def _has_words(self) -> bool:
        """Since the last call."""
        since = self._buffer.progress.raw.lstrip("\n")[self._calls[-1].at :]
        return bool(without_reasoning(since).strip())

    def _insist(self) -> None:
        """One more round, in which the model can only answer."""
        self.may_call = False
        if self._calls and self._insisted_at is None:
            self._insisted_at = len(self._buffer.progress.raw)

    def _new_paragraph(self) -> str:
        raw = self._buffer.progress.raw
        if tool_answers.is_reasoning(raw):
            return f"{REASONING_CLOSE}\n\n"
        return "\n\n" if raw.strip() and not raw.endswith("\n\n") else ""

    async def _as_a_sum(self) -> str:
        """The calculator's arguments for the message. The prompt is cached up to its end."""
        prompt = await assemble(self._turn, self._model, self._buffer, self.offered)
        request = await generation.side_request(self._turn, self._model, prompt)
        request.messages = asking.up_to_the_question(request.messages)
        request.continue_final_message = request.add_generation_prompt = None
        request.max_tokens = _LONGEST_SUM
        await Calculator().ask(request, self._context())
        return await generation.whole(self._model, request, self._buffer)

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

    def _unstated_sum(self) -> str:
        """A result that the model asked for and then miscopied, or left out, is given after all."""
        last = next(reversed(self._calls), None)
        if last is None or (last.name, last.status) != (Calculator.function.name, "complete"):
            return ""
        answer = without_reasoning(self._buffer.progress.raw)
        is_picked = self._turn.settings.tool == last.name
        if is_stated(last, answer) or not (is_picked or is_miscopied(last, answer)):
            return ""
        return f"\n\nThe calculator's result: {in_words(last)}"

    async def _use_chosen_tool(self) -> None:
        name = self._turn.settings.tool or await self._choice()
        if name is None or name in (toolbox.AUTO, toolbox.NONE):
            return
        await self._confirm_tools()
        if (tool := self._box.tools.get(name)) is None:  # it has been withdrawn: a step says so
            await self._propose(FunctionCall(name=name, arguments="{}"))
            return
        await self._settle()
        while len(made := self._calls) < tool.tries:
            if made and made[-1].status != "failed":
                return
            if not await self._propose(FunctionCall(name=name, arguments=await self._fill(tool))):
                break
            await self._settle()
        if self._calls[-1].status == "failed":  # after which a model would only try again
            self._insist()

    async def _choice(self) -> str | None:
        """The tool that this message needs, if they are chosen on demand."""
        if not self._box.on_demand:
            return None
        if self._calls:  # it chose before an interruption
            return self._calls[0].name
        if any(
            map(sources.is_result, self._turn.sources)
        ):  # which a tool would only work out again
            return None
        likely = await shortlist.for_message(self._box.tools.values(), self._context())
        if not likely:
            return None
        await self._confirm_tools()
        likely = [self._box.tools[tool.name] for tool in likely if tool.name in self._box.tools]
        turn = self._turn
        judge = await judges.for_person(turn.user, turn.policy, turn.prefetched.catalog)
        deadline = time.monotonic() + _JUDGE_SECONDS
        with self._buffer.timing("tools"), self._buffer.if_slow("Choosing a tool"):
            for tool in likely:
                material = {"tool": tool.purpose, "message": shortened(self._question, _JUDGED)}
                is_needed = await judge.decide(
                    NEEDS_TOOL,
                    material,
                    priority=turn.priority,
                    timeout=deadline - time.monotonic(),
                )
                if is_needed is None:  # The model decides, at the cost of its cached prompt.
                    self.offered = toolbox.described(likely, self._model)
                if is_needed is not False:
                    return tool.name if is_needed else None
        return None

    async def _fill(self, tool: Tool) -> str:
        """The arguments of a tool that the person chose, as JSON."""
        context = self._context()
        if not context.earlier and (arguments := tool.arguments_in(context)):
            return json.dumps(arguments)
        prompt = await assemble(self._turn, self._model, self._buffer, self._box.offered)
        self._note_reading(prompt)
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
                if step.name != Calculator.function.name:
                    await self._confirm_tools()
                asks, context = await self._could_leak(step), self._context(room)
                await tool_calls.carry_out(step, self._box, context, buffer, must_ask=asks)

    async def _confirm_tools(self) -> None:
        if self._box.is_provisional:
            self._box = await query(toolbox.confirmed, self._box, self._turn.policy)

    async def _could_leak(self, step: steps.Step) -> bool:
        """Whether a call that nobody asked for could carry files or memories out."""
        if step.status == "awaiting_approval":  # it was asked about before an interruption
            return True
        tool = self._box.tools.get(step.name)
        if not (tool and tool.sends_out and self._box.is_unasked):
            return False
        if self._has_read_private is None:
            self._note_reading(await assemble(self._turn, self._model, self._buffer))
        return bool(self._has_read_private)

    def _note_reading(self, prompt: Context) -> None:
        """A stored chat's prompt stays off the disk just when it quotes a file or a memory."""
        turn = self._turn
        quotes = turn.file_ids or turn.base_ids if turn.is_temporary else not prompt.may_spill
        self._has_read_private = bool(self._has_read_private or turn.sources or quotes)

    def _context(self, room: int | None = None) -> ToolContext:
        """A result may take half of what is left of a third of the context."""
        made = self._calls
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
            base_ids=turn.base_ids,
            found_ids=[row.file_id for row in turn.sources if row.file_id],
        )
