"""How one model's chats are written and its replies read. Its template tells all of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from inference.protocol import Thinking
from inference.structured import harmony, tool_prompt
from inference.structured.call_syntax import TAUGHT_SYNTAX, CallSyntax, native_syntax
from inference.structured.grammars import marks_of
from inference.text import history
from inference.text.layout import Layout
from inference.text.markers import TAG, Markers
from inference.text.reasoning import (
    HARMONY_CHANNELS,
    THINK_TAGS,
    ReasoningSplitter,
    ReasoningSyntax,
    ReplyStart,
    Splitter,
)
from inference.text.template import ChatTemplate, Turn
from inference.text.thinking import Effort, ThinkingSwitch
from inference.text.tokenizer import Tokenizer
from inference.text.traits import Traits

Goal = Literal["reply", "transcript", "next turn"]
"""What a prompt ends with: a reply's opening, the last message, or all that the next will share."""


@dataclass(frozen=True)
class ReplyFormat:
    stop_tokens: frozenset[int]
    calls: CallSyntax = TAUGHT_SYNTAX
    has_native_calls: bool = False
    thinking: Thinking = "never"
    thinks_by_default: bool = False
    reasoning: ReasoningSyntax | None = None  # None if it never thinks
    reasoning_tokens: frozenset[int] = frozenset()  # which the splitter has to see

    def splitter(self, start: ReplyStart, *, has_tools: bool) -> Splitter:
        if self.reasoning is HARMONY_CHANNELS:
            return harmony.HarmonySplitter(start.written, has_tools=has_tools)
        return ReasoningSplitter(start.written, self.reasoning or THINK_TAGS)


class ChatFormat:
    def __init__(self, template: ChatTemplate, tokenizer: Tokenizer) -> None:
        self._traits = traits = Traits(template)
        self._switch = switch = ThinkingSwitch(template)
        added = {each.content: token for token, each in tokenizer.added.items()}
        native = native_syntax(template, traits, added)
        calls = native or TAUGHT_SYNTAX
        reasoning = None if switch.mode == "never" else switch.syntax

        syntax = reasoning or THINK_TAGS
        seen = TAG.findall(syntax.open + syntax.close + syntax.answer_open)
        stops = (traits.end_of_reply, calls.stop)  # which a fine-tune's config may not name
        stop_tokens = tokenizer.stop_tokens | {added[text] for text in stops if text in added}
        if reasoning is HARMONY_CHANNELS:
            seen = list(harmony.MARKS)
        reasoning_tokens = frozenset(added[text] for text in seen if text in added)
        self.reply = ReplyFormat(
            stop_tokens - reasoning_tokens,
            calls,
            native is not None,
            switch.mode,
            switch.by_default,
            reasoning,
            reasoning_tokens,
        )
        marks = {*marks_of(calls, reasoning), *seen, "<tool_response>", "</tool_response>"}
        self.markers = Markers(tokenizer, template.source, marks)
        self._layout = Layout(template, traits, self.markers, calls.start if calls.tag else None)

    def writes_date(self, turns: Sequence[Turn], effort: Effort) -> bool:
        has_system = bool(turns) and turns[0]["role"] == "system"
        return self._traits.writes_date[has_system and not self._switch.instructs(effort)]

    def render(
        self, turns: Sequence[Turn], tools: Sequence[Any], effort: Effort, now: datetime, goal: Goal
    ) -> str:
        """The turns and tools are disguised. Raises TemplateError."""
        # Without thinking, SmolLM3's template gives each reply an empty block of its own.
        inline = self.reply.reasoning if self._switch.thinks(effort) else None
        inline = None if inline is HARMONY_CHANNELS else inline
        turns = [history.with_reasoning(turn, self._traits, inline) for turn in turns]
        if turns and turns[0]["role"] == "system" and self._switch.instructs(effort):
            content = f"{self._switch.instructions(effort, now)}\n\n{turns[0]['content']}"
            turns[0] = turns[0] | {"content": content}
        turns, tools = self._with_tools(turns, tools)
        turns = history.with_roles(turns, self._traits)

        variables = self._switch.variables(effort.level) | {"now": now}
        if goal == "next turn":
            return self._layout.render_ahead(turns, tools, **variables)
        return self._layout.render(turns, tools, prompt_reply=goal == "reply", **variables)

    def start_reply(
        self, prompt: str, effort: Effort, reasoning: str | None, answer: str | None
    ) -> tuple[str, ReplyStart]:
        """As `ThinkingSwitch.start_reply`, for text that is not disguised yet."""
        parts = (
            part and self.markers.disguise(part, model_wrote_it=True)
            for part in (reasoning, answer)
        )
        prompt, start = self._switch.start_reply(prompt, effort, *parts)
        return prompt, replace(start, answer=answer or "")

    def _with_tools(
        self, turns: Sequence[Turn], tools: Sequence[Any]
    ) -> tuple[list[Turn], Sequence[Any]]:
        traits, calls = self._traits, self.reply.calls
        turns = history.with_results_in_order(turns, one_call_each=calls.separator is None)
        if not self.reply.has_native_calls:
            return tool_prompt.teach_tools(turns, tools), ()
        if not traits.shows_calls:
            turns = [tool_prompt.with_calls_as_text(turn, calls) for turn in turns]
        if not traits.marks_results:
            turns = [tool_prompt.with_result_marked(turn) for turn in turns]
        if traits.needs_short_ids:
            turns = [history.with_short_ids(turn) for turn in turns]
        if calls.notation != "json":
            turns = [history.with_arguments_as_objects(turn) for turn in turns]
        if traits.needs_whole_tools:
            blank = {"description": "", "parameters": {"type": "object", "properties": {}}}
            tools = [tool | {"function": blank | tool["function"]} for tool in tools]
        if tools and not traits.lists_tools:
            return tool_prompt.with_tools_in_system(turns, tools), ()
        return turns, tools
