"""What has been acknowledged has been synced, as seen in the calls of a real process."""

import re
from contextlib import closing

import pytest

from tests.support.app import App
from tests.support.console import Console
from tests.support.services import postgresql
from tests.support.syncs import Syncs

START = """
    import io
    from dataclasses import replace
    from pathlib import Path
    from django.db import connection
    from chatapp.backups import folder, restoring, writing
    from chatapp.conversations.values import ReplySettings
    from chatapp.knowledge import files
    from chatapp.ops import schema
    from chatapp.turns import actions, leases

    def send():
        actions.send(ada, chat.id, "Hello", ReplySettings())

    def save(**changes):
        progress = replace(claim.progress, **changes)
        assert leases.save([leases.Change(claim, claim.progress, progress)]) == [True]

    schema.migrate()
    if connection.vendor == "sqlite":  # A checkpoint syncs too, whenever it comes.
        connection.cursor().execute("PRAGMA wal_autocheckpoint=0")
    ada = User.objects.create(username="ada")
    chat = Conversation.objects.create(owner=ada)
    send()
    (claim,) = leases.claim_due([])
    None
"""


@pytest.fixture(scope="module")
def watched(tmp_path_factory):
    """Runs code, and gives its calls, with paths from the test's folder and `*` for drafts."""
    folder = tmp_path_factory.mktemp("durability").resolve()
    app, syncs = App(folder, data=folder / "new" / "data"), Syncs(folder)
    app.environment |= syncs.environment
    with closing(Console(app)) as console:

        def calls(code):
            console.run(code)
            found = (call.replace(str(folder), "") for call in syncs.taken())
            return [re.sub(r"(\.hearth-|restore-|file-)[^/]+", "*", call) for call in found]

        at_start = calls(START)
        yield lambda code=None: calls(f"{code}\nNone") if code else at_start


LOG = "sync /new/data/hearth.sqlite3-wal"


def in_order(calls, *expected):
    remaining = iter(calls)
    return all(call in remaining for call in expected)


def test_a_new_folder_and_its_key_are_synced_before_the_database_is_made(watched):
    assert watched()[:4] == ["sync /new", "sync ", "sync /new/data/*/draft", "sync /new/data"]


def test_a_message_and_a_replys_end_are_synced_but_its_growing_text_is_not(watched):
    assert watched('save(text="Hel", status="streaming")') == []
    assert watched("send()") == [LOG]
    assert watched('save(text="Hello", status="streaming")') == []
    assert watched('save(text="Hello.", status="complete")') == [LOG]


def test_an_upload_and_its_folders_are_synced_before_its_row(watched):
    calls = watched('files.receive(ada, "a.txt", io.BytesIO(b"words"), keep=None)')
    folders = ["/users/1/files/*", "/users/1/files", "/users/1", "/users", ""]
    assert calls[-6:] == [*(f"sync /new/data{folder}" for folder in folders), LOG]


def test_a_backup_and_a_restore_are_synced_and_then_named(watched):
    calls = watched('writing.back_up(backup := folder.new_path("mine", "1"))')
    assert calls == [
        "sync /new/data",
        "sync /new/data/backups/*/draft",
        "rename /new/data/backups/mine-1.zip",
        "sync /new/data/backups",
    ]
    assert in_order(
        watched("restoring.restore(backup)"),
        "sync /new/data/backups",
        "sync /new/data/*/database",
        "rename /new/data/hearth.sqlite3",
        "sync /new/data",
        "sync /new/data/*/draft",
        "rename /new/data/secret_key",
        "sync /new/data",
    )


def test_postgresql_has_flushed_a_message_but_need_not_have_flushed_growing_text(tmp_path):
    flushed = """
        def is_flushed(work):
            ask = lambda *query: connection.cursor().execute(*query).fetchone()[0]
            before = ask("SELECT pg_current_wal_insert_lsn()")
            work()
            return ask("SELECT pg_current_wal_flush_lsn() > %s::pg_lsn", [before])

        [[is_flushed(lambda: save(text=f"Word {n}")), is_flushed(send)] for n in range(3)]
    """
    with (
        postgresql("-c", "wal_writer_delay=10s", "-c", "autovacuum=off") as url,
        closing(Console(App(tmp_path, database_url=url))) as console,
    ):
        console.run(START)
        texts, messages = zip(*console.run(flushed), strict=True)
    assert all(messages)
    assert not all(texts)
