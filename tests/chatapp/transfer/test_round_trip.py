"""An account that uses every column, exported and imported into another."""

import io
import json
import zipfile
from uuid import uuid4

import pytest
from django.contrib.auth.models import Group
from django.core.files.uploadedfile import SimpleUploadedFile
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.conversations import steps
from chatapp.conversations.models import Conversation, Feedback, Message, Project, Turn
from chatapp.conversations.values import Citation, Moderation, Trace
from chatapp.knowledge import bases, files, purging, queue
from chatapp.knowledge.models import Attachment, Entry, File, KnowledgeBase
from chatapp.memory import actions as memory
from chatapp.memory.models import Memory, MemorySwitch
from chatapp.plans.models import Plan
from chatapp.policies.models import Unchecked
from chatapp.transfer import archive, exporting
from chatapp.transfer.exporting import Named, export_account, export_conversation
from chatapp.transfer.jobs import import_upload, start_import
from tests.chatapp.transfer.exports import bring_in, chatgpt, content_of, node, picture, zipped

EXPORTED = {
    User: "pk",
    Memory: "owner",
    MemorySwitch: "owner",
    Project: "owner",
    Conversation: "owner",
    Message: "conversation__owner",
    Feedback: "message__conversation__owner",
    Unchecked: "conversation__owner",
    File: "owner",
    Attachment: "message__conversation__owner",
    KnowledgeBase: "owner",
    Entry: "base__owner",
}
NOT_EXPORTED = {
    "ways to sign in, and what an admin grants": """
        User.username User.password User.email User.first_name User.last_name User.is_active
        User.is_staff User.is_superuser User.last_login User.date_joined User.cache_salt
        User.session_epoch User.is_placeholder User.groups User.user_permissions ApiKey SignInLink
        Authenticator RecoveryCode Identity JoinRequest User.verified_email UserOverride""",
    "given to people on this installation": "Share Consent KnowledgeBase.groups",
    "this installation's own records": """
        Case Block UsageEvent Meter AuditEvent LogEntry Import Suggestion
        Candidate PublishedQuestion""",
    "work under way": """
        Turn Slot Job Approval FinishedPart Message.waiting Message.citations_pending""",
    "made again": """
        Summary Compaction Notes Source Embedding Passage File.status File.progress File.error
        File.embedder File.is_cut File.is_indexed File.pages File.tokens File.sha256
        SheetReading File.next_embedder File.terms_version Conversation.title_is_final
        File.reader_version File.revision File.omissions Table TableStore Rereading DraftPassage""",
    "true only here": """
        Entry.is_synced Entry.folder Entry.path Entry.mount Entry.lineage Entry.batch
        Conversation.base_lost_at Project.base_lost_at""",
    "set by the import": "Conversation.source_id FileOrigin",
}
EXCLUDED = {name for names in NOT_EXPORTED.values() for name in names.split()}

MANUAL = b"The pump's warranty lasts five years.\n" * 3
POINTER = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
PICTURED = chatgpt(nodes={"q": node("root", "user", {"parts": [POINTER, "What is it?"]})})


def upload(user, name, content, **options):
    return files.receive(user, name, io.BytesIO(content), **{"keep": files.UNSENT} | options)


