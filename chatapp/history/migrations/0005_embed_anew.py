"""The embedder has changed, so stored vectors are made again in the background."""

from typing import Any

from django.db import migrations


def ask_for_the_job(apps: Any, _editor: Any) -> None:
    if apps.get_model("history", "Embedding").objects.exists():
        apps.get_model("jobs", "Job").objects.get_or_create(name="history.embed_anew", key="more")


class Migration(migrations.Migration):
    dependencies = [("history", "0004_verdicts"), ("jobs", "0001_initial")]

    operations = [migrations.RunPython(ask_for_the_job, migrations.RunPython.noop)]
