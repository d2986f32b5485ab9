"""What a chat template can and cannot do, found by rendering small chats."""

from datetime import UTC, datetime
from typing import Any

from inference.text.markers import TAG
from inference.text.template import ChatTemplate, Turn

PROBE_NAME, PROBE_ID, PROBE_ARGUMENTS = "probe_name", "probe0id0", {"probe_key": 1}
PROBE_TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "probe_tool",
            "description": "A probe.",
            "parameters": {"type": "object", "properties": {}},
        },
    }
]
_DAYS = datetime(2031, 1, 1, tzinfo=UTC), datetime(2032, 2, 2, tzinfo=UTC)


def probe_call(call_id: str = PROBE_ID) -> dict[str, Any]:
    function = {"name": PROBE_NAME, "arguments": PROBE_ARGUMENTS}
    return {"id": call_id, "type": "function", "function": function}


def _say(role: str, content: str = "?", **fields: Any) -> Turn:
    return {"role": role, "content": content, **fields}


def _step(content: str = "", call_id: str = PROBE_ID, **fields: Any) -> list[Turn]:
    called = _say("assistant", content, tool_calls=[probe_call(call_id)], **fields)
    return [_say("user"), called, _say("tool", "RESULT", tool_call_id=call_id)]


class Traits:
    def __init__(self, template: ChatTemplate) -> None:
        def render(*turns: Turn, tools: Any = PROBE_TOOLS, now: datetime = _DAYS[0]) -> str:
            return template.try_render(turns, tools, now=now)

        def is_kept(start: list[Turn], rest: list[Turn], up_to: str) -> bool:
            """Whether the start of a chat still reads the same once it has gone on."""
            before, found, _ = render(*start).partition(up_to)
            longer = render(*start, *rest)
            return not (found and longer) or longer.startswith(before)

        system, user, reply = _say("system"), _say("user"), _say("assistant", "REPLY")
        self.has_system_role = template.has_system_role
        self.has_later_system = "PROBE" in render(user, reply, _say("system", "PROBE"), user)
        self.alternates = not (render(user, user) and render(user, reply, reply))
        self.needs_user = not render(system)

        self.lists_tools = "probe_tool" in render(user)
        self.tools_in_system = "PROBE" in render(_say("system", tools="PROBE"), user)  # Phi-4-mini
        bare_tool = {"type": "function", "function": {"name": "probe_tool"}}
        self.needs_whole_tools = not render(user, tools=[bare_tool])
        step = render(*_step())
        self.shows_calls = PROBE_NAME in step
        self.shows_results = "RESULT" in step
        self.marks_results = step != render(*_step()[:-1], _say("user", "RESULT"))
        self.needs_short_ids = bool(step) and not render(*_step(call_id="a_much_longer_id"))
        self.shows_text_before_calls = "PROBE" in render(*_step("PROBE")).partition(PROBE_NAME)[0]

        thought = {"reasoning_content": "PROBE", "thinking": "PROBE"}
        self.takes_reasoning = "PROBE" in render(*_step(**thought))
        self.takes_text_with_reasoning = bool(render(*_step("?", **thought)))
        # Where the same tag also ends the reasoning, it does not end the reply.
        before, _, after = render(user, reply | thought).partition("REPLY")
        end = TAG.match(after.lstrip())
        self.end_of_reply = end[0] if end and end[0] not in before.partition("PROBE")[2] else ""

        self.keeps_steps = is_kept(_step(**thought), [reply, user], "RESULT")
        self.keeps_last_reply = is_kept([user, reply], [user], "REPLY")
        self.keeps_preamble = is_kept([system, _say("user", "FIRST")], [reply, user], "FIRST")
        self.writes_date = {  # with a system message, and without
            has_system: len({render(*[system] * has_system, user, now=day) for day in _DAYS}) > 1
            for has_system in (True, False)
        }
