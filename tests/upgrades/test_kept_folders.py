"""`hearth up` on a copy of each version's data folder, read back through the routes."""

import base64
import html
import json
import re
import time
import zipfile
from contextlib import closing
from datetime import datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

from chatapp.knowledge.models import READER_VERSION
from retrieval.embedder import DEFAULT_MODEL
from tests.chatapp.knowledge import library
from tests.support.app import App, ChatEngine
from tests.support.console import Console
from tests.support.scripted_engine import Reply, wait_until
from tests.upgrades import folder

TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(Z|\+00:00)")
TIDIED = {"answers_suggestion", "plans_slot", "tools_approval"}  # by a running app, at any moment


@pytest.fixture(scope="module", params=sorted({"0.1.0"} | {p.stem for p in folder.KEPT.iterdir()}))
def old(request, tmp_path_factory):
    """Everything is read before any test adds to it."""
    place = tmp_path_factory.mktemp("kept")
    with ChatEngine() as engine:
        known = folder.unpack(folder.KEPT / f"{request.param}.zip", place, engine.url)
        engine.script(Reply("Half and the rest."))
        with App(place, engine_url=engine.url) as app:
            ada, bob = (folder.key_holder(app, name) for name in ("ada", "bob"))
            rows = folder.rows(app.data)
            answers = {path: folder.answer(ada, path) for path in known["answers"]}
            resumed = bob.finished(known["ids"]["unfinished"])
            yield SimpleNamespace(**locals(), **known["ids"])
            assert "Traceback" not in app.log


