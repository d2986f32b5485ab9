from typing import Any

from django.db import migrations


def add_standard_plan(apps: Any, _: Any) -> None:
    apps.get_model("plans", "Plan").objects.create(
        name="Standard",
        is_default=True,
        requests_per_minute=1200,
        tokens_per_day=20_000_000,
        concurrent_replies=64,
    )


class Migration(migrations.Migration):
    dependencies = [("plans", "0001_initial")]

    operations = [migrations.RunPython(add_standard_plan)]
