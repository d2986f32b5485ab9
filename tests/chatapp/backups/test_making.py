import dataclasses
import io
import json
import os
import threading
import tracemalloc
import zipfile
from pathlib import Path

import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.db import connection, models, transaction
from django.db.migrations.loader import MigrationLoader

from chatapp.accounts.models import User
from chatapp.backups import archive, folder, jobs, restoring, tables, writing
from chatapp.backups.archive import BackupError
from chatapp.base import config, s3
from chatapp.base.errors import UnavailableError
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation, Message
from chatapp.deletion import accounts
from chatapp.knowledge.models import File
from chatapp.monitoring.models import Alert
from tests.support.s3 import S3

# A backup takes a snapshot of its own, which cannot be within a test's transaction.
pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def ada():
    return User.objects.create(username="ada")


@pytest.fixture
def configure(settings):
    def change(**values):
        settings.CONFIG = dataclasses.replace(settings.CONFIG, **values)

    return change


def upload(owner, content=b"words"):
    file = File(owner=owner, size=len(content))
    file.content.save(f"users/{owner.pk}/files/{file.id}", io.BytesIO(content))
    return file


def after_first_table(monkeypatch, action):
    """Has another connection do something once the backup is under way."""
    write = tables.write

    def act():
        action()
        connection.close()

    def write_then_act(*arguments):
        monkeypatch.setattr(tables, "write", write)
        count = write(*arguments)
        (thread := threading.Thread(target=act)).start()
        thread.join()
        return count

    monkeypatch.setattr(tables, "write", write_then_act)


def test_a_backup_is_of_one_moment_and_holds_no_writer_up(ada, tmp_path, monkeypatch):
    after_first_table(monkeypatch, lambda: Conversation.objects.create(owner=ada))
    tables.execute("PRAGMA journal_mode=WAL")
    manifest = writing.back_up(tmp_path / "b.zip")
    assert (manifest.rows["conversations_conversation"], Conversation.objects.count()) == (0, 1)


def test_an_upload_deleted_meanwhile_is_told_from_one_that_is_lost(ada, tmp_path, monkeypatch):
    deleted, lost, kept = upload(ada), upload(ada), upload(ada)
    default_storage.delete(lost.content.name)
    after_first_table(monkeypatch, File.objects.filter(pk=deleted.pk).delete)
    tables.execute("PRAGMA journal_mode=WAL")
    manifest = writing.back_up(tmp_path / "b.zip")
    assert manifest.deleted_uploads == [deleted.content.name]
    assert manifest.lost_uploads == [lost.content.name]
    with zipfile.ZipFile(tmp_path / "b.zip") as backup:
        assert archive.names(backup, archive.UPLOADS) == [kept.content.name]


def test_rows_and_uploads_pass_through_without_piling_up(ada, tmp_path):
    chat = Conversation.objects.create(owner=ada)
    Message.objects.bulk_create(
        Message(conversation=chat, status="queued", content="word " * 2000) for _ in range(2000)
    )
    upload(ada, bytes(20 << 20))
    tracemalloc.start()
    try:
        writing.back_up(tmp_path / "b.zip")
        with archive.checked(tmp_path / "b.zip") as (backup, _), transaction.atomic():
            assert tables.read(Message, backup.open("tables/conversations_message")) == 2000
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10 << 20


def test_a_backup_has_every_table_and_knows_of_every_kind_of_upload(tmp_path):
    every = [m for m in apps.get_models(include_auto_created=True) if not m._meta.proxy]
    assert writing.back_up(tmp_path / "b.zip").rows.keys() == {m._meta.db_table for m in every}
    fields = [field for model in every for field in model._meta.fields]
    uploads = [str(field) for field in fields if isinstance(field, models.FileField)]
    known = ["knowledge.File.content", "knowledge.TableStore.content"]
    assert uploads == known, "Add the new one to `writing.upload_names`."


def test_every_migration_can_run_within_a_restore():
    migrations = MigrationLoader(None).disk_migrations
    assert not [key for key, each in migrations.items() if not each.atomic or each.replaces]


