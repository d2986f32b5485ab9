import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    """Names in Python only: the table stays as it is."""

    dependencies = [("history", "0002_material")]

    operations = [
        migrations.SeparateDatabaseAndState(
            state_operations=[
                migrations.AlterModelTable("material", "history_material"),
                migrations.RenameModel("Material", "Source"),
                migrations.AlterField(
                    "source",
                    "message",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="sources",
                        to="conversations.message",
                    ),
                ),
            ]
        )
    ]
