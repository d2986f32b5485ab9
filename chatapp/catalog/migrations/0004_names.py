from django.db import migrations, models


class Migration(migrations.Migration):
    """Names in Python and on screen only: the tables stay as they are."""

    dependencies = [("catalog", "0003_timeout")]

    operations = [
        migrations.AlterModelTable("budget", "catalog_budget"),
        migrations.RenameModel("Budget", "MemoryBudget"),
        migrations.AlterField(
            "entry",
            "kind",
            models.CharField(
                choices=[
                    ("built-in", "Built in"),
                    ("hosted", "On the engine"),
                    ("foreign", "External provider"),
                ],
                max_length=10,
            ),
        ),
    ]
