"""The sweep takes what a killed process left, and nothing else."""

import io
import os
import shutil
import tempfile
import time
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.files.storage import default_storage
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F

from chatapp.accounts.models import Site, User
from chatapp.base import filestore, scratch
from chatapp.deletion import leftovers
from chatapp.knowledge import copies
from chatapp.knowledge.models import File, new_file_id
from chatapp.tools.sandbox import folder as sandbox
from tests.support.s3 import S3

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def data(settings, tmp_path, monkeypatch):
    settings.CONFIG, settings.MEDIA_ROOT = replace(settings.CONFIG, data=tmp_path), tmp_path
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path


@pytest.fixture(scope="module")
def store():
    with S3() as store:
        yield store


@pytest.fixture
def in_s3(store, settings):
    store.empty()
    settings.CONFIG = replace(settings.CONFIG, **store.settings)
    settings.STORAGES = settings.STORAGES | {"default": {"BACKEND": "chatapp.base.s3.Storage"}}


def orphan(name=None):
    return default_storage.save(name or f"users/1/files/{new_file_id()}", io.BytesIO(b"words"))


def upload():
    owner, _ = User.objects.get_or_create(username="ada")
    return File.objects.create(owner=owner, size=5, content=orphan()).content.name


def start():
    leftovers.sweep(stored_before=time.time() + 1)


def stored():
    return {name for name, _ in default_storage.listing()}


def become_another_database():
    MigrationRecorder.Migration.objects.update(applied=F("applied") + timedelta(seconds=1))


def become_an_earlier_copy():
    Site.objects.update(swept_at=F("swept_at") - timedelta(seconds=1))


@pytest.mark.usefixtures("store")  # started before `data` moves the temporary folder
@pytest.mark.parametrize("storage", ["data", "in_s3"])
def test_an_upload_with_no_row_goes_once_nobody_can_be_about_to_add_one(request, storage):
    request.getfixturevalue(storage)
    start()
    kept = {upload(), orphan("users/1/files/notes.txt"), orphan("users/1/files/file-1.bak")}
    left = {orphan(), orphan("users/2/imports/0b0e6f3c-6f0a-4c0e-9a55-0d5a3c1e7b11")}
    leftovers.sweep()
    assert stored() == kept | left
    start()
    assert stored() == kept


@pytest.mark.parametrize("change", [become_another_database, become_an_earlier_copy])
def test_a_wrong_database_never_sweeps_what_it_does_not_know(change):
    start()
    theirs = {orphan(), orphan()}
    change()
    start()
    own, _ = {upload() for _ in range(3)}, orphan()
    start()
    assert stored() == theirs | own


def test_a_new_database_sweeps_nothing_from_a_folder_that_has_no_note():
    theirs = {orphan()}
    start()
    own = {upload(), upload()}
    start()
    assert stored() == theirs | own


def test_the_first_start_after_an_upgrade_sweeps_what_the_old_version_left():
    own, _ = {upload()}, orphan()
    start()
    assert stored() == own


def test_more_orphans_than_kills_explain_are_kept():
    start()
    theirs = {orphan() for _ in range(101)}
    start()
    assert stored() == theirs


def test_another_installations_uploads_in_the_same_bucket_are_kept(in_s3):
    start()
    ours = filestore.Note.read()
    ours.model_copy(update={"pairing": "staging"}).write()
    theirs = {orphan()}
    ours.write()
    start()
    assert stored() == theirs


def test_an_unmarked_object_is_kept(in_s3):
    start()
    default_storage.bucket.put_object(Key="team/users/1/files/file-1", Body=b"from 0.1.0")
    start()
    assert stored() == {"users/1/files/file-1"}


def test_a_copy_of_the_data_folder_never_sweeps_the_originals_bucket(in_s3, data, settings):
    start()
    original, copy = settings.CONFIG, replace(settings.CONFIG, data=data / "copy")
    copy.data.mkdir()
    shutil.copy(filestore.Note.path(), copy.data)
    theirs = set()
    for _ in range(2):
        settings.CONFIG = original
        theirs.add(orphan())
        settings.CONFIG = copy
        start()
    assert stored() == theirs


def test_the_parts_of_an_unfinished_upload_go(in_s3):
    begun = default_storage.bucket.Object("team/users/1/files/file-1").initiate_multipart_upload()
    begun.Part(1).upload(Body=b"words")
    leftovers.sweep()
    assert list(default_storage.bucket.multipart_uploads.all())
    start()
    assert not list(default_storage.bucket.multipart_uploads.all())


def test_a_process_that_has_stored_a_file_is_noticed():
    filestore.become_writer.cache_clear()
    assert not filestore.has_live_writer()
    orphan()
    assert filestore.has_live_writer()


def test_folders_in_use_and_other_peoples_stay_however_old(data):
    for name, inside in {
        "copy-0ld00001": "file",
        "restore-0ld00002": "database-wal",
        "hearth-reading-0ld00003": "attachment",
        "copy-0ld00004": "image",
        "copy-of-notes": "notes.txt",
        "hearth-reading-list": "books.txt",
        "restore-20231231": "database.sql",
        "restore-20240101": "hearth.zip",
    }.items():
        (data / name).mkdir()
        (data / name / inside).write_text("salaries")
    (data / "restore-link").symlink_to(data / "copy-of-notes")
    with (
        copies.folder() as copy,
        sandbox.temporary({}) as run,
        scratch.draft_of(data / "new.zip") as draft,
    ):
        (copy / "file").write_text("salaries")
        used = {copy, run.root, draft.parent}
        for path in data.iterdir():
            os.utime(path, (0, 0))
        start()
        theirs = ("copy-of-notes", "hearth-reading-list", "restore-20231231", "restore-20240101")
        others = {data / name for name in (*theirs, "restore-link")}
        assert {path for path in data.iterdir() if path.is_dir()} == used | others
