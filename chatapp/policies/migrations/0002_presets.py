from typing import Any

from django.db import migrations


def add_presets(apps: Any, _editor: Any) -> None:
    policies = apps.get_model("policies", "Policy").objects
    policies.create(name="Workplace", preset="workplace", is_default=True)
    policies.create(name="Strict", preset="strict", output_mode="hold", priority=20)
    policies.create(name="Flag only", preset="flag-only", fail_open=True, priority=10)


class Migration(migrations.Migration):
    dependencies = [("policies", "0001_initial")]
    operations = [migrations.RunPython(add_presets, migrations.RunPython.noop)]