@pytest.fixture
def chat(user):
    user.instructions, user.reply_settings = "Be brief.", {"temperature": 0.2}
    user.save()
    memory.save(user, "I live in Lyon.")
    memory.switch(user, enabled=False)
    project = Project.objects.create(owner=user, name="Work", instructions="Cite.")
    Conversation.objects.create(owner=user, archived=True)
    chat = Conversation.objects.create(
        owner=user,
        project=project,
        title="A plan",
        renamed_at=timezone.now(),
        pinned=True,
        reply_settings={"top_p": 0.5},
    )

    base = bases.create(user, "Manuals", description="Pumps", metadata={"team": "a"})
    manual = upload(user, "pumps/manual.txt", MANUAL)
    File.objects.filter(pk=manual.pk).update(has_expiry=True)
    bases.add(base, manual, attributes={"year": 2026})
    bases.add(base, upload(user, "conversations.json", json.dumps([chatgpt("decoy")]).encode()))
    base.conversations.add(chat)
    base.projects.add(project)
    upload(user, "kept.txt", b"From a program.", keep=None, purpose="assistants")

    add = chat.messages.create
    question = add(role="user", content="Why? 😀", removed_files=1)
    sheet = upload(user, "sales.csv", b"a,b\n1,2\n")
    files.attach(question, [sheet, upload(user, "photo.jpg", picture("JPEG"))])
    chart = upload(user, "chart.png", picture(), purpose="assistants_output")
    made = steps.MadeFile(
        name=chart.name, media_type="image/png", size=chart.size, file_id=chart.pk
    )
    step = steps.Step(
        id=uuid4(),
        name="python",
        title="Python",
        arguments={"code": "plot()"},
        status="complete",
        result="1,2",
        files=[made],
        read_file_ids=[sheet.pk],
    )
    reply = {"role": "assistant", "parent": question, "depth": 1, "model": "small"}
    chat.leaf = add(
        **reply,
        content="Five years.",
        time_zone="Asia/Tokyo",
        finish_reason="length",
        trace=Trace(prompt_tokens=7).model_dump(),
        citations=[Citation(file_id=manual.pk, filename="manual", page=2, text="t").model_dump()],
        passages_read=[
            Citation(file_id=manual.pk, filename="manual", page=3, text="u").model_dump()
        ],
        tool_calls=steps.stored([step]),
    )
    chat.save()
    files.attach(chat.leaf, [chart])
    failed = add(**reply, content="", status="failed", error="The engine died.")
    Feedback.objects.create(message=failed, rating="down", comment="Empty")

    blocked = add(role="user", content="Something vile", status="blocked")
    notice = Moderation(action="blocked", reason="Not allowed.", appeal="refused").stored()
    add(role="assistant", parent=blocked, depth=1, status="blocked", moderation=notice)
    Unchecked.objects.create(message=add(role="user", content="Unread"), conversation=chat)
    return chat


def columns(model):
    fields = [*model._meta.fields, *model._meta.many_to_many]
    return [f for f in fields if f.name != "id" and f"{model.__name__}.{f.name}" not in EXCLUDED]


def rows(model, user):
    return model._base_manager.filter(**{EXPORTED[model]: user.pk})


def stored(user):
    """Every exported column, read without the exporter. Another row is known by its time."""
    names = dict(user.files.values_list("pk", "name"))

    def value(row, field):
        held = getattr(row, field.name)
        if field.many_to_many:
            return sorted(str(each.created_at) for each in held.all())
        if field.is_relation:
            return held == user or (held and str(held.created_at))
        if isinstance(row, File) and field.name in ("content", "kept_until"):
            return content_of(row).hex() if field.name == "content" else held is None
        text = json.dumps(held, default=str, sort_keys=True)
        for file_id, name in names.items():
            text = text.replace(file_id, name)
        return text

    return {
        model.__name__: sorted(
            (
                {field.name: value(row, field) for field in columns(model)}
                for row in rows(model, user)
            ),
            key=str,
        )
        for model in EXPORTED
    }


def as_json(user, carrier=None):
    return b"".join(export_account(user, carrier))


def as_zip(user):
    archive.write(user, buffer := io.BytesIO())
    return buffer.getvalue()


def as_old_json(user):
    """With only the fields that Hearth 0.1.0 wrote."""
    new = ("files", "file_contents", "file_ids", "knowledge_bases", "knowledge_base_ids")

    def old(fields):
        return fields if "arguments" in fields else {k: fields[k] for k in fields.keys() - new}

    return json.loads(as_json(user), object_hook=old)


def test_every_kind_of_row_that_is_a_persons_is_exported_or_has_a_reason_not_to_be():
    theirs = {
        relation.related_model.__name__
        for model in EXPORTED
        for relation in model._meta.get_fields(include_hidden=True)
        if relation.auto_created and not relation.concrete
        if not relation.related_model._meta.auto_created
    }
    assert theirs - EXCLUDED == {model.__name__ for model in EXPORTED} - {"User"}


def test_the_account_here_uses_every_exported_column(user, chat):
    unused = [
        f"{model.__name__}.{field.name}"
        for model in EXPORTED
        for field in columns(model)
        if all(getattr(row, field.name) == field.get_default() for row in rows(model, user))
    ]
    assert unused == []


@pytest.mark.parametrize("export", [as_json, as_zip])
def test_an_export_imports_back_whole_and_only_once(user, stranger, chat, export, monkeypatch):
    monkeypatch.setattr(exporting, "_PIECE_BYTES", 100)
    bring_in(user, zipped({"conversations.json": [PICTURED], "file-1-a.png": picture()}))
    before = stored(user)
    report = bring_in(stranger, export(user))

    assert (report.imported, report.messages, report.memories) == (3, 7, 1)
    assert (report.files, report.knowledge_bases, report.left_out) == (7, 1, {})
    assert stored(stranger) == before

    for importer, owner in [(stranger, user), (user, user), (user, stranger)]:
        again = bring_in(importer, export(owner))
        assert (again.skipped, again.files, again.knowledge_bases, again.whole) == (3, 0, 0, True)
        assert stored(importer) == before
    assert (bring_in(stranger, [PICTURED]).skipped, stored(stranger)) == (1, before)


