"""Real processes are killed in the middle of writing, and the next start sweeps up after them."""

from contextlib import closing
from pathlib import Path

from tests.support.app import App, ChatEngine
from tests.support.console import Console
from tests.support.scripted_engine import wait_until

BACKUP = Path(__file__).parents[1] / "chatapp/backups/format-1.zip"
KILLS = """
    import io, os, signal
    from pathlib import Path
    from django.core.files.uploadedfile import SimpleUploadedFile
    from django.db import connection
    from chatapp.backups import databases, restoring, tables, writing
    from chatapp.deletion import leftovers
    from chatapp.knowledge import files, kinds
    from chatapp.tools.sandbox import folder as sandbox
    from chatapp.transfer import jobs as imports

    def killed(work, owner, name):
        connection.close()
        if not (child := os.fork()):
            setattr(owner, name, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
            try:
                work()
            finally:
                os._exit(1)
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    def upload():
        return files.receive(ada, "notes.txt", io.BytesIO(b"quokka"), keep=None)

    def run_code():
        with sandbox.temporary({{}}) as place:
            (place.work / "result").write_text("quokka")
            place.made()

    export = SimpleUploadedFile("chats.json", b"quokka")
    ada = User.objects.create(username="ada")
    # An upload of another database's, whose backup is being restored into this one.
    other = File(owner=ada, size=5, status="failed")
    other.content.save("users/1/files/file-2", io.BytesIO(b"other"))
    writing.back_up(moved := Path({elsewhere!r}, "moved.zip"))
    File.objects.all()._raw_delete("default")
    leftovers.sweep()
    kept = File.objects.create(owner=ada, size=4, status="failed", content="users/1/files/file-1")
    Path(kept.content.path).write_text("kept")
    [
        killed(upload, kinds, "identify"),
        killed(upload, File, "save"),
        killed(lambda: imports.start_import(ada, export), Import, "save"),
        killed(run_code, sandbox.Folder, "made"),
        killed(lambda: writing.back_up(Path({elsewhere!r}, "b.zip")), tables, "write"),
        killed(lambda: restoring.restore(Path({backup!r})), tables, "read"),
        killed(lambda: restoring.restore(moved), databases, "replacing"),
    ]
"""


def test_the_next_start_sweeps_up_after_killed_processes(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    with ChatEngine() as engine:
        app = App(tmp_path, engine_url=engine.url, classifier=False).prepare()
        app.environment["TMPDIR"] = str(elsewhere)
        with closing(Console(app)) as console:
            assert (
                console.run(KILLS.format(elsewhere=str(elsewhere), backup=str(BACKUP))) == [-9] * 7
            )

        def left():
            folders = [*app.data.glob("copy-*"), *app.data.glob("restore-*")]
            hidden = [*app.data.glob(".hearth-*"), *elsewhere.glob("*hearth-*")]
            return {*folders, *hidden, *app.data.glob("users/*/*/*")}

        before, kept = left(), {app.data / f"users/1/files/file-{n}" for n in (1, 2)}
        assert len(before) == 11
        with app:
            wait_until(lambda: left() & before == kept, "the sweep")
            assert {path.read_text() for path in kept} == {"kept", "other"}
            assert "Traceback" not in app.log
