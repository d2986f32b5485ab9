"""Deleting, on a file system that has not one byte free."""

import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from benchmarks.faults.disk import small_disk
from chatapp.base import reserve
from tests.chatapp.knowledge import library
from tests.support.app import PASSWORD, App, ChatEngine
from tests.support.scripted_engine import wait_until

BUSY = "SELECT 1 FROM jobs_job WHERE lease IS NOT NULL OR due_at < datetime('now', '+5 seconds')"
OWNINGS = """
    import io
    from benchmarks.load.deletion import long_chat
    ada = User.objects.get(username="ada")
    base = KnowledgeBase.objects.create(owner=ada)
    files = [File(owner=ada, size=1, status="failed") for _ in range(2)]
    for file in files:
        file.content.save(f"users/{ada.pk}/files/{file.id}", io.BytesIO(bytes(8 << 20)))
    Entry.objects.create(base=base, file=files[1])
    File.objects.filter(entries__base=base).update(kept_until=base.created_at)
    [
        f"projects/{Project.objects.create(owner=ada).id}",
        f"conversations/{long_chat(ada, 4).id}",
        f"conversations/{long_chat(ada, 3000).id}",
        f"files/{files[0].id}",
        f"knowledge-bases/{base.id}",
    ]
"""


def forget_the_log(app):
    """SQLite's log is reused, and its room would hide a missing reserve."""
    with closing(sqlite3.connect(app.data / "hearth.sqlite3")) as database:
        wait_until(lambda: not database.execute(BUSY).fetchall(), "the jobs to end")
        wait_until(
            lambda: not database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0], "a lull"
        )


@pytest.mark.hardware
def test_deleting_works_on_a_full_disk_and_frees_room(tmp_path):
    with small_disk() as disk, ChatEngine() as engine:
        if not disk.is_mounted:
            pytest.skip("This user may not mount a tmpfs.")
        with App(tmp_path, data=disk.folder / "data", engine_url=engine.url) as app:
            ada, console = app.create_person("ada"), app.console
            # Or the first file to go would make the index, whose 3 MB would count against it.
            manuals = library.new_base(ada)
            library.upload(ada, "pump.txt", "The pump has a warranty.", manuals)
            valve = library.upload(ada, "valve.txt", "The valve has a warranty.", manuals)
            assert library.found(ada, manuals, "pump warranty")
            project, short, long, file, base = console.run(OWNINGS)
            held = app.data / "hearth.reserve"
            wait_until(lambda: held.stat().st_size == reserve.BYTES, "the reserve")

            def free():
                return shutil.disk_usage(disk.folder).free

            for path, freed in [(project, 0), (short, 0), (long, 4), (file, 6), (base, 6)]:
                forget_the_log(app)
                with disk.full(list):
                    assert (
                        library.send(ada, "notes.txt", os.urandom(50_000).hex()).status_code == 507
                    )
                    assert ada.delete(f"api/{path}").status_code == 204
                    wait_until(
                        lambda freed=freed: (
                            free() + held.stat().st_size >= reserve.BYTES + (freed - 1 << 20)
                        ),
                        f"room from {path}",
                    )
                    assert ada.get(f"api/{path}").status_code in (404, 405)
                    ada.new_chat()
                wait_until(lambda: held.stat().st_size == reserve.BYTES, "the reserve")
            assert console.run("Message.objects.count()") == 0
            forget_the_log(app)
            removal = f"Removal.objects.filter(pk={valve!r}).exists()"
            with disk.full(list):
                assert ada.delete(f"api/files/{valve}").status_code == 204
                assert library.found(ada, manuals, "warranty") == ["The pump has a warranty."]
                assert console.run(removal)
            wait_until(lambda: not console.run(removal), "the index to catch up", pause=0.1)
            forget_the_log(app)
            with disk.full(list):
                browser = app.client()
                browser.with_session("POST", "session", username="ada", password=PASSWORD)
                browser.call("POST", "account/delete", password=PASSWORD)
            assert ada.get("api/conversations").status_code == 401
            assert "Starting it again" not in app.log
