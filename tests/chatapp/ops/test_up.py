import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.support.app import PASSWORD, ROOT, App, ChatEngine
from tests.support.scripted_engine import DEADLINE


def refusal(app):
    """What `hearth up` prints when it will not start."""
    app.launch()
    try:
        assert app.process.wait(2 * DEADLINE) == 1
    finally:
        app.stop()
    assert "Traceback" not in app.log
    assert "is ready" not in app.log
    return app.log


def sql(app, statement):
    with closing(sqlite3.connect(app.data / "hearth.sqlite3")) as database, database:
        return database.execute(statement).fetchall()


def test_the_first_run_from_link_to_restart_under_a_base_path(tmp_path):
    with ChatEngine() as engine:
        app = App(tmp_path, engine_url=engine.url, base_path="/chat", migrated=False)
        with app:
            browser = app.client()
            assert browser.call("GET", "session")["needs_setup"]
            address, _, token = app.setup_link.partition("#")
            assert address == f"{app.origin}/chat/welcome"
            assert browser.call("POST", "links/inspect", token=token) == {"username": None}
            session = browser.with_session(
                "POST", "links/redeem", token=token, username="Grace", password=PASSWORD
            )
            assert (session["user"]["is_admin"], session["needs_setup"]) == (True, False)
            assert browser.post("api/links/inspect", json={"token": token}).status_code == 404
            assert {cookie.path for cookie in browser.cookies.jar} == {"/chat"}

            chat = browser.new_chat()
            with browser.socket(origin=app.origin) as tab:
                tab.send("send", conversation_id=chat, content="Hello")
                assert tab.ended(tab.next("sent")["reply_id"])["content"] == engine.default
            # A proxy may also strip the base path.
            assert browser.get(f"{app.origin}/health").json() == {"status": "ok"}
            assert app.hearth("invite", "bo").stdout.startswith(f"{app.origin}/chat/welcome#")
            cookies = browser.cookies

        with app:
            assert app.setup_link is None
            assert app.client(cookies=cookies).thread(chat) == ["Hello", engine.default]


def test_health_gives_the_reason_until_a_chat_would_work(app, scripted):
    scripted.not_ready = "Downloading the model: 43%"
    health = app.client().get("health")
    assert (health.status_code, health.json()["reason"]) == (503, "Downloading the model: 43%")
    assert "Service Unavailable" not in app.log
    scripted.not_ready = None
    assert app.client().get("health").status_code == 200


def test_a_busy_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"Port {port} is in use" in refusal(App(tmp_path, port=port))


def test_a_bad_setting_stops_it_before_anything_is_made(tmp_path):
    app = App(tmp_path, context="many")
    assert "HEARTH_CONTEXT must be a whole number" in refusal(app)
    assert not app.data.exists()


def test_a_model_that_cannot_load_is_an_error_and_not_a_loop(tmp_path):
    (tmp_path / "no-model").mkdir()
    log = refusal(App(tmp_path, model=tmp_path / "no-model", classifier=False).prepare())
    assert "no-model" in log
    assert "The engine could not start" in log
    assert "Starting it again" not in log


def test_processes_that_start_at_once_migrate_once(tmp_path):
    app = App(tmp_path)
    with ThreadPoolExecutor(3) as pool:
        keys = set(pool.map(lambda _: app.hearth("apikey", "ada").stdout.strip(), range(3)))
    applied = sql(app, "SELECT app, name FROM django_migrations")
    assert len(applied) == len(set(applied))
    assert sql(app, "SELECT username FROM accounts_user") == [("ada",)]
    assert sql(app, "PRAGMA journal_mode") == [("wal",)]
    assert len(keys) == len(sql(app, "SELECT * FROM accounts_apikey")) == 3
    assert not any(key in str(sql(app, "SELECT * FROM accounts_apikey")) for key in keys)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        # The migration runs again: its first statement works and its second fails.
        (
            [("DELETE FROM django_migrations"
             " WHERE id >= (SELECT id FROM django_migrations WHERE name = '0002_search')"),
             "DROP TABLE conversations_searchentry"],
            "A migration failed",
        ),
        (["INSERT INTO django_migrations VALUES (999, 'turns', '0099_later', '2030')"], "newer"),
    ],
)  # fmt: skip
def test_it_refuses_to_serve_a_database_that_it_cannot_migrate(tmp_path, stack, damage, cause):
    app = App(tmp_path, engine_url=stack.engine.url)
    app.data.mkdir()
    sql(stack.app, f"VACUUM INTO '{app.data / 'hearth.sqlite3'}'")
    for statement in damage:
        sql(app, statement)
    contents = ["SELECT sql FROM sqlite_master", "SELECT * FROM accounts_user"]
    before = [sql(app, statement) for statement in contents]
    assert cause in refusal(app)
    assert [sql(app, statement) for statement in contents] == before


def test_the_engine_command_does_not_import_django():
    command = [sys.executable, "-X", "importtime", ROOT / "manage.py", "engine", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--model" in done.stdout
    assert "inference.server" in done.stderr
    assert "django" not in done.stderr


@pytest.mark.django_db
def test_the_migrations_match_the_models():
    from django.core.management import call_command

    call_command("makemigrations", "--check", "--dry-run", verbosity=0)
