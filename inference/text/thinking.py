"""Whether a model thinks, and how its template is told to."""

import re
from dataclasses import dataclass
from datetime import datetime
from typing import Any, get_args

from inference.protocol import ReasoningEffort, Thinking
from inference.text.reasoning import HARMONY_CHANNELS, ReplyStart, reasoning_syntax
from inference.text.template import ChatTemplate, Turn

_EFFORTS: tuple[ReasoningEffort, ...] = get_args(ReasoningEffort)
_USUAL_EFFORTS: tuple[ReasoningEffort, ...] = ("low", "medium", "high")
_ASKED: list[Turn] = [{"role": "user", "content": "?"}]
_INSTRUCTED: list[Turn] = [{"role": "system", "content": "\x01"}, *_ASKED]


@dataclass(frozen=True)
class Effort:
    """What a request asks for. Some templates write the level at the very top of the prompt."""

    level: ReasoningEffort | None = None  # None: the template's default
    skips: bool = False  # this reply has no reasoning, whatever the prompt says

    @classmethod
    def of(cls, level: ReasoningEffort | None, enable_thinking: bool | None) -> "Effort":
        if level is None and enable_thinking is not None:
            level = "medium" if enable_thinking else "none"
        return cls(level, level == "none" or enable_thinking is False)

    @property
    def asks_to_think(self) -> bool:
        return self.level not in (None, "none")


class ThinkingSwitch:
    def __init__(self, template: ChatTemplate) -> None:
        self._template = template
        self.syntax = reasoning_syntax(template.source)
        self._knows_syntax = self.syntax.open in template.source
        named = [e for e in _EFFORTS if re.search(f"[\"']{e}[\"']", template.source)]
        self._levels = named if len(named) > 1 else list(_USUAL_EFFORTS)

        default, on, off = (self._probe(_ASKED, level) for level in (None, "high", "none"))
        is_harmony = self.syntax is HARMONY_CHANNELS
        self.mode: Thinking = "never"
        if on and off and on != off and not is_harmony:
            self.mode = "optional"
        elif is_harmony or (self.syntax.open in default and not self._is_closed(default)):
            self.mode = "always"
        self.by_default = self.mode == "always" or (self.mode == "optional" and default != off)
        # Granite 3 and Ministral are told to think by a system message that any other replaces.
        instructed = self._probe(_INSTRUCTED, "high")
        self._needs_instructions = (
            template.has_system_role
            and self.syntax.open in on
            and self.syntax.open not in instructed
            and instructed == self._probe(_INSTRUCTED, "none")
        )

    def variables(self, level: ReasoningEffort | None) -> dict[str, Any]:
        """The level under each name that templates have for it. They ignore the others."""
        if level is None:
            return {}
        on, rank = level != "none", _EFFORTS.index
        known = [each for each in self._levels if not on or each != "none"]
        nearest = min(known, key=lambda each: abs(rank(each) - rank(level)))
        return {"enable_thinking": on, "thinking": on, "reasoning_effort": nearest}

    def instructs(self, effort: Effort) -> bool:
        """Whether a system message has to begin with `instructions`."""
        return self._needs_instructions and effort.asks_to_think

    def instructions(self, effort: Effort, now: datetime) -> str:
        """The system message that the template has when it is given none."""
        own, replaced = (self._probe(turns, effort.level, now) for turns in (_ASKED, _INSTRUCTED))
        before, _, after = replaced.partition("\x01")
        return own.removeprefix(before).removesuffix(after)

    def thinks(self, effort: Effort) -> bool:
        """Whether the prompt is one that the model answers with reasoning."""
        if self.mode != "optional" or effort.level is None:
            return self.by_default
        return effort.asks_to_think

    def start_reply(
        self, prompt: str, effort: Effort, reasoning: str | None = None, answer: str | None = ""
    ) -> tuple[str, ReplyStart]:
        """The prompt without any block that the template began, and what is to follow it.

        `reasoning` and `answer` are those of a continued reply, as `split_reasoning` gives them.
        """
        syntax, block = self.syntax, ""
        is_open = prompt.rstrip().endswith(syntax.open)
        if is_open or self._is_closed(prompt):
            at = max(prompt.rfind(syntax.open), 0)
            if not prompt[at:].removeprefix(syntax.open).replace(syntax.close, "").strip():
                prompt, block = prompt[:at], prompt[at:]
            else:  # it closes a block that it never opened
                return prompt, ReplyStart(written=answer or "", answer=answer or "")

        if reasoning is not None:
            block, is_open = syntax.opening + reasoning, True
        elif not block and self._opens_block(effort, has_answer=bool(answer)):
            block, is_open = syntax.opening, True
        if is_open and (answer or effort.skips or (reasoning is not None and answer is not None)):
            block, is_open = block + syntax.closing, False
        if is_open:
            return prompt, ReplyStart("inside", True, block)
        if answer:
            mark = syntax.answer_open if block or syntax is HARMONY_CHANNELS else ""
            return prompt, ReplyStart(written=block + mark + answer, answer=answer)
        if block or self.mode == "never":
            return prompt, ReplyStart(written=block)
        return prompt, ReplyStart("before", self.thinks(effort))

    def _opens_block(self, effort: Effort, *, has_answer: bool) -> bool:
        """To leave it empty, or since a model imitates its earlier replies, which show none."""
        is_led = effort.asks_to_think and not has_answer and self.syntax is not HARMONY_CHANNELS
        return (effort.skips or is_led) and self.thinks(effort) and self._knows_syntax

    def _is_closed(self, prompt: str) -> bool:
        """Harmony ends every message as it ends reasoning."""
        return self.syntax is not HARMONY_CHANNELS and prompt.rstrip().endswith(self.syntax.close)

    def _probe(
        self, turns: list[Turn], level: ReasoningEffort | None, now: datetime | None = None
    ) -> str:
        return self._template.try_render(turns, prompt_reply=True, now=now, **self.variables(level))
