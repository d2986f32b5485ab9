"""Generated requests, socket messages and tool calls, against an installation of their own.

It has no address but those of its loopback engine and database, and its web tools are off.
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from chatapp.api.openapi import document
from tests.chatapp.strangers.belongings import belongings
from tests.support.app import App, ChatEngine
from tests.support.fuzzing import ANY_JSON, IS_LONG, Nested, damaged, fuzzed
from tests.support.scripted_engine import Call, Reply, wait_until
from tests.support.services import postgresql

pytestmark = pytest.mark.timeout(3600 if IS_LONG else 900)

SHORT = ["--phases=examples,fuzzing", "--max-examples=5", "--generation-deterministic"]
LONG = ["--phases=examples,coverage,fuzzing", "--max-time=170", "--generation-database=none"]
# Under a number that no generated request will revoke.
_KEY = """
    user = User.objects.create(username="ada", is_superuser=True)
    key = keys.create(user)
    ApiKey.objects.update(id=1_928_374_655)
    key
"""


# PostgreSQL refuses more than SQLite does.
@pytest.fixture(scope="module", params=["postgresql", "sqlite"] if IS_LONG else ["postgresql"])
def installation(request, tmp_path_factory):
    with ExitStack() as stack:
        url = stack.enter_context(postgresql()) if request.param == "postgresql" else None
        engine = stack.enter_context(ChatEngine())
        folder = tmp_path_factory.mktemp("fuzzed")
        app = App(folder, engine_url=engine.url, database_url=url, vision_model="off")
        app.environment["HF_HUB_OFFLINE"] = "1"
        console = stack.enter_context(app).console
        console.switch_answer_cache_off()
        ada = console.client("ada", console.run(_KEY))
        tools = {tool["name"] for tool in ada.call("GET", "tools")["items"]}
        assert tools <= {"calculator", "python"}
        yield SimpleNamespace(app=app, engine=engine, console=console, ada=ada)


@pytest.fixture
def server(installation):
    logged = len(installation.app.log)
    yield installation
    live = "Message.objects.filter(status__in=['queued', 'streaming']).count()"
    wait_until(lambda: not installation.console.run(live), "the replies", 240, 0.2)
    assert "Traceback" not in installation.app.log[logged:]


@pytest.mark.parametrize("api", ["api", "v1"])
def test_schemathesis_finds_no_server_error(server, api, tmp_path):
    ada, origin = server.ada, server.app.origin
    schema = document() if api == "api" else ada.get("v1/openapi.json").json()
    (tmp_path / "schema.json").write_text(json.dumps(schema))
    ids = [belongings(server.console, "ada", ada, word) for word in ("kept", "doomed")]
    (tmp_path / "ids.json").write_text(json.dumps(ids))
    options = [
        *(LONG if IS_LONG else SHORT),
        *("--checks=not_a_server_error", "--suppress-health-check=all", "--no-shrink"),
        *("--max-redirects=0", "--request-timeout=240", "--warnings=off"),
        f"--url={origin}{'/v1' * (api == 'v1')}",
        f"--header=Authorization: Bearer {ada.key}",
        f"--header=Cookie: hearth_csrf={'a' * 32}",  # for the routes that sign in
        f"--header=X-CSRFToken: {'a' * 32}",
    ]
    hooks = Path(__file__).with_name("schemathesis_hooks.py")
    done = subprocess.run(
        [Path(sys.executable).with_name("schemathesis"), "run", "schema.json", *options],
        cwd=tmp_path,
        env=os.environ | {"SCHEMATHESIS_HOOKS": str(hooks), "no_proxy": "*"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout + done.stderr

    answers = [line.split(" ", 1) for line in (tmp_path / "answers").read_text().splitlines()]
    asked = {operation for _, operation in answers}
    assert len(asked) == sum(map(len, schema["paths"].values()))
    succeeded = {operation for status, operation in answers if status.startswith("2")}
    assert len(succeeded) > len(asked) / 2, f"It hardly got in: {sorted(asked - succeeded)}"


CHAT, REPLY = "c" * 32, "a" * 32
SETTINGS = {"model": "default", "temperature": 1, "top_p": 1, "max_tokens": 9, "tool": "none"}
SOURCES = {"file_ids": [], "vector_store_ids": []}
TURNS = [{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "So"}]
MESSAGES = [
    {"type": "watch", "message_id": REPLY, "offset": 1},
    {"type": "unwatch", "message_id": REPLY},
    {"type": "stop", "message_id": REPLY},
    {"type": "send", "conversation_id": CHAT, "content": "Hi", "parent_id": None}
    | SETTINGS
    | SOURCES,
    {"type": "temporary", "id": "b" * 32, "messages": TURNS} | SETTINGS | SOURCES,
]


@pytest.fixture
def tab(server):
    chat = server.ada.new_chat()
    reply = server.ada.ask(chat, "Hello")["id"]
    with server.ada.socket() as tab:
        tab.with_real_ids = lambda text: text.replace(CHAT, chat).replace(REPLY, reply)
        yield tab


@fuzzed(120)
@given(damaged(MESSAGES).map(json.dumps) | ANY_JSON.map(json.dumps) | st.binary(max_size=20))
def test_a_socket_outlasts_any_message(tab, message):
    tab.connection.send(tab.with_real_ids(message) if isinstance(message, str) else message)
    # Its messages are taken in order, and it closes at an error that is no refusal.
    marker = str(uuid4())
    tab.send("stop", message_id=marker)
    while marker not in (event := tab.connection.recv(240)):
        pass
    assert json.loads(event)["code"] == "not_found"


ARGUMENTS = [{"expression": "1 + 1"}, {"expression": "2", "more": {"a": ["b", 1]}}]


NAMES = ["calculator", "calculator", "other", "a\0\ud83d", "x" * 999]


@fuzzed(12)
@given(name=st.sampled_from(NAMES), arguments=damaged(ARGUMENTS) | ANY_JSON)
@example(name="calculator", arguments={"expression": "1", "more": Nested(300)})
def test_any_tool_call_becomes_a_step_and_the_reply_goes_on(server, name, arguments):
    server.engine.reset()
    server.engine.script(Reply(Call(name, arguments)))
    reply = server.ada.ask(server.ada.new_chat(), "Work it out, please.", tool="auto")
    assert reply["status"] == "complete", reply["error"]
    assert [step["status"] for step in reply["tool_calls"]] in (["complete"], ["failed"])
