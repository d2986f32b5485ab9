"""The columns are nullable, so that SQLite adds them without rebuilding the table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0006_time_zone")]

    operations = [
        migrations.AddField("message", "citations_pending", models.BooleanField(null=True)),
        migrations.AddField("message", "passages_read", models.JSONField(blank=True, null=True)),
    ]
