"""Files that an earlier reader read, step by step, and the tables that a reading stores."""

import io
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.core.files.storage import default_storage
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.answers import scopes
from chatapp.answers.models import PublishedQuestion
from chatapp.base.errors import ConflictError, UnavailableError
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation, Message
from chatapp.deletion import accounts, orphans, steps
from chatapp.knowledge import (
    access,
    bases,
    deleting,
    embedding,
    files,
    folders,
    indexing,
    kinds,
    outdated,
    queue,
    reading,
    renewing,
    replacing,
    rereading,
    search,
    sources,
    tables,
)
from chatapp.knowledge.finishing import read_and_index
from chatapp.knowledge.models import DraftPassage, File, Passage, Source, Table, TableStore
from chatapp.llm import embedder
from chatapp.plans.models import Slot
from retrieval.chunking import Chunk
from retrieval.reading import UnreadableError
from retrieval.tables import store
from tests.chatapp.knowledge.library import workbook

FALSE = "The sum of the profit is 1410."
DOGS = "Dogs may come to the office if they are quiet."
NOTES = "\n\n".join(f"# Part {n}\n\n{DOGS}" for n in range(12))
SHEET = workbook()

pytestmark = pytest.mark.usefixtures("index")
on_both = pytest.mark.parametrize("index", ["embedded", "server"], indirect=True)


@pytest.fixture
def ada(settings, tmp_path):
    settings.MEDIA_ROOT = tmp_path / "uploads"
    return User.objects.create(username="ada")


@pytest.fixture
def embedded_texts(monkeypatch):
    texts, of_passages = [], embedding.of_passages

    def noting(rows):
        texts.extend(row.text for row in rows)
        return of_passages(rows)

    monkeypatch.setattr(embedding, "of_passages", noting)
    return texts


def stored(owner, name="sales.xlsx", content=SHEET):
    file = files.store(owner, name, io.BytesIO(content))
    read_and_index([file.pk])
    return File.objects.get(pk=file.pk)


def misread(owner, name="sales.xlsx", content=SHEET):
    """As an earlier version left it, with a false passage."""
    file = files.receive(owner, name, io.BytesIO(content), keep=None)
    File.objects.filter(pk=file.pk).update(status="reading", embedder=embedding.embedder.model_name)
    file.refresh_from_db()
    reading.keep_passages(file, [Chunk(FALSE, None, "")])
    reading.finish(file)
    File.objects.filter(pk=file.pk).update(reader_version=0)
    indexing.catch_up()
    return File.objects.get(pk=file.pk)


def found(file):
    return "\n".join(hit.passage.text for hit in search.ranked("profit", [file.pk], 50))


def run_jobs():
    while job := execution.due().filter(name__in=[outdated.JOB, outdated.URGENT_JOB]).first():
        execution.execute(job.pk)


def stores():
    return {name for name, _ in default_storage.listing() if "_tables_" in name}


