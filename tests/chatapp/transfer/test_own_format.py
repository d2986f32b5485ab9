"""Whatever Hearth has exported can be imported."""

import json
from pathlib import Path

from chatapp.conversations.models import Conversation
from chatapp.transfer import limits
from chatapp.transfer.exporting import export_account
from tests.chatapp.transfer.exports import bring_in, chatgpt

# As Hearth 0.1.0 wrote it, for Ada in tests/upgrades/folders/0.1.0.zip.
OLD = Path(__file__).with_name("export-0.1.0.json")


def exported(user):
    return b"".join(export_account(user))


def values(held, place=()):
    """Each by its place, without the ids, which an import makes anew."""
    if not isinstance(held, dict | list):
        yield place, held
        return
    for key, inner in held.items() if isinstance(held, dict) else enumerate(held):
        if not str(key).endswith(("id", "_ids")):
            yield from values(inner, (*place, key))


def test_an_export_of_0_1_0_imports_with_all_but_its_files_and_only_once(user):
    report = bring_in(user, OLD.read_bytes())
    user.refresh_from_db()

    assert (report.imported, report.messages, report.memories) == (7, 34, 1)
    assert report.left_out == {"Files": 2, "Chats that may have had files": 7}
    then, now = (dict(values(json.loads(text))) for text in (OLD.read_bytes(), exported(user)))
    changed = {then[place]: now.get(place) for place in then if now.get(place) != then[place]}
    assert changed == {
        "handbook.md": "handbook.md (not imported)",
        "Done.": "Done.\n\n[File not imported: out.txt]",
    } | dict.fromkeys(["out.txt", "text/plain", 24])  # that file, in its step
    assert user.conversations.get(title="Bearings").leaf.content == "Astern."
    assert user.projects.get().conversations.get().title == "Bearings"
    assert bring_in(user, OLD.read_bytes()).skipped == 7


def test_the_command_imports_a_chat_of_ours_past_the_limit(user, stranger, monkeypatch):
    text = "word " * 200_000
    Conversation.objects.create(owner=user).messages.create(role="user", content=text)
    monkeypatch.setattr(limits, "MAX_CONVERSATION_CHARACTERS", 300_000)

    assert "An admin can import this" in bring_in(stranger, exported(user)).error
    assert "is larger" in bring_in(stranger, [chatgpt(padding=text)], any_size=True).error
    assert bring_in(stranger, exported(user), any_size=True).whole
    assert stranger.conversations.get().leaf.content == text
