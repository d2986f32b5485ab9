"""The tools of MCP servers. Each call has a connection of its own, so people share no session."""

import base64
import json
import mimetypes
from typing import TYPE_CHECKING

from django.db import transaction

from chatapp.base.text import storable
from chatapp.tools.connection import Connection
from chatapp.tools.errors import ToolError
from chatapp.tools.models import McpServer, McpTool
from chatapp.tools.tool import Arguments, Tool, ToolContext, ToolOutput
from inference.protocol import Function

if TYPE_CHECKING:
    from mcp import Client, types

MAX_TOOLS = 200  # of a server
_MAX_DESCRIPTION = 1000
_MAX_IMAGES = 10


class RemoteTool(Tool):
    sends_out = True

    def __init__(self, row: McpTool) -> None:
        self._row = row
        self.function = Function(
            name=row.wire_name, description=row.description, parameters=row.parameters
        )
        self.title = row.title
        self.purpose = row.description or row.title
        self.examples = (f"{row.title} ({row.server.name}). {row.description}",)
        self.summary = row.server.name
        self.has_side_effects = row.asks or not row.read_only

    def needs_approval(self, arguments: Arguments, context: ToolContext) -> bool:
        """A temporary chat cannot remember that a call was made, so only the person can."""
        return self._row.asks or (self.has_side_effects and context.is_temporary)

    async def run(self, arguments: Arguments, context: ToolContext) -> ToolOutput:
        row, connection = self._row, Connection(self._row.server)
        try:
            result = await connection.use(lambda client: client.call_tool(row.name, arguments))
        except ToolError as error:
            doubt = " The call may have taken effect." if self.has_side_effects else ""
            fate = doubt if connection.may_have_acted else " The call was not made."
            raise ToolError(f"{error}{fate}") from None
        return _outcome(result)


async def discover(server: McpServer) -> list[McpTool]:
    """Unsaved rows. Raises ToolError."""

    async def listed(client: "Client") -> list["types.Tool"]:
        tools = list((page := await client.list_tools()).tools)
        while page.next_cursor and len(tools) <= MAX_TOOLS:
            tools += (page := await client.list_tools(cursor=page.next_cursor)).tools
        return tools

    if len(tools := await Connection(server).use(listed)) > MAX_TOOLS:
        raise ToolError(f"The server has more than {MAX_TOOLS} tools.")
    return [_row(tool) for tool in tools]


@transaction.atomic
def keep(server: McpServer, found: list[McpTool]) -> None:
    """The admin's switches stay, unless a tool that only read now changes things."""
    known = {row.name: row for row in server.tools.all()}
    server.tools.exclude(name__in=[row.name for row in found]).delete()
    for row in {row.name: row for row in found}.values():
        row.server = server
        if old := known.get(row.name):
            row.pk, row.enabled = old.pk, old.enabled
            row.asks = old.asks or (old.read_only and not row.read_only)
        row.save()


def _row(tool: "types.Tool") -> McpTool:
    hints, name = tool.annotations, storable(tool.name)[:128]
    read_only = bool(hints and hints.read_only_hint)
    title = tool.title or (hints and hints.title) or name.replace("_", " ").capitalize()
    return McpTool(
        name=name,
        title=storable(title)[:200],
        description=storable(tool.description or "")[:_MAX_DESCRIPTION].strip(),
        parameters=tool.input_schema,
        read_only=read_only,
        asks=not read_only,
    )


def _outcome(result: "types.CallToolResult") -> ToolOutput:
    texts: list[str] = []
    images: dict[str, bytes] = {}
    for part in result.content:
        if part.type == "text":
            texts.append(part.text)
        elif part.type == "resource" and (text := getattr(part.resource, "text", None)):
            texts.append(text)
        elif part.type == "resource_link":
            texts.append(f"{part.name}: {part.uri}")
        elif part.type == "image" and len(images) < _MAX_IMAGES:
            name = f"image-{len(images) + 1}{mimetypes.guess_extension(part.mime_type) or ''}"
            images[name] = base64.b64decode(part.data)
            texts.append(f"[{name}, which the user sees]")
        else:
            texts.append(f"[{part.type} content, which cannot be shown]")
    if not texts and result.structured_content is not None:
        texts.append(json.dumps(result.structured_content, ensure_ascii=False))
    return ToolOutput("\n".join(texts) or "Done.", failed=result.is_error, files=images)
