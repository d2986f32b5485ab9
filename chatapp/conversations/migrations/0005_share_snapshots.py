"""Existing links become snapshots of what they show at this moment.

The other new columns are nullable, so that SQLite adds them without rebuilding their tables.
"""

import hashlib
from collections import Counter
from typing import Any

from django.db import migrations, models


def take_snapshots(apps: Any, editor: Any) -> None:
    attachments = apps.get_model("knowledge", "Attachment").objects
    shares = apps.get_model("conversations", "Share").objects
    for share_id in list(shares.values_list("pk", flat=True)):
        share = shares.select_related("conversation").get(pk=share_id)
        attached = attachments.filter(message__conversation=share.conversation_id)
        file_counts = Counter(attached.values_list("message", flat=True))
        messages = share.conversation.messages
        parents = dict(messages.values_list("id", "parent"))
        shown = messages.filter(unchecked=None).exclude(status="blocked").exclude(content="")
        excerpts = {
            key: {
                "id": str(key),
                "length": len(text),
                "digest": hashlib.sha256(text.encode()).hexdigest()[:16],
                "chart_ids": [],  # their owner did not share them
                "file_count": file_counts[key],
            }
            for key, text in shown.values_list("id", "content").iterator()
        }
        branch = [share.leaf_id]
        while parent := parents[branch[-1]]:
            branch.append(parent)
        shares.filter(pk=share_id).update(
            title=share.conversation.title,
            excerpts=[excerpts[key] for key in reversed(branch) if key in excerpts],
        )
    if editor.connection.vendor == "postgresql":  # It alters no table whose rows await checks.
        editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [
        ("conversations", "0004_search_any_script"),
        ("knowledge", "0001_initial"),
        ("policies", "0001_initial"),
    ]

    operations = [
        migrations.AddField("conversation", "renamed_at", models.DateTimeField(null=True)),
        migrations.AddField("conversation", "base_lost_at", models.DateTimeField(null=True)),
        migrations.AddField("project", "base_lost_at", models.DateTimeField(null=True)),
        migrations.AddField("message", "removed_files", models.PositiveIntegerField(null=True)),
        migrations.AddField("share", "title", models.CharField(blank=True, max_length=200)),
        migrations.AddField("share", "excerpts", models.JSONField(default=list)),
        migrations.RunPython(take_snapshots),
        migrations.RemoveField("share", "leaf"),
    ]
