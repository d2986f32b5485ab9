"""One team's way from SQLite and a folder, to PostgreSQL and S3, and back."""

import json
import sqlite3
import threading
import zipfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest

from tests.chatapp.knowledge import library
from tests.support.app import PASSWORD, App, ChatEngine
from tests.support.console import Console
from tests.support.s3 import S3
from tests.support.scripted_engine import Gate, Reply, wait_until
from tests.support.services import postgresql

WORDS = 'A quokka\'s "café" 🦘\n100% \\ %s\u2028 gAAAAA' + "x" * 100
HANDBOOK = library.handbook(library.WARRANTY, sections=3)
# Made by the first version that had backups. It is never made again: later ones are added.
FIRST = Path(__file__).with_name("format-1.zip")
SEALED = "from chatapp.accounts.sealing import seal, unseal\n"
EVERY_ROW = """
    from django.apps import apps
    {
        model._meta.label: sorted(
            json.dumps(row, sort_keys=True, default=lambda value: repr(value))
            for row in model._base_manager.values()
        )
        for model in apps.get_models(include_auto_created=True)
    }
"""


def run(app, code):
    with closing(Console(app)) as console:
        console.run("import json\nNone")
        return console.run(code)


def sql(app, statement):
    with closing(sqlite3.connect(app.data / "hearth.sqlite3")) as database, database:
        return database.execute(statement).fetchall()


def refusal(app, *words):
    result = app.hearth(*words, check=False)
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    return result.stderr


