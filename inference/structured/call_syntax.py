"""How a model writes tool calls, learnt from how its template writes them."""

import json
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from inference.structured.xml_arguments import write_xml
from inference.text.markers import TAG
from inference.text.reasoning import HARMONY_CHANNELS
from inference.text.template import ChatTemplate, Turn
from inference.text.traits import (
    PROBE_ARGUMENTS,
    PROBE_ID,
    PROBE_NAME,
    PROBE_TOOLS,
    Traits,
    probe_call,
)

Notation = Literal["json", "xml", "gemma"]


@dataclass(frozen=True)
class CallSyntax:
    """Calls read: start NAME middle ARGUMENTS (separator NAME middle ARGUMENTS)* end."""

    start: str
    middle: str
    separator: str | None  # None if a reply can hold only one call
    end: str
    notation: Notation = "json"
    id_mark: str = ""  # after the name, the model may write this and an id of its own
    stop: str = ""  # the token that ends a reply with calls, if it is not the usual one

    @property
    def tag(self) -> str | None:
        """What announces calls. Without a tag they can only stand at the start of a reply."""
        match = TAG.match(self.start)
        return match[0] if match else None

    def write(self, calls: Sequence[tuple[str, str]]) -> str:
        """Calls as text, from their names and their arguments in its notation."""
        written = (name + self.middle + arguments for name, arguments in calls)
        return self.start + (self.separator or self.end + self.start).join(written) + self.end


def _listed(opening: str, closing: str) -> CallSyntax:
    return CallSyntax(
        f'{opening}[{{"name": "', '", "arguments": ', '}, {"name": "', f"}}]{closing}"
    )


def _repeated(start: str, middle: str, end: str, gap: str = "") -> CallSyntax:
    return CallSyntax(start, middle, end + gap + start, end)


TAUGHT_SYNTAX = _listed("<tool_call>", "</tool_call>")
"""For templates that have none. Small models close a list, but repeat a tag for each call."""
HARMONY_CALLS = CallSyntax(
    "<|channel|>commentary to=functions.",
    " <|constrain|>json<|message|>",
    None,
    "",
    stop="<|call|>",
)
_GEMMA_CALLS = replace(
    _repeated("<|tool_call>call:", "", "<tool_call|>"), notation="gemma", stop="<|tool_response>"
)
_HERMES_CALLS = _repeated('<tool_call>\n{"name": "', '", "arguments": ', "}\n</tool_call>", "\n")
_PROBES: dict[Notation, str] = {
    "json": json.dumps(PROBE_ARGUMENTS),
    "xml": "".join(write_xml(key, str(value)) for key, value in PROBE_ARGUMENTS.items()),
}


def native_syntax(
    template: ChatTemplate, traits: Traits, added_tokens: Container[str]
) -> CallSyntax | None:
    """None if the template knows nothing of tools, or has a way to write them that we do not."""
    if not (traits.lists_tools or traits.tools_in_system) or not traits.shows_results:
        return None
    if HARMONY_CHANNELS.open in template.source:
        return HARMONY_CALLS
    if _GEMMA_CALLS.start in template.source:
        return _GEMMA_CALLS
    if traits.shows_calls:
        return _learn(template)
    # SmolLM3, Granite 3 and Phi-4-mini expect past calls in the text of their messages.
    if "<tool_call>" in template.source:
        return _HERMES_CALLS
    if "<|tool_call|>" in added_tokens:
        return _listed("<|tool_call|>", "<|/tool_call|>" * ("<|/tool_call|>" in added_tokens))
    return None


def _learn(template: ChatTemplate) -> CallSyntax | None:
    def render(**reply: Any) -> str:
        turns: list[Turn] = [{"role": "user", "content": "?"}, {"role": "assistant"} | reply]
        return template.try_render(turns, PROBE_TOOLS)

    before, _, after = render(content="PROBE").partition("PROBE")

    def text_between_calls(count: int, arguments: str) -> list[str]:
        text = render(content="", tool_calls=[probe_call()] * count)
        if not (text.startswith(before.rstrip()) and text.endswith(after)):
            return []
        text = text.removeprefix(before.rstrip()).removesuffix(after).strip()
        text = text.replace(f', "id": "{PROBE_ID}"', "")  # we give each call its id
        return text.replace(arguments, PROBE_NAME).split(PROBE_NAME)

    for notation, arguments in _PROBES.items():
        one, two = text_between_calls(1, arguments), text_between_calls(2, arguments)
        if len(one) != 3:
            continue
        start, (id_mark, _, middle), end = one[0], one[1].rpartition(PROBE_ID), one[2]
        if start and middle and PROBE_ID not in start + end and (not id_mark or TAG.match(id_mark)):
            separator = two[2] if len(two) == 5 else None
            return CallSyntax(start, middle, separator, end, notation, id_mark)
    return None