def test_what_was_deleted_comes_back_with_its_files(user, chat):
    before, export = stored(user), as_json(user)
    Conversation.objects.filter(pk=chat.pk).delete()
    bring_in(user, export)
    purging.delete_unheld()

    assert stored(user) == before


def test_files_that_an_export_only_names_are_marked_and_can_be_added_later(user, stranger, chat):
    report = bring_in(stranger, as_json(user, Named()))

    assert (report.whole, report.left_out) == (False, {"Files": 6})
    assert "“sales.csv” was not imported. The export does not hold it." in report.problems
    reply = stranger.conversations.get(pinned=True).leaf
    assert reply.content == "Five years.\n\n[File not imported: chart.png]"
    assert reply.parent.content.endswith("sales.csv]\n\n[File not imported: photo.jpg]")
    assert reply.citations[0]["filename"] == "manual (not imported)"

    later = bring_in(stranger, as_zip(user))
    assert (later.updated, later.files, later.messages, later.whole) == (1, 6, 0, True)
    assert stored(stranger) == stored(user)


def test_an_export_of_0_1_0_says_that_it_lacks_files_and_keeps_none_of_their_ids(
    user, stranger, chat
):
    report = bring_in(stranger, as_old_json(user))

    assert report.left_out == {"Files": 2, "Chats that may have had files": 2}
    assert "file-" not in json.dumps(stored(stranger))
    assert bring_in(user, as_old_json(user)).whole

    bring_in(stranger, as_json(user))
    assert stored(stranger) == stored(user)


def test_ids_in_an_export_reach_nothing_of_another_persons(user, stranger, chat):
    before = stored(user)
    base = user.knowledge_bases.get()
    export = json.loads(as_json(user, Named()))
    bring_in(stranger, export | {"knowledge_bases": []})
    assert not Attachment.objects.filter(message__conversation__owner=stranger).exists()

    base.groups.add(group := Group.objects.create(name="Readers"))
    stranger.groups.add(group)
    bring_in(stranger, as_json(user))
    assert stored(user) == before
    assert {entry.file.owner for entry in stranger.knowledge_bases.get().entries.all()} == {
        stranger
    }


def test_a_shared_base_is_not_exported_and_stays_linked_for_who_may_read_it(user, stranger, chat):
    base = user.knowledge_bases.get()
    base.groups.add(group := Group.objects.create(name="Readers"))
    reader, outsider = (User.objects.create(username=name) for name in ("reader", "outsider"))
    group.user_set.add(stranger, reader)
    base.conversations.add(Conversation.objects.create(owner=stranger))
    export = as_json(stranger)

    assert json.loads(export)["files"] == json.loads(export)["knowledge_bases"] == []
    assert bring_in(reader, export).whole
    assert reader.conversations.get().knowledge_bases.get() == base
    assert bring_in(outsider, export).left_out == {"Links to knowledge bases": 1}
    assert not outsider.conversations.get().knowledge_bases.exists()


def test_a_case_stays_behind_and_its_message_stays_blocked(user, stranger, chat):
    notice = Moderation(action="blocked", reason="No.", case_id=uuid4(), appeal="pending")
    chat.messages.exclude(moderation=None).update(moderation=notice.stored())
    bring_in(stranger, as_json(user))

    copy = Message.objects.exclude(moderation=None).get(conversation__owner=stranger)
    assert Moderation(**copy.moderation) == Moderation(action="blocked", reason="No.")
    assert (copy.status, copy.parent.status) == ("blocked", "blocked")


def test_one_conversation_takes_only_the_files_that_it_holds_or_cites(stranger, chat):
    report = bring_in(stranger, b"".join(export_conversation(chat)))

    names = {"sales.csv", "photo.jpg", "chart.png", "pumps/manual.txt"}
    assert {file.name for file in stranger.files.all()} == names
    assert report.left_out == {"Other files of knowledge bases": 1}
    cited = stranger.conversations.get().leaf.citations[0]["file_id"]
    assert content_of(stranger.files.get(pk=cited)) == MANUAL


def test_deleting_an_imported_file_erases_what_quotes_it(user, stranger, chat):
    bring_in(stranger, as_json(user))
    for file in stranger.files.filter(name__in=["pumps/manual.txt", "sales.csv"]):
        files.delete(stranger, file.pk)

    reply = stranger.conversations.get(pinned=True).leaf
    assert reply.citations == []
    assert "1,2" not in reply.tool_calls[0]["result"]