def test_a_backup_replaces_only_a_backup(tmp_path):
    (tmp_path / "notes").write_text("precious")
    for name, cause in [("notes", "not a backup"), (".", "not a backup"), ("no/b", "No such file")]:
        with pytest.raises(BackupError, match=cause):
            writing.back_up(tmp_path / name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_no_other_zip_file_is_taken_for_a_backup(tmp_path):
    writing.back_up(real := tmp_path / "real.zip")
    writing.back_up(real)
    (tmp_path / "empty").touch()
    writing.back_up(tmp_path / "empty")
    with zipfile.ZipFile(real) as backup:
        entries = {name: backup.read(name) for name in backup.namelist()}
    for name, content in {
        "budget.xlsx": zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": ""}),
        "extension.zip": zipped({"manifest.json": '{"format": 1, "name": "Ad blocker"}'}),
        "nothing.zip": zipped({}),
        "added-to.zip": zipped(entries | {"thesis.docx": "The only copy"}),
    }.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(BackupError, match="is not a backup"):
            writing.back_up(tmp_path / name)
        assert (tmp_path / name).read_bytes() == content
    for target in (real, tmp_path / "absent"):
        (link := tmp_path / f"to-{target.name}").symlink_to(target)
        with pytest.raises(BackupError, match="is a link"):
            writing.back_up(link)
        assert link.is_symlink()


def test_a_file_that_appears_during_a_backup_is_not_overwritten(tmp_path, monkeypatch):
    after_first_table(monkeypatch, lambda: (tmp_path / "b.zip").write_text("precious"))
    with pytest.raises(BackupError, match="is not a backup"):
        writing.back_up(tmp_path / "b.zip")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


def test_a_backup_that_fails_leaves_the_one_before(tmp_path, monkeypatch):
    writing.back_up(tmp_path / "b.zip")
    before = (tmp_path / "b.zip").read_bytes()

    def full(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(tables, "write", full)
    with pytest.raises(BackupError, match="No space left"):
        writing.back_up(tmp_path / "b.zip")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def zipped(entries):
    with zipfile.ZipFile(output := io.BytesIO(), "w") as new:
        for name, content in entries.items():
            new.writestr(name, content)
    return output.getvalue()


def test_a_file_that_is_no_whole_backup_is_refused_with_the_cause(tmp_path):
    writing.back_up(path := tmp_path / "b.zip")
    good = path.read_bytes()
    with zipfile.ZipFile(path) as backup:
        entries = {name: backup.read(name) for name in backup.namelist()}
    manifest = json.loads(entries["manifest.json"])
    longer = {"manifest.json": json.dumps(manifest | {"entries": manifest["entries"] + 1})}
    for content, cause in [
        (b"", "not a Hearth backup"),
        (b"SQLite format 3", "not a Hearth backup"),
        (zipped({"conversations.json": "[]"}), "not a Hearth backup"),
        (good[: len(good) // 2], "cut short"),
        (good[:-1], "cut short"),
        (zipped(entries).replace(b'"password"', b'"passwork"'), "accounts_.* its checksum"),
        (zipped({"manifest.json": '{"format": 2}'}), "newer Hearth .its format is 2"),
        (zipped({"manifest.json": "{"}), "damaged: manifest.json cannot be read"),
        (zipped(entries | longer), r"damaged: it has \d+ entries of"),
        (zipped(entries | longer | {"uploads/secret_key": ""}), "no name for an upload"),
        (zipped(entries | longer | {"mcp/../secret_key": ""}), "no name for an entry"),
    ]:
        path.write_bytes(content)
        with pytest.raises(BackupError, match=cause):
            restoring.restore(path)
    with pytest.raises(BackupError, match="No such file"):
        restoring.restore(tmp_path / "absent")


def test_a_changed_byte_anywhere_is_refused_or_changes_nothing(tmp_path):
    def contents():
        with archive.checked(path) as (backup, _):
            return {name: backup.read(name) for name in backup.namelist()}

    writing.back_up(path := tmp_path / "b.zip")
    good, whole, refused = path.read_bytes(), contents(), 0
    for at in range(0, len(good), 53):
        path.write_bytes(good[:at] + bytes([good[at] ^ 0x55]) + good[at + 1 :])
        try:
            assert contents() == whole
        except BackupError:
            refused += 1
    assert refused > 100


def alerts():
    return list(Alert.objects.filter(key="backup", ended_at=None).values_list("text", flat=True))


def old_backup(path, age=0):
    writing.back_up(path)
    os.utime(path, (age, age))
    return path


def test_the_schedule_backs_up_when_due_and_keeps_the_newest(configure, tmp_path):
    configure(backup_folder=tmp_path, backup_keep=2)
    jobs.back_up_if_due()
    assert not list(tmp_path.iterdir())
    names = ["scheduled-20200101-000000.zip", "scheduled-20200102-000000.zip", "mine.zip"]
    for age, name in enumerate(names):
        old_backup(tmp_path / name, age)
    (tmp_path / ".hearth-a.partial").touch()
    configure(backup_hours=24)
    jobs.back_up_if_due()
    made = {path.name: path.stat().st_ino for path in tmp_path.iterdir()}
    (new,) = made.keys() - set(names[1:])
    assert len(made) == 3
    assert zipfile.is_zipfile(tmp_path / new)
    jobs.back_up_if_due()
    assert {path.name: path.stat().st_ino for path in tmp_path.iterdir()} == made


def test_backups_of_the_first_version_are_rotated_and_replaced(configure, settings, tmp_path):
    first = Path(__file__).with_name("format-1.zip")
    settings.SECRET_KEY = archive.manifest_of(first).secret_key
    old, mine = tmp_path / "scheduled-20200101-000000.zip", tmp_path / "mine.zip"
    for path in (old, mine):
        path.write_bytes(first.read_bytes())
        os.utime(path, (0, 0))
    configure(backup_folder=tmp_path, backup_hours=24, backup_keep=1)
    jobs.back_up_if_due()
    assert not old.exists()
    assert writing.back_up(mine) == archive.manifest_of(mine)


def test_rotation_counts_and_deletes_only_what_it_made(configure, settings, tmp_path):
    key, settings.SECRET_KEY = settings.SECRET_KEY, "another installation's"
    writing.back_up(tmp_path / "scheduled-20200101-000000.zip")
    writing.back_up(taken := tmp_path / f"before-upgrade-{len(tables.migrations()):04}.zip")
    settings.SECRET_KEY = key
    kept = old_backup(tmp_path / "scheduled-20200102-000000 (keep).zip")
    (tmp_path / "scheduled-20200103-000000.zip").symlink_to(kept)
    (tmp_path / "scheduled-20200104-000000.zip").write_bytes(zipped({"flights.csv": ""}))
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    old_backup(tmp_path / "scheduled-20990101-000000.zip", age=4e9)  # when the clock was wrong
    configure(backup_folder=tmp_path, backup_hours=24, backup_keep=1)

    jobs.back_up_if_due()

    (new,) = set(tmp_path.iterdir()) - before.keys()
    assert not new.name.startswith("scheduled-2099")
    assert folder.back_up_before_upgrade() != taken
    assert {path: path.read_bytes() for path in before} == before


def test_a_failed_scheduled_backup_raises_an_alert_until_one_works(configure, tmp_path):
    (tmp_path / "disk").touch()
    configure(backup_folder=tmp_path / "disk" / "backups", backup_hours=1)
    jobs.back_up_if_due()
    (text,) = alerts()
    assert "Not a directory" in text
    (tmp_path / "disk").unlink()
    jobs.back_up_if_due()
    assert not alerts()


def test_old_backups_stay_while_an_upload_is_lost(ada, configure, tmp_path):
    default_storage.delete(upload(ada).content.name)
    old = old_backup(tmp_path / "scheduled-20200101-000000.zip")
    configure(backup_folder=tmp_path, backup_hours=1, backup_keep=1)
    jobs.back_up_if_due()
    assert old.exists()
    assert "missing from the storage (1)" in alerts()[0]


def test_a_store_that_cannot_be_used_names_the_cause(configure):
    with S3() as store:
        configure(**store.settings | {"s3_url": store.settings["s3_url"].replace("hearth", "typo")})
        with pytest.raises(UnavailableError, match="NoSuchBucket"):
            list(s3.Storage().listing())
        with pytest.raises(UnavailableError, match="AccessDenied"):
            s3.Storage().save("users/1/files/a", io.BytesIO(b"words"))


def test_uploads_that_cannot_be_deleted_now_are_deleted_later(ada, monkeypatch):
    def down(_):
        raise UnavailableError

    name = upload(ada).content.name
    with monkeypatch.context() as patch:
        patch.setattr(default_storage, "delete", down)
        accounts.remove(ada)
    assert default_storage.exists(name)
    waiting = Job.objects.filter(name__startswith="uploads.")
    assert len(waiting) == 2
    for job in waiting:
        execution.execute(job.pk)
    assert not default_storage.exists(name)
    assert not waiting.all()


def test_a_store_needs_a_bucket_and_its_own_keys():
    with pytest.raises(config.ConfigError, match="a bucket"):
        config.load({"HEARTH_S3_URL": "http://127.0.0.1:9000"})
    with pytest.raises(config.ConfigError, match="needs HEARTH_S3_KEY_ID"):
        config.load({"HEARTH_S3_URL": "http://127.0.0.1:9000/hearth"})
