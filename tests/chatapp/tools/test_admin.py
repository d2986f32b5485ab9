import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
from asgiref.sync import async_to_sync

from chatapp.llm.cards import ModelCard
from chatapp.policies.models import Policy
from chatapp.tools import toolbox
from chatapp.tools.models import McpServer, McpTool, ToolSettings
from tests.support import tool_servers
from tests.support.panel import Admin
from tests.support.tool_servers import TOKEN, notes_server, web_site

ADD = "tools/mcpserver/add/"


@pytest.fixture
def root(transactional_db):
    return Admin()


def test_the_web_is_off_until_it_is_configured(root):
    assert list(toolbox.allowed(Policy())) == ["calculator", "python"]
    assert "walls passed their test" in root.read("tools/built-in/")
    with web_site() as site:
        assert "Saved." in root.submit("tools/built-in/", searxng_url=site.url, reads_pages="on")
    assert list(toolbox.allowed(Policy())) == ["calculator", "web_search", "read_page"]


def test_a_model_is_told_only_of_the_tools_that_fit(db):
    server = McpServer.objects.create(name="big")
    for n in range(150):
        server.tools.create(name=f"t.{n}", description="word " * 50, parameters={}, read_only=True)
    small, large = (toolbox.for_reply(Policy(), ModelCard("m", n), "auto") for n in (4096, 10**6))
    assert (len(small.tools), len(large.offered)) == (152, 128)
    assert 2 < len(small.offered) < 20


def test_settings_that_cannot_work_are_refused_with_the_cause(root):
    with web_site() as site:
        site.pages["/search"] = (403, {}, b"")
        page = root.submit("tools/built-in/", searxng_url=site.url, private_addresses="http://wiki")
    assert "must list json" in page
    assert "http://wiki is no host name" in page
    assert not ToolSettings.objects.exists()


def test_adding_a_server_lists_its_tools_and_keeps_the_admins_switches(root):
    with notes_server() as notes:
        given = {"name": "notes", "address": notes.url, "enabled": "on"}
        assert "401 Unauthorized. Check its token" in root.submit(ADD, **given, token="wrong")
        page = root.submit(ADD, **given, token=TOKEN)
        assert "Add a note to the team's list." in page
        assert TOKEN not in page + McpServer.objects.get().token
        add, count = McpTool.objects.all()
        assert (add.asks, count.asks) == (True, False)

        rows = {"tools-TOTAL_FORMS": 2, "tools-INITIAL_FORMS": 2, "tools-0-enabled": "on"}
        rows |= {"tools-0-id": add.pk, "tools-1-id": count.pk}
        root.submit(f"tools/mcpserver/{add.server_id}/change/", **given, **rows)
    (tool,) = toolbox.allowed(Policy(tools="notes__*")).values()
    saved_chat = SimpleNamespace(is_temporary=False)
    assert (tool.name, tool.needs_approval({}, saved_chat)) == ("notes__add_note", False)
    assert tool.has_side_effects


def test_only_a_program_in_the_mcp_folder_is_started(root, settings, tmp_path):
    settings.CONFIG = replace(settings.CONFIG, data=tmp_path)
    (tmp_path / "mcp").mkdir()
    for path in (tmp_path / "mcp" / "notes", tmp_path / "outside"):
        path.write_text(f"#!/bin/sh\nexec {sys.executable} -P {tool_servers.__file__}\n")
        path.chmod(0o700)
    for address in ("../outside", tmp_path / "outside"):
        assert "nor a program" in root.submit(ADD, name="notes", address=address, enabled="on")

    root.submit(ADD, name="notes", address="notes", enabled="on")
    count = toolbox.allowed(Policy())["notes__count_notes"]
    assert async_to_sync(count.run)({}, None).text == "There are 1 notes."