def losses(then, now, shift, where=""):
    """A later version may add fields. Times may have moved, as `unpack` moved the database's."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = [(f"{where}.{key}", then[key], now.get(key, "(absent)")) for key in then]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = [(f"{where}[{n}]", each, now[n]) for n, each in enumerate(then)]
    elif then == now or (where.endswith("_at") and isinstance(then, int) and then + shift == now):
        return []
    elif all(isinstance(each, str) and TIME.fullmatch(each) for each in (then, now)):
        moved = datetime.fromisoformat(now) - datetime.fromisoformat(then)
        return [] if moved == timedelta(seconds=shift) else [f"{where} moved by {moved}"]
    else:
        return [f"{where} was {then!r} and is {now!r}"]
    return [loss for name, a, b in pairs for loss in losses(a, b, shift, name)]


def sign_in(old, name):
    browser = old.app.client()
    password = old.known["password"]
    return browser, browser.with_session("POST", "session", username=name, password=password)


def test_a_changed_or_missing_value_is_a_loss_and_an_added_one_is_not():
    then = {"items": [{"text": "a", "at": "2026-01-01T00:00:00Z"}]}
    item = {"text": "a", "at": "2026-01-01T00:01:00Z", "new": 1}
    assert losses(then, {"items": [item]}, shift=60) == []
    for items in (
        [],
        [item | {"text": "b"}],
        [{"text": "a"}],
        [item | {"at": "2027-01-01T00:00:00Z"}],
    ):
        assert len(losses(then, {"items": items}, shift=60)) == 1


def test_the_routes_answer_as_they_did_and_no_table_has_lost_a_row(old):
    assert losses(old.known["answers"], old.answers, old.known["shift"]) == []
    assert old.ada.thread(old.chat)[:4] == [folder.WORDS, "Noted.", "Which way?", "Astern."]
    tables = old.known["rows"].keys() - TIDIED
    assert [table for table in tables if old.rows.get(table, -1) < old.known["rows"][table]] == []
    assert (old.app.data / "mcp" / "clock").exists()


def test_every_way_of_signing_in_still_works_or_still_fails(old):
    assert sign_in(old, "ada")[1]["user"]["username"] == "ada"
    tab = old.app.client(cookies={"hearth_session": "testonlysession"})
    assert tab.call("GET", "session")["user"]["username"] == "ada"
    phone = TOTP(base64.b32decode(folder.TOTP), 6, SHA1(), 30)
    for code in (lambda: phone.generate(time.time()).decode(), lambda: "testonlycode"):
        browser, halfway = sign_in(old, "bob")
        assert halfway["user"] is None
        assert browser.with_session("POST", "session/code", code=code())["user"]

    invited = {"token": "test-only-invitation", "password": old.known["password"]}
    session = old.app.client().with_session("POST", "links/redeem", **invited)
    assert session["user"]["username"] == "newcomer"
    for name in ("sam", "revoked"):
        assert folder.key_holder(old.app, name).get("api/conversations").status_code == 401
    assert folder.key_holder(old.app, "metrics").get("metrics").status_code == 200
    assert "Astern." in old.app.client().get(f"api/shared/{old.share}").text
    assert old.bob.get(f"api/conversations/{old.chat}").status_code == 404


def test_a_link_has_become_a_snapshot(old):
    before = old.bob.call("GET", f"shared/{old.share}")
    old.ada.call("PATCH", f"conversations/{old.chat}", title="Renamed since")
    assert old.bob.call("GET", f"shared/{old.share}") == before


def test_chats_go_on_with_all_that_they_knew(old):
    assert old.resumed["content"] == "Half and the rest."

    def prompt(chat, question):
        return str(library.answered(old.ada, old.engine, chat, question, "Aye.")[1])

    standing = prompt(old.chat, "And my boat?")
    for words in ("like a sailor", "Captain", "Petrel", "Use knots", "Astern."):
        assert words in standing
    compacted = prompt(old.long_chat, "And my pet?")
    assert "Rivers came up." in compacted
    assert "Admiral" in compacted
    assert "Lisbon" in prompt(old.pictured_chat, "Where to?")


def test_files_are_found_and_cached_answers_given(old):
    assert library.WARRANTY in library.found(old.bob, old.base, library.QUESTION)[0]
    for question, answer in [
        (folder.CACHED_QUESTION, "Hold the button for ten seconds."),
        ("Where is the lost property?", "At reception."),
    ]:
        reply = old.bob.ask(old.bob.new_chat(), question)
        assert (reply["content"], reply["trace"]["from_cache"]) == (answer, True)


def test_files_get_the_new_models_vectors_by_themselves(old):
    def embedders():
        with folder.database(old.app.data) as database:
            return set(database.execute("SELECT embedder, is_indexed FROM knowledge_file"))

    wait_until(lambda: embedders() == {(DEFAULT_MODEL, True)}, timeout=180, pause=0.2)
    assert library.WARRANTY in library.found(old.bob, old.base, "泵的保修期有多长？")[0]


def test_documents_are_read_again_by_themselves(old):
    def select(statement):
        with folder.database(old.app.data) as database:
            return database.execute(statement).fetchall()

    due = f"FROM knowledge_file WHERE kind = 'document' AND reader_version < {READER_VERSION}"
    wait_until(lambda: not select(f"SELECT id {due}"), timeout=180, pause=0.2)
    assert select("SELECT DISTINCT status, error FROM knowledge_file") == [("ready", "")]
    sheet = "SELECT id FROM knowledge_file WHERE name = 'sales.csv'"
    assert select(f"SELECT rows FROM knowledge_table WHERE file_id IN ({sheet})") == [(2,)]
    texts = select(f"SELECT text FROM knowledge_passage WHERE file_id IN ({sheet})")
    assert "Bern" in str(texts)
    assert ("The table has 2 rows and 2 columns: town, sold.",) not in texts  # a note of 0.1.0's


def test_policies_plans_and_sealed_secrets_still_hold(old):
    assert old.bob.ask(old.bob.new_chat(), "What is bluebird?")["status"] == "blocked"
    body = {"model": "far-away", "messages": [{"role": "user", "content": "Ahoy"}]}
    ada, bob = (p.post("v1/chat/completions", json=body) for p in (old.ada, old.bob))
    assert ada.json()["model"] == "far-away"
    assert ada.headers["x-ratelimit-limit-requests"] == "777"
    assert ada.headers["x-ratelimit-limit-tokens"] == "8888888"
    assert bob.headers["x-ratelimit-limit-requests"] == "555"
    with closing(Console(old.app)) as console:  # No route gives these back.
        secrets = console.run("""
            from chatapp.accounts.sealing import unseal
            from chatapp.catalog.models import Entry
            [unseal(sealed) for sealed in (
                Provider.objects.get().client_secret, MailServer.objects.get().password,
                McpServer.objects.get().token, Entry.objects.get(name="far-away").sealed_secret,
            )]
        """)
    assert secrets == [f"test-only-{name}" for name in ("client", "mail", "mcp", "foreign")]


def test_the_panel_shows_what_the_admin_set_and_the_audit_log(old):
    root, _ = sign_in(old, "root")
    for path, words in old.known["panel"].items():
        page = html.unescape(root.get(f"admin/{path}", follow_redirects=True).text)
        assert [word for word in words if word not in page] == [], path
        for link in set(re.findall(r'href="/(admin/[^"?]+/change/)', page)):
            assert root.get(link, follow_redirects=True).status_code == 200, link


def test_up_backs_the_database_up_before_it_migrates(tmp_path):
    """The folder is put one migration back, so that there is something to apply in any version."""
    with ChatEngine() as engine:
        folder.unpack(folder.KEPT / "0.1.0.zip", tmp_path, engine.url)
        app = App(tmp_path, engine_url=engine.url)
        applied = "SELECT app, name FROM django_migrations ORDER BY app, name"
        with folder.database(app.data) as database:
            database.execute("ALTER TABLE policies_policy DROP COLUMN voice")
            database.execute(
                "DELETE FROM django_migrations WHERE app = 'policies' AND name > '0003'"
            )
            database.execute("UPDATE policies_policy SET classifier = 'none'")  # a quicker start
            before = database.execute(applied).fetchall()
        with app, folder.database(app.data) as database:
            assert ("policies", "0003_voice") in set(database.execute(applied)) - set(before)
    (backup,) = (app.data / "backups").iterdir()
    assert str(backup) in app.log
    with zipfile.ZipFile(backup) as made:
        assert json.loads(made.read("manifest.json"))["migrations"] == list(map(list, before))
        assert b"voice" not in made.read("tables/policies_policy").splitlines()[0]
        assert b"Astern." in made.read("tables/conversations_message")
