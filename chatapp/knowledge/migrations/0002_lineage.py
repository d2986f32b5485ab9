"""A file replaces the earlier versions of itself, rather than whatever has its name."""

from typing import Any

from django.db import migrations, models
from django.db.models.functions import Cast

import chatapp.knowledge.models


def trace_lineages(apps: Any, editor: Any) -> None:
    """A new version that is still unread goes on replacing the one before it, of its own origin."""
    entries = apps.get_model("knowledge", "Entry").objects
    entries.update(lineage=Cast("pk", models.CharField()))
    unread = entries.filter(replaces=True).exclude(file__status="ready").select_related("file")
    for entry in list(unread):
        versions = entries.filter(
            base=entry.base_id, file__name=entry.file.name, replaces=True, is_synced=entry.is_synced
        )
        versions.update(lineage=str(entry.pk))
    if editor.connection.vendor == "postgresql":  # It alters no table whose rows await checks.
        editor.connection.check_constraints()


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0001_initial")]

    operations = [
        migrations.AddField("file", "has_expiry", models.BooleanField(default=False)),
        migrations.AddField("entry", "folder", models.TextField(blank=True)),
        migrations.AddField("entry", "path", models.TextField(blank=True)),
        migrations.AddField("entry", "mount", models.TextField(blank=True)),
        migrations.AddField(
            "entry",
            "lineage",
            models.CharField(default=chatapp.knowledge.models.new_lineage, max_length=32),
        ),
        migrations.RunPython(trace_lineages),
        migrations.RemoveField("entry", "replaces"),
    ]
