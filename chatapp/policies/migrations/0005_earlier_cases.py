"""Counts the blocks so far, and clears the text that deletions and redactions had left behind."""

import hashlib
from typing import Any

from django.db import migrations
from django.db.models import OuterRef, Subquery

_OPENING = 30  # characters by which an image's words are known again


def count_blocks(apps: Any, _editor: Any) -> None:
    block, cases = apps.get_model("policies", "Block"), apps.get_model("policies", "Case").objects
    blocked = cases.filter(action="block", kind__in=("message", "reply"))
    columns = blocked.values("created_at", "user_id", "kind", "category", "id")
    block.objects.bulk_create([block(case_id=row["id"], **row) for row in columns], batch_size=500)


def clear_deleted_chats(apps: Any, _editor: Any) -> None:
    """An image's case had a copy of its words and no message. Now it refers to both."""
    loose = apps.get_model("policies", "Case").objects.filter(source="chat", message=None)
    images = apps.get_model("knowledge", "Attachment").objects.filter(file__kind="image")
    for case in list(loose.exclude(text="")):
        opening = case.text.partition("[")[0][:_OPENING] or case.text
        sent = images.filter(file__owner=case.user_id, file__passages__text__contains=opening)
        found = sent.values("message_id", "file_id").first() or {}
        loose.filter(id=case.id).update(
            source="image",
            message_id=found.get("message_id"),
            image_id=found.get("file_id"),
            text="",
            digest="",
            note=case.note if found else "",
        )
    loose.update(note="")


def clear_changed_instructions(apps: Any, _editor: Any) -> None:
    cases = apps.get_model("policies", "Case").objects.filter(source="instructions")
    projects = apps.get_model("conversations", "Project").objects
    for user_id, own in set(cases.values_list("user_id", "user__instructions")):
        theirs = projects.filter(owner=user_id).values_list("instructions", flat=True)
        joined = (f"{own.strip()}\n\n{each.strip()}".strip() for each in ["", *theirs])
        current = [hashlib.sha256(text.encode()).hexdigest() for text in joined]
        changed = cases.filter(user=user_id).exclude(digest__in=current)
        changed.update(text="", note="", digest="")


def redact_raw_output(apps: Any, _editor: Any) -> None:
    replies = apps.get_model("conversations", "Message").objects.filter(id=OuterRef("reply_id"))
    turns = apps.get_model("turns", "Turn").objects
    redacted = turns.filter(reply__status="complete", reply__moderation__action="redacted")
    redacted.update(raw=Subquery(replies.values("content")))


class Migration(migrations.Migration):
    dependencies = [("policies", "0004_blocks"), ("turns", "0001_initial")]
    operations = [
        migrations.RunPython(step, migrations.RunPython.noop)
        for step in (
            count_blocks,
            clear_deleted_chats,
            clear_changed_instructions,
            redact_raw_output,
        )
    ]
