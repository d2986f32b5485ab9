"""How a model writes tool calls, learnt from how its template writes them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from inference.text.markers import TAG
from inference.text.template import ChatTemplate, Turn


@dataclass(frozen=True)
class CallSyntax:
    """Calls read: start NAME middle ARGUMENTS (separator NAME middle ARGUMENTS)* end."""

    start: str
    middle: str
    separator: str | None  # None if a reply can hold only one call
    end: str

    @property
    def tag(self) -> str | None:
        """What announces calls. Without a tag they can only stand at the start of a reply."""
        match = TAG.match(self.start)
        return match[0] if match else None

    def write(self, calls: Sequence[tuple[str, str]]) -> str:
        """Calls as text, from their names and JSON arguments."""
        written = (name + self.middle + arguments for name, arguments in calls)
        return self.start + (self.separator or self.end + self.start).join(written) + self.end


TAUGHT_SYNTAX = CallSyntax(
    start='<tool_call>[{"name": "',
    middle='", "arguments": ',
    separator='}, {"name": "',
    end="}]</tool_call>",
)
"""For templates that have none. Small models close a list, but repeat a tag for each call."""

_NAME, _ID, _ARGUMENTS = "probe_name", "probe0id0", {"probe_key": 1}
_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "probe_tool",
            "description": "A probe.",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]


def native_syntax(template: ChatTemplate) -> CallSyntax | None:
    """The template's syntax, if it lists tools and writes a call as a name and JSON arguments."""

    def render(**reply: Any) -> str:
        turns: list[Turn] = [{"role": "user", "content": "?"}, {"role": "assistant"} | reply]
        return template.try_render(turns, _TOOLS)

    before, _, after = render(content="PROBE").partition("PROBE")
    if "probe_tool" not in before:
        return None

    def text_between_calls(count: int) -> list[str]:
        call = {"id": _ID, "type": "function", "function": {"name": _NAME, "arguments": _ARGUMENTS}}
        text = render(content="", tool_calls=[call] * count)
        if not (text.startswith(before.rstrip()) and text.endswith(after)) or _ID in text:
            return []
        text = text.removeprefix(before.rstrip()).removesuffix(after).strip()
        return text.replace(json.dumps(_ARGUMENTS), _NAME).split(_NAME)

    one, two = text_between_calls(1), text_between_calls(2)
    if len(one) != 3 or not all(one[:2]):
        return None
    return CallSyntax(one[0], one[1], two[2] if len(two) == 5 else None, one[2])
