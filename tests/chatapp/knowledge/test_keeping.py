"""No file goes from a knowledge base unless its owner asked for that."""

import io
import os
import unicodedata
from datetime import timedelta
from pathlib import Path

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.db.models import CharField
from django.db.models.functions import Cast
from django.utils import timezone

from chatapp.accounts import keys, people
from chatapp.base.errors import InvalidError
from chatapp.knowledge import bases, files, folders, purging
from chatapp.knowledge.models import PENDING, File

pytestmark = pytest.mark.django_db


@pytest.fixture
def base():
    return bases.create(people.ensure("ada"), "Accounts")


def read_all():
    """As the job would, but that a file which says "broken" cannot be read."""
    for file in File.objects.filter(status__in=PENDING).order_by("created_at"):
        is_broken = Path(file.content.path).read_text() == "broken"
        File.objects.filter(pk=file.pk).update(status="failed" if is_broken else "ready")
        if not is_broken:
            bases.retire_versions_before(file)


def held(base):
    return sorted(Path(entry.file.content.path).read_text() for entry in base.entries.all())


def upload(base, name, text, if_exists="keep"):
    file = bases.upload(base, name, io.BytesIO(text.encode()), if_exists)
    read_all()
    return file


def fill(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def sync(base, folder, moved_from=None):
    outcomes = sorted(change.outcome for change in folders.sync(base, folder, moved_from))
    read_all()
    return outcomes


def as_by_0_1_0(base):
    base.entries.update(folder="", path="", mount="", lineage=Cast("pk", CharField()))


def test_a_program_keeps_both_unless_it_asks_otherwise(base, client):
    client.force_login(base.owner)

    def post(text, query=""):
        sent = {"file": SimpleUploadedFile("invoice.txt", text.encode())}
        answer = client.post(f"/api/knowledge-bases/{base.pk}/files{query}", sent).json()
        read_all()
        return answer.get("code") or answer["name"]

    assert [post("March"), post("April"), post("April")] == [
        "invoice.txt",
        "invoice (2).txt",
        "invoice (2).txt",
    ]
    assert post("March", "?if_exists=refuse") == "invoice.txt"
    assert post("May", "?if_exists=refuse") == "name_taken"
    assert held(base) == ["April", "March"]
    post("May", "?if_exists=replace")
    assert held(base) == ["April", "May"]


def test_a_replacement_takes_one_document_and_only_once_it_is_read(base):
    for text in "2023", "2024":  # as /v1 adds them
        bases.add(base, files.store(base.owner, "invoice.txt", io.BytesIO(text.encode())))
    upload(base, "invoice.txt", "broken", "replace")
    assert held(base) == ["2023", "2024", "broken"]
    upload(base, "invoice.txt", "2025", "replace")
    assert held(base) == ["2023", "2025"]


def test_a_sync_leaves_uploads_and_other_folders_alone(base, tmp_path):
    upload(base, "README.md", "by hand")
    one = fill(tmp_path / "one", {"README.md": "one", "a.txt": "same"})
    two = fill(tmp_path / "two", {"README.md": "two", "a.txt": "same", "b.txt": "b"})
    assert sync(base, one) + sync(base, two) == ["added"] * 5
    fill(one, {"README.md": "one again"})
    (one / "a.txt").unlink()
    assert sync(base, one) == ["removed", "updated"]
    assert held(base) == ["b", "by hand", "one again", "same", "two"]
    assert folders.others(base, one) == {str(two): 3}


@pytest.mark.parametrize("first", ["upload", "sync"])
def test_an_upload_that_a_folder_also_has_outlasts_the_folders(base, tmp_path, first):
    fill(tmp_path, {"a.txt": "same", "b.txt": "b"})
    steps = [lambda: upload(base, "a.txt", "same"), lambda: sync(base, tmp_path)]
    for step in steps if first == "upload" else reversed(steps):
        step()
    assert held(base) == ["b", "same"]
    sync(base, fill(tmp_path, {"a.txt": "changed"}))
    assert held(base) == ["b", "changed", "same"]
    (tmp_path / "a.txt").unlink()
    sync(base, tmp_path)
    assert held(base) == ["b", "same"]


def test_paths_that_look_alike_are_different_files(base, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "NAME_LENGTH", 20)
    names = ["a b.txt", "a  b.txt", "a\tb.txt", "A B.txt", "a\u200e b.txt"]
    names += [unicodedata.normalize(form, "é.txt") for form in ("NFC", "NFD")]
    names += [f"{start}/{'long' * 9}.txt" for start in "xy"]
    texts = {name: str(number) for number, name in enumerate(names)}
    fill(tmp_path, texts)
    on_disk = sorted(path.read_text() for path in tmp_path.rglob("*.txt"))  # macOS folds some
    assert set(sync(base, tmp_path)) == {"added"}
    assert set(sync(base, tmp_path)) == {"unchanged"}
    assert held(base) == on_disk
    (tmp_path / "a  b.txt").unlink()
    sync(base, tmp_path)
    assert held(base) == [text for text in on_disk if text != "1"]


def test_a_drive_that_is_not_mounted_keeps_its_files(base, tmp_path, monkeypatch):
    fill(tmp_path, {"a.txt": "a", "nas/b.txt": "b", "old/c.txt": "c"})
    with monkeypatch.context() as mounted:
        ismount = os.path.ismount
        mounted.setattr(os.path, "ismount", lambda p: Path(p).name == "nas" or ismount(p))
        sync(base, tmp_path)
    for name in "nas/b.txt", "old/c.txt":
        (tmp_path / name).unlink()
    assert sync(base, tmp_path) == ["removed", "skipped", "unchanged"]
    (tmp_path / "a.txt").unlink()
    with pytest.raises(InvalidError, match="is empty"):
        sync(base, tmp_path)
    assert held(base) == ["a", "b"]


def test_a_file_that_cannot_be_looked_at_is_not_taken_for_gone(base, tmp_path, monkeypatch):
    sync(base, fill(tmp_path, {"a.txt": "a", "b.txt": "b"}))

    def lstat(path):
        raise PermissionError(13, "Permission denied", str(path))

    with monkeypatch.context() as denied, pytest.raises(InvalidError, match="Permission denied"):
        denied.setattr(Path, "lstat", lstat), sync(base, tmp_path)
    assert held(base) == ["a", "b"]


def test_a_folder_is_known_by_a_link_and_when_told_that_it_moved(base, tmp_path):
    old = fill(tmp_path / "old", {"a.txt": "a", "b.txt": "b"})
    sync(base, old)
    (tmp_path / "link").symlink_to(old)
    assert sync(base, tmp_path / "link") == sync(base, old) == ["unchanged"] * 2
    new = old.rename(tmp_path / "new")
    (new / "b.txt").unlink()
    assert sync(base, new) == ["added"]
    assert sync(base, new, old) == ["removed", "unchanged"]
    assert held(base) == ["a"]


def test_the_folder_that_0_1_0_synced_is_recognised_and_no_other(base, tmp_path):
    one = fill(tmp_path / "one", {"README.md": "one", "a.txt": "a", "b.txt": "b"})
    sync(base, one)
    as_by_0_1_0(base)
    assert sync(base, fill(tmp_path / "two", {"README.md": "two"})) == ["added"]
    fill(one, {"a.txt": "changed"})
    (one / "b.txt").unlink()
    assert sync(base, one) == ["removed", "unchanged", "updated"]
    assert held(base) == ["changed", "one", "two"]


def test_a_look_alike_of_the_folder_that_0_1_0_synced_takes_nothing(base, tmp_path):
    two = fill(tmp_path / "two", {"LICENSE": "same", "README.md": "two"})
    one = fill(tmp_path / "one", {"LICENSE": "same", "README.md": "one", "notes.txt": "notes"})
    sync(base, one)
    as_by_0_1_0(base)
    base.entries.update(created_at=timezone.now() + timedelta(hours=1))  # both folders are older
    assert sync(base, two) == ["added"] * 2
    assert sync(base, one) == ["unchanged"] * 3
    assert held(base) == ["notes", "one", "same", "same", "two"]


def test_a_folder_that_changed_wholly_since_0_1_0_can_be_named(base, tmp_path):
    sync(base, fill(tmp_path, {"a.txt": "old"}))
    as_by_0_1_0(base)
    sync(base, fill(tmp_path, {"a.txt": "new"}))
    assert (held(base), folders.others(base, tmp_path)) == (["new", "old"], {"": 1})
    sync(base, tmp_path, moved_from=tmp_path)
    assert held(base) == ["new"]


@pytest.mark.django_db(transaction=True)
def test_a_programs_file_lasts_as_long_as_it_asked(base, client):
    sent = {"file": SimpleUploadedFile("a.txt", b"a"), "purpose": "user_data"}
    bearer = {"Authorization": f"Bearer {keys.create(base.owner)}"}
    answer = client.post("/v1/files", sent | {"expires_after[seconds]": 3600}, headers=bearer)
    bases.add(base, file := File.objects.get(pk=answer.json()["id"]))
    bases.remove(base, file.pk)
    assert File.objects.filter(pk=file.pk).exists()


def test_a_drafts_file_outlasts_a_holiday_and_a_temporary_chats_does_not(base, client, monkeypatch):
    client.force_login(base.owner)
    for name, query in ("draft.txt", ""), ("temporary.txt", "?temporary=true"):
        client.post(f"/api/files{query}", {"file": SimpleUploadedFile(name, b"a")})
    later = timezone.now() + timedelta(weeks=3)
    monkeypatch.setattr(timezone, "now", lambda: later)
    purging.delete_unheld()
    assert [file.name for file in File.objects.all()] == ["draft.txt"]
