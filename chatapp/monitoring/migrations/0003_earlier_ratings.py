from itertools import islice
from typing import Any

from django.db import migrations


def copy_thumbs(apps: Any, schema_editor: Any) -> None:
    database = schema_editor.connection.alias
    rating = apps.get_model("monitoring", "Rating")
    given = apps.get_model("conversations", "Feedback").objects.using(database)
    rows = given.values_list("message_id", "created_at", "message__model", "rating").iterator()
    while batch := list(islice(rows, 1000)):
        rating.objects.using(database).bulk_create(
            rating(id=key, at=at, model=model, rating=thumb) for key, at, model, thumb in batch
        )


class Migration(migrations.Migration):
    dependencies = [
        ("monitoring", "0002_failures_and_ratings"),
        ("conversations", "0003_moderation"),
    ]

    operations = [migrations.RunPython(copy_thumbs, migrations.RunPython.noop)]