def altered(source, target, name, change):
    """A copy with one entry changed, and checksums that match."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for each in old.namelist():
            new.writestr(each, change(old.read(each)) if each == name else old.read(each))
    return target


@pytest.fixture(scope="module")
def engine():
    with ChatEngine() as engine:
        yield engine


@pytest.fixture(scope="module")
def database_url():
    with postgresql() as url:
        yield url


@pytest.fixture(scope="module")
def team(tmp_path_factory, engine):
    """A stopped installation, and a backup of it from while people chatted."""
    folder = tmp_path_factory.mktemp("team")
    backup = folder / "backup.zip"
    with App(folder, engine_url=engine.url) as app:
        ada = app.create_person("ada")
        chat, base = ada.new_chat(), library.new_base(ada)
        engine.script("Noted.")
        ada.ask(chat, WORDS)
        file = library.upload(ada, "handbook.md", HANDBOOK, base)
        app.console.run(SEALED + "MailServer.objects.create(host='', password=seal('hunter2')).pk")
        (app.data / "mcp").mkdir()
        (app.data / "mcp" / "clock").write_text("#!/bin/sh\n")
        (app.data / "mcp" / "clock").chmod(0o700)
        engine.script(Reply("Half ", Gate()))
        unfinished = ada.say(ada.new_chat(), "Go on")
        ada.message_when(unfinished, lambda message: message["content"])

        done, made = threading.Event(), []

        def chatter():
            while not done.wait(0.05):
                made.append(ada.new_chat())

        (thread := threading.Thread(target=chatter)).start()
        try:
            app.hearth("backup", backup)
        finally:
            done.set()
            thread.join()
        assert made
        while_running = refusal(app, "restore", backup)
        assert ada.thread(chat) == [WORDS, "Noted."]
    engine.reset()
    return SimpleNamespace(**locals())


def test_a_running_installation_is_not_restored_over(team):
    assert "Stop Hearth" in team.while_running


def test_only_its_owner_can_read_a_backup(team):
    assert team.backup.stat().st_mode & 0o777 == 0o600


def test_an_empty_installation_overwrites_no_backup(tmp_path):
    (path := tmp_path / "nightly.zip").write_bytes(FIRST.read_bytes())
    assert "has no people" in refusal(App(tmp_path).prepare(), "backup", path)
    assert path.read_bytes() == FIRST.read_bytes()


def test_a_restore_names_the_uploads_that_it_cannot_bring(team, tmp_path):
    path = tmp_path / "rows.zip"
    run(
        team.app,
        "from pathlib import Path; from chatapp.backups.writing import back_up\n"
        f"back_up(Path({str(path)!r}), with_uploads=False).entries",
    )
    assert "is neither in the backup nor" in App(tmp_path).hearth("restore", path).stderr


def test_a_team_moves_to_postgresql_and_s3_under_another_secret_key(
    team, engine, database_url, tmp_path
):
    with S3() as s3:
        settings = {"database_url": database_url, "secret_key": "another", **s3.settings}
        app = App(tmp_path / "new", engine_url=engine.url, **settings)
        app.hearth("restore", team.backup)
        (key,) = s3.keys()
        assert key.startswith("team/users/")
        assert (app.data / "mcp" / "clock").stat().st_mode & 0o777 == 0o700
        assert run(app, SEALED + "unseal(MailServer.objects.get().password)") == "hunter2"
        engine.script("and the rest.")
        with app:
            ada = app.client()
            ada.with_session("POST", "session", username="ada", password=PASSWORD)
            assert ada.thread(team.chat) == [WORDS, "Noted."]
            assert ada.finished(team.unfinished)["content"] == "Half and the rest."
            assert team.chat in ada.get("api/search", params={"q": "quokka"}).text
            assert ada.get(f"api/files/{team.file}/content").text == HANDBOOK
            assert library.WARRANTY in library.found(ada, team.base, library.QUESTION)[0]
            assert "Stop Hearth" in refusal(app, "restore", team.backup)

            library.upload(ada, "more.md", "The kettle is on the third floor.", team.base)
            export = {"file": ("chats.json", ada.get("api/export").content)}
            report = f"imports/{ada.post('api/imports', files=export).json()['id']}"
            wait_until(lambda: ada.call("GET", report)["status"] == "complete", "the import")
            wait_until(lambda: len(s3.keys()) == 2, "the import's file to go")
            assert not (app.data / "users").exists()
            app.hearth("backup", tmp_path / "from-s3.zip")
            ada.call("POST", "account/delete", password=PASSWORD)
            assert s3.keys() == []
            assert "Traceback" not in app.log
    with zipfile.ZipFile(tmp_path / "from-s3.zip") as backup:
        assert backup.read(key.replace("team/", "uploads/")).decode() == HANDBOOK


def test_tables_move_to_s3_and_one_that_was_lost_is_made_again(engine, tmp_path):
    with App(tmp_path / "old", engine_url=engine.url) as old:
        ada = old.create_person("ada")
        kept, lost = (library.upload(ada, name, library.workbook()) for name in "ab")
    next(old.data.glob(f"users/*/files/{lost}_tables_*")).unlink()
    old.hearth("backup", tmp_path / "b.zip", check=False)
    with S3() as s3:
        app = App(tmp_path / "new", engine_url=engine.url, **s3.settings)
        app.hearth("restore", tmp_path / "b.zip")
        assert str(s3.keys()).count("_tables_") == str(s3.keys()).count(f"{kept}_tables_") == 1
        with app:
            wait_until(lambda: len(s3.keys()) == 4, "the lost tables", timeout=180)
            assert app.console.run(f"""
                from chatapp.knowledge import tables
                with tables.on_disk(File.objects.get(pk={kept!r})) as path:
                    (found,) = tables.catalogue(path)
                found["name"] == "Spring"
            """)
            ada = app.client()
            ada.with_session("POST", "session", username="ada", password=PASSWORD)
            ada.call("DELETE", f"files/{kept}")
            assert kept not in str(s3.keys())


def test_every_row_survives_the_way_to_postgresql_and_back(team, database_url, tmp_path):
    with psycopg.connect(database_url) as database:
        database.execute("CREATE TABLE payroll AS SELECT 7 AS pay")
    there, back = App(tmp_path / "there", database_url=database_url), App(tmp_path / "back")
    team.app.hearth("backup", tmp_path / "1.zip")
    there.hearth("restore", tmp_path / "1.zip")

    broken = altered(tmp_path / "1.zip", tmp_path / "broken.zip", "tables/turns_turn", bytes.upper)
    assert "turns_turn cannot be restored" in refusal(there, "restore", broken)

    there.hearth("backup", tmp_path / "2.zip")
    back.hearth("restore", tmp_path / "2.zip")
    for app in (team.app, back):  # only the vector index is new
        sql(app, "UPDATE knowledge_file SET is_indexed = FALSE")
        sql(app, "UPDATE knowledge_indexstate SET name = ''")
    assert run(back, EVERY_ROW) == run(team.app, EVERY_ROW)
    assert (back.data / "secret_key").read_text() == (team.app.data / "secret_key").read_text()
    assert sql(back, "SELECT COUNT(*) FROM conversations_search('quokka')") == [(1,)]
    with psycopg.connect(database_url) as database:
        assert database.execute("SELECT pay FROM payroll").fetchall() == [(7,)]


def test_the_first_backup_ever_replaces_a_damaged_database_and_opens_whole(tmp_path):
    app = App(tmp_path)
    app.data.mkdir()
    (app.data / "hearth.sqlite3").write_bytes(b"rubble" * 1000)
    assert "hearth.sqlite3.damaged-" in app.hearth("restore", FIRST).stdout
    assert next(app.data.glob("hearth.sqlite3.damaged-*")).read_bytes() == b"rubble" * 1000
    message, upload, password = run(
        app,
        SEALED + "[Message.objects.earliest('created_at').content,"
        "File.objects.get().content.read().decode(), unseal(MailServer.objects.get().password)]",
    )
    assert (message, password) == (WORDS, "hunter2")
    assert library.WARRANTY in upload
    assert run(app, "File.objects.get().is_outdated")


def test_another_programs_database_is_not_restored_over(tmp_path):
    app = App(tmp_path)
    app.data.mkdir()
    sql(app, "CREATE TABLE payroll AS SELECT 7 AS pay")
    assert "another program's (it has payroll)" in refusal(app, "restore", FIRST)
    assert sql(app, "SELECT pay FROM payroll") == [(7,)]


def test_an_upgrade_backs_up_first_and_that_older_backup_restores(database_url, tmp_path):
    app = App(tmp_path / "old")
    run(
        app,
        """
        from django.db import connection
        from django.db.migrations.executor import MigrationExecutor
        old = MigrationExecutor(connection).migrate([("conversations", "0001_initial")]).apps
        ada = old.get_model("accounts", "User").objects.create(username="ada")
        chat = old.get_model("conversations", "Conversation").objects.create(owner=ada)
        old.get_model("conversations", "Message").objects.create(
            conversation=chat, role="user", status="complete", content="An old quokka"
        ).content
        """,
    )
    before = sql(app, "SELECT app, name FROM django_migrations")
    (app.data / "backups").write_text("in the way")
    assert "not upgraded without a backup" in refusal(app, "apikey", "ada")
    assert sql(app, "SELECT app, name FROM django_migrations") == before
    (app.data / "backups").unlink()

    said = app.hearth("apikey", "ada").stderr
    (backup,) = (app.data / "backups").iterdir()
    assert str(backup) in said
    with zipfile.ZipFile(backup) as made:
        assert sorted(map(list, before)) == json.loads(made.read("manifest.json"))["migrations"]
    other = App(tmp_path / "other", database_url=database_url)
    other.hearth("restore", backup)
    found = "[Message.objects.get().content, Plan.objects.get().name]"
    assert run(other, found) == ["An old quokka", "Standard"]


def test_a_rollback_replaces_a_newer_database_and_keeps_a_copy_of_it(team, tmp_path):
    app = App(tmp_path)
    app.data.mkdir()
    sql(team.app, f"VACUUM INTO '{app.data / 'hearth.sqlite3'}'")
    sql(app, "INSERT INTO django_migrations VALUES (999, 'turns', '0099_later', '2030-01-01')")
    sql(app, "CREATE TABLE turns_later AS SELECT 'said since' AS words")

    # Its rows break only once all are in: the messages' conversations are not those stored.
    def orphan(lines):
        return lines.replace(team.chat.replace("-", "").encode(), b"0" * 32)

    broken = altered(team.backup, tmp_path / "x.zip", "tables/conversations_conversation", orphan)
    assert "could not be restored" in refusal(app, "restore", broken)
    assert sql(app, "SELECT * FROM turns_later") == [("said since",)]
    assert not [path for path in app.data.glob("users/**/*") if path.is_file()]

    said = app.hearth("restore", team.backup).stdout
    assert not sql(app, "SELECT * FROM django_migrations WHERE name = '0099_later'")
    kept = max((app.data / "backups").iterdir())
    assert str(kept) in said
    with zipfile.ZipFile(kept) as newer:
        assert b"said since" in newer.read("tables/turns_later")
    assert "newer Hearth (it has migration turns.0099_later)" in refusal(app, "restore", kept)
