"""One use of an MCP server: connecting, and telling why it failed and how far it got."""

import asyncio
import importlib
import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Any, TypeVar

from django.conf import settings

from chatapp.accounts.sealing import unseal
from chatapp.base.errors import RefusalError
from chatapp.tools.errors import ToolError, cause_of
from chatapp.tools.models import McpServer

if TYPE_CHECKING:
    import httpx2
    from mcp import Client

logger = logging.getLogger(__name__)

R = TypeVar("R")

SECONDS = 60
_ADVICE = {401: ". Check its token", 403: ". Check its token", 404: ". Check its address"}


class Connection:
    def __init__(self, server: McpServer) -> None:
        self._server = server
        self._is_http = server.address.startswith(("http://", "https://"))
        self._answer: httpx2.Response | None = (
            None  # to the last request, whose status the SDK hides
        )
        self.may_have_acted = False
        """After a failure: whether the server can have begun on what it was asked."""

    async def use(self, work: Callable[["Client"], Awaitable[R]]) -> R:
        """Raises ToolError."""
        await asyncio.to_thread(importlib.import_module, "mcp")  # a second, which streams need
        name, done = self._server.name, list[R]()
        try:
            async with asyncio.timeout(SECONDS), AsyncExitStack() as stack:
                client = await self._connect(stack)
                self.may_have_acted, self._answer = True, None
                done.append(await work(client))
        except (ToolError, RefusalError) as error:
            raise ToolError(str(error)) from None
        except Exception as error:  # The SDK raises its transport's errors, in groups of any depth.
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            logger.warning("The MCP server %s failed with %s.", name, type(cause).__name__)
            if not done:  # or else only the leave-taking failed
                self.may_have_acted &= not self._was_turned_away(cause)
                raise ToolError(f"The server {name} failed: {self._reason(cause)}.") from error
        return done[0]

    def _was_turned_away(self, cause: BaseException) -> bool:
        import httpx2
        from mcp import MCPError, types

        if isinstance(cause, MCPError) and cause.code == types.METHOD_NOT_FOUND:
            return True
        if self._answer is None:
            return isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout)
        return self._answer.is_client_error

    def _reason(self, cause: BaseException) -> str:
        import httpx2
        from mcp import MCPError, types

        if isinstance(cause, TimeoutError | httpx2.TimeoutException):
            return f"it did not answer in {SECONDS} seconds"
        if not isinstance(cause, MCPError):
            return cause_of(cause)
        if cause.code == types.CONNECTION_CLOSED and not self._is_http:
            return "its program ended without an answer"
        if (answer := self._answer) is None or not answer.is_error:
            return cause_of(cause)
        is_explained = "json" in answer.headers.get("content-type", "")
        more = _ADVICE.get(answer.status_code) or (f" ({cause_of(cause)})" if is_explained else "")
        return f"it answered {answer.status_code} {answer.reason_phrase}{more}"

    async def _note(self, response: "httpx2.Response") -> None:
        if response.request.method == "POST":
            self._answer = response

    async def _connect(self, stack: AsyncExitStack) -> "Client":
        import httpx2
        from mcp import Client, StdioServerParameters, stdio_client
        from mcp.client.streamable_http import streamable_http_client

        token, address = unseal(self._server.token), self._server.address
        transport: Any
        if self._is_http:
            headers = {"Authorization": f"Bearer {token}"} if token else {}
            http = await asyncio.to_thread(httpx2.AsyncClient, headers=headers, timeout=SECONDS)
            http.event_hooks["response"].append(self._note)
            await stack.enter_async_context(http)
            transport = streamable_http_client(address, http_client=http)
        else:
            program = StdioServerParameters(command=_program(address), env={"MCP_TOKEN": token})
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
