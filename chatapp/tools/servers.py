"""The tools of MCP servers. Each call has a connection of its own, so people share no session."""

import asyncio
import base64
import importlib
import json
import logging
import mimetypes
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, TypeVar

from django.conf import settings
from django.db import transaction

from chatapp.accounts.sealing import unseal
from chatapp.errors import RefusalError
from chatapp.text import storable
from chatapp.tools.errors import ToolError
from chatapp.tools.models import McpServer, McpTool
from chatapp.tools.tool import Arguments, Outcome, Scene, Tool
from inference.protocol import Function

if TYPE_CHECKING:
    from mcp import Client, types

logger = logging.getLogger(__name__)

R = TypeVar("R")

SECONDS = 60
MAX_TOOLS = 200  # of a server
_MAX_DESCRIPTION = 1000
_MAX_IMAGES = 10


class RemoteTool(Tool):
    def __init__(self, row: McpTool) -> None:
        self._row = row
        self.function = Function(
            name=row.wire_name, description=row.description, parameters=row.parameters
        )
        self.title = row.title
        self.summary = row.server.name
        self.has_side_effects = row.asks or not row.read_only

    def needs_approval(self, arguments: Arguments, scene: Scene) -> bool:
        """A temporary chat cannot remember that a call was made, so only the person can."""
        return self._row.asks or (self.has_side_effects and scene.order.is_temporary)

    async def run(self, arguments: Arguments, scene: Scene) -> Outcome:
        row = self._row
        try:
            result = await _with_client(row.server, lambda to: to.call_tool(row.name, arguments))
        except ToolError as error:
            doubt = " The call may have taken effect." if self.has_side_effects else ""
            raise ToolError(f"{error}{doubt}") from None
        return _outcome(result)


async def discover(server: McpServer) -> list[McpTool]:
    """Unsaved rows. Raises ToolError."""

    async def listed(client: "Client") -> list["types.Tool"]:
        tools = list((page := await client.list_tools()).tools)
        while page.next_cursor and len(tools) <= MAX_TOOLS:
            tools += (page := await client.list_tools(cursor=page.next_cursor)).tools
        return tools

    if len(tools := await _with_client(server, listed)) > MAX_TOOLS:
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


async def _with_client(server: McpServer, use: Callable[["Client"], Awaitable[R]]) -> R:
    await asyncio.to_thread(importlib.import_module, "mcp")  # a second, which streams cannot spare
    try:
        async with asyncio.timeout(SECONDS), AsyncExitStack() as stack:
            return await use(await _connect(server, stack))
    except TimeoutError:
        raise ToolError(f"The server {server.name} did not answer in {SECONDS} seconds.") from None
    except (ToolError, RefusalError) as error:
        raise ToolError(str(error)) from None
    except Exception as error:  # The SDK raises its transport's errors, in groups of any depth.
        cause: BaseException = error
        while isinstance(cause, BaseExceptionGroup):
            cause = cause.exceptions[0]
        logger.warning("The MCP server %s failed with %s.", server.name, type(cause).__name__)
        reason = str(cause).rstrip(".") or type(cause).__name__
        raise ToolError(f"The server {server.name} failed: {reason}.") from error


async def _connect(server: McpServer, stack: AsyncExitStack) -> "Client":
    import httpx2
    from mcp import Client, StdioServerParameters, stdio_client
    from mcp.client.streamable_http import streamable_http_client

    token = unseal(server.token)
    transport: Any
    if server.address.startswith(("http://", "https://")):
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        http = await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=SECONDS)
        await stack.enter_async_context(http)
        transport = streamable_http_client(server.address, http_client=http)
    else:
        program = StdioServerParameters(command=_program(server.address), env={"MCP_TOKEN": token})
        # What it logs may quote a message, and Hearth's log holds none.
        unheard = stack.enter_context(open(os.devnull, "w"))  # noqa: ASYNC230, PTH123, SIM115
        transport = stdio_client(program, errlog=unheard)
    return await stack.enter_async_context(Client(transport, validate_tool_results=False))


def _program(name: str) -> str:
    """Only what someone with a shell has put there: the panel must not be a way to get one."""
    folder = settings.CONFIG.data / "mcp"
    if "/" in name or not (folder / name).is_file() or not os.access(folder / name, os.X_OK):
        raise ToolError(f"{name} is no http(s) address, nor a program in the data folder's mcp/.")
    return str(folder / name)


def _outcome(result: "types.CallToolResult") -> Outcome:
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
    return Outcome("\n".join(texts) or "Done.", failed=result.is_error, files=images)
