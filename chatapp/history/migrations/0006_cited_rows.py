"""Each reply gets rows of its own for the files that it quotes. Its message's may be replaced."""

from typing import Any

from django.db import migrations


def mark(apps: Any, _: Any) -> None:
    sources = apps.get_model("history", "Source").objects
    files = set(apps.get_model("knowledge", "File").objects.values_list("pk", flat=True))
    marked = set(sources.filter(kind="cited").values_list("message", "file"))
    replies = apps.get_model("conversations", "Message").objects.exclude(citations=[])
    quoted = {
        (reply, each["file_id"])
        for reply, listed in replies.values_list("pk", "citations").iterator()
        for each in listed
        if each.get("file_id") in files
    }
    rows = [
        sources.model(message_id=reply, file_id=file, kind="cited")
        for reply, file in quoted - marked
    ]
    sources.bulk_create(rows, batch_size=500)


class Migration(migrations.Migration):
    dependencies = [("history", "0005_embed_anew")]
    operations = [migrations.RunPython(mark, migrations.RunPython.noop)]
