"""Cases that were filed when a case stood for a block, and kept its copies for ever."""

from importlib import import_module

from django.apps import apps

from chatapp.conversations.models import Message, Turn
from chatapp.knowledge.models import File
from chatapp.policies import cases, evidence
from chatapp.policies.models import Block, Case
from tests.chatapp.policies.people import KEY

STEPS = import_module("chatapp.policies.migrations.0005_earlier_cases").Migration.operations


def test_they_are_counted_and_keep_only_what_their_author_still_has(bob):
    bob.call("PATCH", "preferences", instructions="Kept rule")
    reply = bob.ask("Hello")
    removed = {"action": "redacted", "reason": ""}
    Message.objects.filter(id=reply["id"]).update(content="[key removed]", moderation=removed)
    Turn.objects.update(raw=KEY)
    image = File.objects.create(owner=bob.user, name="a.png", size=1, kind="image")
    image.passages.create(number=0, digest=0, text="Kept words")
    image.attachments.create(message_id=reply["parent_id"])

    def file(source, text, action="flag"):
        values = {"source": source, "text": text, "digest": cases.digest(text), "action": action}
        bob.user.cases.create(kind="message", note=f"{text or 'Gone'} note", **values)

    file("chat", "", "block")
    for text in ("Kept", "Gone"):
        file("chat", f"{text} words")
        file("instructions", f"{text} rule")
    for step in STEPS:
        step.code(apps, None)

    left = {(evidence.text_of(case), case.note) for case in Case.objects.all()}
    assert left == {("", ""), ("Kept words", "Kept words note"), ("Kept rule", "Kept rule note")}
    assert (Block.objects.count(), Turn.objects.get().raw) == (1, "[key removed]")
    flag = bob.call("GET", f"messages/{reply['parent_id']}")["moderation"]
    assert flag["reason"].startswith("An image in this message was flagged")
    image.delete()
    assert "Kept words" not in map(evidence.text_of, Case.objects.all())
