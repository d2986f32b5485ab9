from typing import Any

from django.db import migrations, models


def note_dimensions(apps: Any, _: Any) -> None:
    """From a stored vector, so that the index opens without the model that made it."""
    passages = apps.get_model("knowledge", "Passage").objects.exclude(vector=None).order_by()
    for state in apps.get_model("knowledge", "IndexState").objects.all():
        for passage in passages.filter(file__embedder=state.embedder)[:1]:
            state.dimensions = len(passage.vector) // 2
            state.save()


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0003_finished_part")]

    operations = [
        migrations.AddField("file", "next_embedder", models.CharField(blank=True, max_length=500)),
        migrations.AddField(
            "file", "terms_version", models.PositiveSmallIntegerField(db_index=True, default=0)
        ),
        migrations.AddField("indexstate", "dimensions", models.PositiveIntegerField(null=True)),
        migrations.AddField("passage", "next_vector", models.BinaryField(null=True)),
        migrations.RunPython(note_dimensions, migrations.RunPython.noop),
    ]
