"""gpt-oss's replies: a row of messages, each with a header that names its channel and recipient."""

import re
from collections.abc import Mapping

from inference.structured.call_syntax import HARMONY_CALLS
from inference.structured.lark import Rules, json_value, literal
from inference.structured.schemas import Schema

MARKS = ("<|start|>", "<|channel|>", "<|constrain|>", "<|message|>", "<|end|>")
_ANY_MARK = re.compile(f"({'|'.join(map(re.escape, MARKS))})")
_RECIPIENT = re.compile(r"to=([^\s<]+)")


def harmony_call(tools: Mapping[str, Schema], rules: Rules) -> str:
    """The model names the function after the channel, and its template before."""
    channel = rules.text("<|channel|>commentary")
    kind = rules.rule(f'" "? {rules.text("<|constrain|>json")} | " json"')
    ways = []
    for name, schema in tools.items():
        to = literal(f" to=functions.{name}")
        body = f"{rules.text('<|message|>')} {rules.rule(json_value(schema))}"
        ways.append(f"({channel} {to} | {to} {channel}) {kind}? {body}")
    return rules.rule(" | ".join(ways))


class HarmonySplitter:
    """Gives a call on as text in `HARMONY_CALLS`, whichever way its header was written.

    It is fed a token at a time, so a mark that is only spelled out stays text.
    """

    def __init__(self, begun: str, *, has_tools: bool) -> None:
        self._has_tools = has_tools
        self._header: str | None = ""  # None inside a message
        self._is_reasoning = False
        self._spoken: set[bool] = set()  # whether there has been reasoning, and an answer
        for piece in _ANY_MARK.split(begun):
            self.feed(piece)

    def feed(self, text: str) -> tuple[str, str]:
        if text in ("<|end|>", "<|start|>"):
            self._header, text = "", ""
        elif self._header is None:
            if text in MARKS:
                self._header, text = text if text == "<|channel|>" else None, ""
        elif text == "<|message|>":
            text = self._open(self._header)
        else:
            self._header, text = self._header + text, ""
        if text:
            self._spoken.add(self._is_reasoning)
        return (text, "") if self._is_reasoning else ("", text)

    def flush(self) -> tuple[str, str]:
        return "", ""

    def _open(self, header: str) -> str:
        self._header, recipient = None, _RECIPIENT.search(header)
        if recipient and self._has_tools:
            self._is_reasoning = False
            name = recipient[1].removeprefix("functions.")
            return HARMONY_CALLS.start + name + HARMONY_CALLS.middle
        # What it says to a tool that it does not have is no answer.
        self._is_reasoning = bool(recipient) or "<|channel|>analysis" in header
        return "\n\n" if self._is_reasoning in self._spoken else ""
