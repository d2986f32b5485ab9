"""Tools in plain messages, for models whose template knows little or nothing of them."""

import json
from collections.abc import Sequence
from typing import Any

from inference.structured.call_syntax import TAUGHT_SYNTAX, CallSyntax
from inference.text.template import Turn

_INSTRUCTIONS = """\
You can call these functions:
<tools>
{tools}
</tools>

When a function can answer the request, call it by replying in exactly this form:
{example}
Its result comes back in <tool_response> tags. When no function fits, answer in words."""


def teach_tools(turns: Sequence[Turn], tools: Sequence[dict[str, Any]]) -> list[Turn]:
    """The conversation with only system, user and assistant text in it."""
    plain: list[Turn] = []
    previous_role = None
    for turn in turns:
        written = with_result_marked(with_calls_as_text(turn, TAUGHT_SYNTAX))
        role, content = turn["role"], written["content"]
        if role == previous_role == "tool":
            plain[-1]["content"] += f"\n{content}"
        else:
            plain.append({"role": "user" if role == "tool" else role, "content": content})
        previous_role = role
    if not tools:
        return plain

    instructions = _INSTRUCTIONS.format(
        tools="\n".join(_json(tool["function"]) for tool in tools),
        example=TAUGHT_SYNTAX.write([("function_name", '{"parameter": "value"}')]),
    )
    if plain and plain[0]["role"] == "system":
        plain[0]["content"] += f"\n\n{instructions}"
        return plain
    return [{"role": "system", "content": instructions}, *plain]


def with_calls_as_text(turn: Turn, syntax: CallSyntax) -> Turn:
    if not (calls := turn.get("tool_calls")):
        return turn
    functions = [call["function"] for call in calls]
    written = syntax.write([(f["name"], _json(f["arguments"])) for f in functions])
    return {"role": turn["role"], "content": turn["content"] + written}


def with_result_marked(turn: Turn) -> Turn:
    """Unmarked, as SmolLM3's template leaves it, a result reads as the user's own words."""
    if turn["role"] != "tool":
        return turn
    return turn | {"content": f"<tool_response>\n{turn['content']}\n</tool_response>"}


def with_tools_in_system(turns: Sequence[Turn], tools: Sequence[dict[str, Any]]) -> list[Turn]:
    """Phi-4-mini's template reads them from the system message."""
    listed = {"tools": _json([tool["function"] for tool in tools])}
    if turns and turns[0]["role"] == "system":
        return [turns[0] | listed, *turns[1:]]
    return [{"role": "system", "content": ""} | listed, *turns]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