def assert_read(file, tmp_path):
    file.refresh_from_db()
    assert (file.status, file.error, file.is_outdated) == ("ready", "", False)
    assert file.omissions == {"hidden_sheet": 1}
    assert "Bern" in found(file)
    assert FALSE not in found(file)
    (table,) = map(tables.described, file.tables.all())
    with tables.on_disk(file) as path:
        store.write_csv(path, table, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().split() == ["town,sold", "Oslo,3", "Bern,4"]


def failing(monkeypatch, error):
    def blocks(*_):
        raise error
        yield

    monkeypatch.setattr(kinds, "blocks", blocks)


@on_both
def test_the_old_reading_is_searched_until_the_new_one_replaces_it_whole(ada, tmp_path):
    file = misread(ada)
    for _ in rereading.steps(file):
        assert (found(file), Table.objects.exists()) == (FALSE, False)
    assert_read(file, tmp_path)
    with indexing.current() as index:
        assert index.count() == Passage.objects.count()
    assert (DraftPassage.objects.count(), len(stores())) == (0, 1)


def test_an_interrupted_rereading_goes_on_where_it_was(ada, embedded_texts, monkeypatch):
    content = "\n\n".join(f"# Part {n}\n\n{DOGS * 20} {n}" for n in range(12))
    file = misread(ada, "notes.md", content.encode())
    embedded_texts.clear()
    taken = rereading.steps(file)
    next(taken), next(taken)
    assert 0 < len(embedded_texts) < DraftPassage.objects.count()
    failing(monkeypatch, AssertionError("It is cut only once."))
    rereading.finish([file.pk])
    assert embedded_texts == [row.text for row in file.passages.all()]
    list(taken)  # the slower of two processes
    assert File.objects.get().revision == 1


def test_a_job_that_has_had_its_time_asks_for_another(ada, monkeypatch, tmp_path):
    file = misread(ada)
    monkeypatch.setattr(rereading, "_JOB_SECONDS", -1)
    rereading.go_on()
    assert found(file) == FALSE
    run_jobs()
    assert_read(file, tmp_path)


def test_only_a_file_that_someone_waits_for_goes_ahead_of_replies(ada, monkeypatch):
    file, pauses = misread(ada), []
    eve = User.objects.create(username="eve")
    Slot.objects.create(
        id=uuid4(), user=eve, lease=uuid4(), held_until=timezone.now() + timedelta(hours=1)
    )

    def pause(_):
        pauses.append(outdated.hurry([file.pk]))

    monkeypatch.setattr(reading, "time", SimpleNamespace(monotonic=lambda: 0, sleep=pause))
    reading.yield_to_replies(file)
    assert pauses == [True]


def test_unchanged_passages_keep_their_vectors_and_an_unchanged_file_its_passages(
    ada, embedded_texts
):
    same, changed = (stored(ada, name, NOTES.encode()) for name in ("a.md", "b.md"))
    before = list(same.passages.values_list("pk", "vector"))
    Passage.objects.create(file=changed, number=99, text=FALSE, digest=1, vector=before[0][1])
    embedded_texts.clear()
    outdated.mark(File.objects.all())
    run_jobs()
    assert embedded_texts == []
    assert list(same.passages.values_list("pk", "vector")) == before
    assert list(changed.passages.values_list("vector", flat=True)) == [v for _, v in before]


def test_a_file_that_awaits_another_embedder_is_embedded_once(ada, use, embedded_texts, tmp_path):
    use(embedder.english)
    file = misread(ada)
    use(embedder.default)
    assert list(renewing.steps()) == []
    for _ in rereading.steps(file):
        assert found(file) == FALSE
    assert_read(file, tmp_path)
    assert (file.embedder, renewing.waiting().count()) == (embedder.default.model_name, 0)
    assert embedded_texts == [FALSE, *(row.text for row in file.passages.all())]


@pytest.mark.parametrize("error", [UnreadableError("too_slow", "It is slow."), KeyError("a bug")])
def test_a_failure_takes_the_old_text_out_of_search_until_a_retry(
    ada, monkeypatch, tmp_path, error
):
    file = misread(ada)
    with monkeypatch.context() as patch:
        failing(patch, error)
        rereading.go_on()
    indexing.catch_up()
    with indexing.current() as index:
        assert (index.count(), Passage.objects.count()) == (0, 0)
    file.refresh_from_db()
    assert (file.status, file.error in (str(error), reading.FAULT)) == ("failed", True)
    files.retry(ada, file.pk)
    read_and_index()
    assert_read(file, tmp_path)


@pytest.mark.parametrize("error", [UnavailableError("No store."), ChildProcessError("No reader.")])
def test_an_outage_only_postpones_a_file_and_holds_up_no_other(ada, monkeypatch, tmp_path, error):
    small, large, blocks = misread(ada, "a.txt", b"Dogs."), misread(ada), kinds.blocks

    def out_of_order(file, *others):
        if file == small:
            raise error
        return blocks(file, *others)

    with monkeypatch.context() as patch:
        patch.setattr(kinds, "blocks", out_of_order)
        rereading.go_on()
    assert (list(outdated.files()), found(small)) == ([small], FALSE)
    assert_read(large, tmp_path)
    outdated.begin()
    run_jobs()
    assert found(small) == "Dogs."


def test_another_person_gets_an_outdated_original_once_it_has_been_read_again(ada):
    eve, team = User.objects.create(username="eve"), Group.objects.create(name="team")
    team.user_set.set([ada, eve])
    file = misread(ada, "a.txt", b"Dogs.")
    bases.add(bases.create(ada, "Notes", group_ids=[team.pk]), file)
    assert access.original(ada, file.pk) == file
    with pytest.raises(ConflictError, match="Try again"):
        access.original(eve, file.pk)
    run_jobs()
    assert access.original(eve, file.pk) == file


def test_a_file_that_had_failed_or_was_half_read_is_read_from_its_start(ada, tmp_path):
    failed, halfway = misread(ada), misread(ada, "other.xlsx")
    File.objects.filter(pk=failed.pk).update(status="failed", error="Save it as .docx.")
    File.objects.filter(pk=halfway.pk).update(status="reading")
    reading.read(halfway.pk)
    outdated.begin()
    run_jobs()
    read_and_index()
    assert_read(failed, tmp_path)
    assert_read(halfway, tmp_path)


def test_the_same_bytes_never_get_the_old_reading(ada, tmp_path):
    old = misread(ada)
    assert_read(stored(ada), tmp_path)
    bases.add(base := bases.create(ada, "Sales"), old)
    assert bases.upload(base, "sales.xlsx", io.BytesIO(SHEET)) == old
    run_jobs()
    assert_read(old, tmp_path)


def test_a_sync_ends_only_when_its_unchanged_files_are_read_again(ada, tmp_path):
    bases.add(base := bases.create(ada, "Sales"), old := misread(ada))
    (folder := tmp_path / "synced").mkdir()
    (folder / old.name).write_bytes(SHEET)
    read_and_index([change.file.pk for change in folders.sync(base, folder)])
    assert_read(old, tmp_path)


def test_a_published_answer_is_withdrawn_with_the_old_text(ada):
    bases.add(base := bases.create(ada, "Sales"), misread(ada))
    question = PublishedQuestion.objects.create(question="What is the profit?", base=base)
    before = scopes.knowledge_version(question)
    rereading.go_on()
    assert scopes.knowledge_version(question) != before


def test_old_passages_that_a_turn_stores_late_are_withdrawn_and_new_ones_stay(ada):
    bases.add(bases.create(ada, "Sales"), file := misread(ada))
    in_hand = sources.whole(file)
    rereading.go_on()
    chat = Conversation.objects.create(owner=ada)
    for rows in (in_hand, sources.whole(file)):
        sources.keep(Message.objects.create(conversation=chat, role="user", depth=0).id, rows)
    replacing.withdraw_late(**Job.objects.filter(name=replacing.LATE_JOB)[0].arguments)
    shown = sources.documents(Source.objects.all())
    assert ("Bern" in shown, FALSE in shown) == (True, False)


def test_a_twin_has_tables_of_its_own(ada, monkeypatch, tmp_path):
    first = stored(ada)
    failing(monkeypatch, AssertionError("A twin is copied."))
    second = stored(ada)
    files.delete(ada, first.pk)
    assert_read(second, tmp_path)
    assert len(stores()) == 1


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize("with_account", [False, True])
def test_tables_go_with_their_file_even_midway(ada, monkeypatch, is_large, with_account):
    whole, halfway = stored(ada), misread(ada, "other.xlsx")
    next(taken := rereading.steps(halfway))
    assert len(stores()) == 2
    if is_large:
        monkeypatch.setattr(deleting, "FEW_ROWS", 0)
    if with_account:
        accounts.remove(ada)
    else:
        for file in (whole, halfway):
            files.delete(ada, file.pk)
    list(taken)
    while steps.take():
        pass
    left = [model.objects.count() for model in (File, Table, TableStore, DraftPassage, Passage)]
    assert (left, stores()) == ([0] * 5, set())


def test_a_crash_before_the_tables_are_committed_leaves_only_an_orphan(ada, monkeypatch, tmp_path):
    def crash(*_):
        raise KeyboardInterrupt

    kept = stored(ada, "other.xlsx")
    orphans.sweep(0)
    file = files.store(ada, "sales.xlsx", io.BytesIO(SHEET))
    with monkeypatch.context() as patch:
        patch.setattr(tables, "describe", crash)
        patch.setattr(default_storage, "delete", crash)  # a killed process tidies nothing
        with pytest.raises(KeyboardInterrupt):
            reading.read(file.pk)
    assert (len(stores()), Job.objects.filter(name=queue.JOB).count()) == (2, 1)
    read_and_index()
    orphans.sweep(float("inf"))
    assert len(stores()) == 2
    assert_read(file, tmp_path)
    assert_read(kept, tmp_path)


def test_tables_that_the_storage_has_lost_are_made_again(ada, tmp_path):
    file = stored(ada)
    Path(TableStore.objects.get().content.path).unlink()
    with pytest.raises(tables.MissingError), tables.on_disk(file):
        pass
    run_jobs()
    assert_read(file, tmp_path)
