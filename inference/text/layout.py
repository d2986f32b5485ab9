"""Renders a chat so that each prompt begins with the one before it.

Some templates rewrite the past. Qwen, Gemma 4 and gpt-oss drop the reasoning of tool calls once the
user has spoken again, and Mistral moves the tools down to the latest question. Either would make
the engine read every result, or the last question, a second time. So those parts are taken from a
rendering of the time when they were new. Anchors at the end of each turn's text show where to cut.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from inference.text.markers import Markers
from inference.text.template import ChatTemplate, Turn
from inference.text.traits import Traits


class Layout:
    def __init__(
        self, template: ChatTemplate, traits: Traits, markers: Markers, call_start: str | None
    ) -> None:
        """`call_start` is what stands before a call's name, if text may stand before that."""
        self._template, self._traits, self._markers = template, traits, markers
        self._call_start = None if traits.shows_text_before_calls else call_start

    def render(
        self, turns: Sequence[Turn], tools: Sequence[Any], *, prompt_reply: bool, **variables: Any
    ) -> str:
        """The text, with the anchors still in it."""
        anchored = [self._anchored(turn, index) for index, turn in enumerate(turns)]

        def render(part: Sequence[Turn], tools: Sequence[Any] = (), reply: bool = False) -> str:
            return self._template.render(part, tools or None, prompt_reply=reply, **variables)

        users = [index for index, turn in enumerate(turns) if turn["role"] == "user"]
        if self._traits.keeps_preamble or not users:
            text = render(anchored, tools, prompt_reply)
        else:
            first, anchor = users[0], self._markers.anchor(users[0])
            preamble = render(anchored[: first + 1], tools).partition(anchor)[0]
            rest = render(anchored[first:], reply=prompt_reply).partition(anchor)[2]
            text = preamble + anchor + rest

        if not self._traits.keeps_steps:
            ends, pieces, done = self._markers.anchors(text), [], 0
            for question, result in _finished_steps(turns):
                new = render(anchored[question : result + 1])
                new_ends = self._markers.anchors(new)
                if {question, result} <= ends.keys() & new_ends.keys():
                    steps = new[new_ends[question] : new_ends[result]]
                    pieces += [text[done : ends[question]], steps]
                    done = ends[result]
            text = "".join(pieces) + text[done:]
        return self._with_text_before_calls(text, turns)

    def render_ahead(self, turns: Sequence[Turn], tools: Sequence[Any], **variables: Any) -> str:
        """As much of the next prompt as is known, for a chat that waits for the user."""
        role, traits = turns[-1]["role"], self._traits
        if (role == "assistant" and not traits.keeps_last_reply) or (
            role == "system" and traits.needs_user
        ):
            asked = [*turns, {"role": "user", "content": ""}]
            text = self.render(asked, tools, prompt_reply=False, **variables)
            return text.partition(self._markers.anchor(len(turns)))[0]
        return self.render(turns, tools, prompt_reply=False, **variables)

    def _anchored(self, turn: Turn, index: int) -> Turn:
        content, anchor = turn["content"], self._markers.anchor(index)
        if calls := turn.get("tool_calls"):
            if not (self._call_start and content):
                return turn
            function = calls[0]["function"] | {"name": anchor + calls[0]["function"]["name"]}
            calls = [calls[0] | {"function": function}, *calls[1:]]
            return turn | {"content": "", "tool_calls": calls}
        text = content.rstrip()  # templates trim it
        if not text and turn["role"] == "system":  # and ask whether there is any
            return turn
        return turn | {"content": text + anchor + content[len(text) :]}

    def _with_text_before_calls(self, text: str, turns: Sequence[Turn]) -> str:
        """Gemma 4 would end its turn with that text, after the results. Mistral would drop it."""
        if not self._call_start:
            return text
        pieces, done = [], 0
        for index, at in self._markers.anchors(text).items():
            if "tool_calls" in turns[index] and text.endswith(self._call_start, 0, at):
                start = at - len(self._call_start)
                pieces += [text[done:start], turns[index]["content"]]
                done = start
        return "".join(pieces) + text[done:]


def _finished_steps(turns: Sequence[Turn]) -> Iterator[tuple[int, int]]:
    """Each question that led to tool calls, and its last result, if the chat went on from there."""
    question = result = None
    for index, turn in enumerate(turns):
        if turn["role"] == "tool":
            result = index
        elif turn["role"] == "user":
            if question is not None and result is not None:
                yield question, result
            question, result = index, None
    if question is not None and result is not None and result < len(turns) - 1:
        yield question, result