@pytest.mark.parametrize("export", [as_json, as_zip])
def test_a_file_that_the_storage_lost_is_named_and_spares_the_others(user, stranger, chat, export):
    lost = user.files.get(name="sales.csv").content
    lost.storage.delete(lost.name)
    report = bring_in(stranger, export(user))

    assert (report.files, report.left_out) == (5, {"Files": 1})
    assert "“sales.csv” was not imported. It was already missing" in "".join(report.problems)


def test_a_damaged_file_is_refused_as_an_upload_would_be(user, stranger, chat):
    with zipfile.ZipFile(io.BytesIO(as_zip(user))) as whole:
        members = {f"repacked/{name}": whole.read(name) for name in whole.namelist()}
    members["repacked/files/chart.png"] = picture()[:60]
    packed = zipped(members, zipfile.ZIP_STORED).replace(b"a,b\n1,2", b"a,b\n1,3")
    report = bring_in(stranger, packed)

    assert (report.files, report.left_out) == (4, {"Files": 2})
    assert "“sales.csv” was not imported. It is damaged in the ZIP." in report.problems
    assert "“chart.png” was not imported. This image is damaged" in "".join(report.problems)


def test_a_piece_that_is_missing_or_garbled_spoils_only_its_file(user, stranger, chat, monkeypatch):
    monkeypatch.setattr(exporting, "_PIECE_BYTES", 100)
    export = json.loads(as_json(user))
    del export["file_contents"][0]
    export["file_contents"][-1]["base64"] = "é"
    report = bring_in(stranger, export)

    assert (report.files, report.left_out) == (4, {"Files": 2})


def test_a_file_over_the_storage_limit_is_marked_and_counted(user, stranger, chat):
    large = upload(user, "large.txt", b"Many words. " * 100_000)
    files.attach(chat.leaf.parent, [large])
    Plan.objects.update_or_create(is_default=True, defaults={"storage_mb": 1})
    report = bring_in(stranger, as_json(user))

    assert (report.files, report.left_out) == (6, {"Files": 1})
    assert "of your 1 MB" in "".join(report.problems)
    question = stranger.conversations.get(pinned=True).leaf.parent
    assert question.content == "Why? 😀\n\n[File not imported: large.txt]"


def test_what_the_person_has_set_is_kept_and_the_exports_is_reported(user, stranger, chat):
    bring_in(stranger, as_json(user))
    User.objects.filter(pk=stranger.pk).update(instructions="Mine.", reply_settings={"top_p": 1})
    stranger.projects.update(instructions="Changed.")
    report = bring_in(stranger, as_json(user))

    assert report.left_out == {"Custom instructions": 1, "Settings": 1, "Project instructions": 1}
    assert report.problems[0].endswith("They read:\nBe brief.")
    assert stranger.projects.get().instructions == "Changed."


def test_a_picture_with_anything_after_its_pixels_is_written_anew(user, chat):
    photo = content_of(user.files.get(name="photo.jpg"))
    assert b"Lyon" not in content_of(upload(user, "motion.jpg", photo + b"Lyon\xff\xd9"))


def test_the_export_that_is_being_imported_leaves_room_for_its_own_files(user, stranger):
    upload(user, "large.txt", b"Many words. " * 50_000)
    Plan.objects.update_or_create(is_default=True, defaults={"storage_mb": 1})
    report = start_import(stranger, SimpleUploadedFile("export.json", as_json(user)))
    import_upload(import_id=str(report.id))

    assert stranger.files.get().size == 600_000


def test_imported_files_are_read_one_at_a_time_unless_a_reply_waits_for_them(user, stranger, chat):
    export = as_json(user)
    user.files.all().delete()
    bring_in(stranger, export)
    reading = stranger.files.filter(status="reading")
    assert reading.count() == 1

    reply = stranger.conversations.get(pinned=True).leaf
    Turn.objects.create(reply=reply, seed=1, due_at=timezone.now())
    queue.advance()
    assert reading.filter(attachments__isnull=False).count() == 2


def test_a_memory_is_redacted_as_when_it_is_saved_and_the_report_says_so(user, stranger):
    key = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEA\n-----END RSA PRIVATE KEY-----"
    Memory.objects.create(owner=user, text=f"My key: {key}")
    reports = [bring_in(stranger, as_json(user)) for _ in range(2)]

    assert "MIIEow" not in stranger.memories.get().text
    assert [report.left_out for report in reports] == [{"Parts of memories": 1}, {}]
