"""Which tools a person has. This is the one door to them, and it asks their policy."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from chatapp.base.errors import InvalidError
from chatapp.llm import embedder
from chatapp.llm.cards import ModelCard
from chatapp.llm.tokens import about
from chatapp.policies.models import Policy
from chatapp.tools import choosing, interpreter, shortlist
from chatapp.tools.calculator.tool import Calculator
from chatapp.tools.models import McpTool, ToolSettings
from chatapp.tools.servers import RemoteTool
from chatapp.tools.tool import Tool
from chatapp.tools.web.addresses import Exceptions
from chatapp.tools.web.tools import PageReader, Search
from inference import protocol

AUTO, NONE = "auto", "none"  # what a reply's `tool` may be besides a name
_MAX_OFFERED = 128  # what the protocol takes

_remembered: list[RemoteTool] = []  # so that a plain message waits for no query


@dataclass(frozen=True)
class Toolbox:
    tools: Mapping[str, Tool]
    offered: Sequence[protocol.Tool] = ()  # those that the model is told of, and may call unasked
    on_demand: bool = False  # one is chosen only for a message that may need it
    wants_check: bool = False  # nobody knows yet how well the model chooses
    is_unasked: bool = False  # neither the person nor an admin said that this model may choose
    is_provisional: bool = False  # its tools may be out of date: none runs before `confirmed`


def allowed(policy: Policy, chosen: ToolSettings | None = None) -> dict[str, Tool]:
    chosen = chosen or ToolSettings.current()
    has_python = chosen.python and not interpreter.tested().result()
    return _permitted(policy, chosen, has_python, _remote())


def for_reply(policy: Policy, model: ModelCard, choice: str | None) -> Toolbox:
    if choice == NONE:
        return Toolbox({})
    chosen, calculator = ToolSettings.current(), Calculator()
    if choice == AUTO or any(map(chosen.is_automatic, (model.id, *model.traits.replaces))):
        tools = allowed(policy, chosen)
        return Toolbox(tools, described(tools.values(), model))
    if not choice and choosing.has_passed(model, chosen):
        has_python = chosen.python and not ((test := interpreter.tested()).done() and test.result())
        tools = _permitted(policy, chosen, has_python, _remembered)
        box = Toolbox(tools, is_unasked=True, is_provisional=True)
        if model.external:
            return replace(box, offered=described(tools.values(), model))
        # Listing them would slow every first token, and a small model that has been told of tools
        # declines what they do not cover.
        return replace(box, on_demand=True)
    tools = allowed(policy, chosen) if choice else {}
    if policy.allows_tool(calculator.name):
        tools[calculator.name] = calculator
    return Toolbox(tools, wants_check=choosing.is_due(model, chosen))


def confirmed(box: Toolbox, policy: Policy) -> Toolbox:
    return replace(box, tools=allowed(policy), is_provisional=False)


def refresh() -> None:
    """Get ready for the next message: at the start, after a reply, and when a server is saved."""
    _remembered[:] = _remote()
    if embedder.default.ready:
        built_in = [interpreter.Interpreter.examples, Search.examples]
        shortlist.prepare([*built_in, *(tool.examples for tool in _remembered)])


def check_choice(policy: Policy, choice: str | None) -> None:
    if choice not in (None, AUTO, NONE) and choice not in (tools := allowed(policy)):
        names = ", ".join([AUTO, NONE, *tools])
        raise InvalidError(f"The tool {choice!r} is not available to you. Choose one of {names}.")


def _permitted(
    policy: Policy, chosen: ToolSettings, has_python: bool, remote: Sequence[RemoteTool]
) -> dict[str, Tool]:
    working = [*_built_in(policy, chosen, has_python), *remote]
    return {tool.name: tool for tool in working if policy.allows_tool(tool.name)}


def _built_in(policy: Policy, chosen: ToolSettings, has_python: bool) -> Iterator[Tool]:
    yield Calculator()
    if has_python:
        yield interpreter.Interpreter()
    reader = PageReader(Exceptions.parse(chosen.private_addresses.split()))
    reads = chosen.reads_pages and policy.allows_tool(reader.name)
    if chosen.searxng_url:
        yield Search(chosen.searxng_url, reader if reads else None)
    if reads:
        yield reader


def _remote() -> list[RemoteTool]:
    rows = McpTool.objects.filter(enabled=True, server__enabled=True).select_related("server")
    return list(map(RemoteTool, rows))


def described(tools: Iterable[Tool], model: ModelCard) -> list[protocol.Tool]:
    """Those that fit in a third of the context, or a large server would crowd out the chat."""
    fitting, room = [], model.context_length // 3
    for tool in tools:
        if (size := about(tool.function.model_dump_json(exclude_none=True))) <= room:
            fitting.append(protocol.Tool(function=tool.function))
            room -= size
    return fitting[:_MAX_OFFERED]
