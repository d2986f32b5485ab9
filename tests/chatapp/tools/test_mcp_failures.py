"""A failed call names its cause, and is in doubt only if the server can have acted on it."""

from dataclasses import replace

import pytest

from chatapp.accounts.sealing import seal
from chatapp.tools import connection
from chatapp.tools.errors import ToolError
from chatapp.tools.models import McpServer, McpTool
from chatapp.tools.servers import RemoteTool
from tests.support.tool_servers import TOKEN, closed_port, notes_server

NOT_MADE, IN_DOUBT = "The call was not made.", "The call may have taken effect."


async def failure(address, token=TOKEN):
    server = McpServer(name="notes", address=address, token=seal(token))
    tool = RemoteTool(McpTool(server=server, name="add_note", parameters={}, read_only=False))
    with pytest.raises(ToolError) as raised:
        await tool.run({"text": "Buy oil"}, None)
    return str(raised.value).removeprefix("The server notes failed: ")


async def test_a_refused_connection():
    with closed_port() as address:
        assert await failure(address) == f"it refused the connection. {NOT_MADE}"


async def test_a_server_that_turns_the_call_away_and_one_that_breaks_on_it():
    with notes_server() as notes:
        assert await failure(notes.url, "wrong") == (
            f"it answered 401 Unauthorized. Check its token. {NOT_MADE}"
        )
        assert await failure(f"{notes.url}-old") == (
            f"it answered 404 Not Found. Check its address. {NOT_MADE}"
        )
        notes.call_status = 429
        assert await failure(notes.url) == f"it answered 429 Too Many Requests. {NOT_MADE}"
        notes.call_status = 502
        assert await failure(notes.url) == f"it answered 502 Bad Gateway. {IN_DOUBT}"


@pytest.mark.parametrize(
    ("script", "cause"),
    [("exit 1", "its program ended without an answer"), ("cat >/dev/null", "did not answer")],
)
async def test_a_program_that_never_greets(script, cause, settings, tmp_path, monkeypatch):
    settings.CONFIG = replace(settings.CONFIG, data=tmp_path)
    (tmp_path / "mcp").mkdir()
    (program := tmp_path / "mcp" / "notes").write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o700)
    if cause == "did not answer":
        monkeypatch.setattr(connection, "SECONDS", 0.2)
    said = await failure("notes")
    assert cause in said
    assert said.endswith(NOT_MADE)
