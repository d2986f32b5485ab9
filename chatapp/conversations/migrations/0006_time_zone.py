"""The column is nullable, so that SQLite adds it without rebuilding the table."""

from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("conversations", "0005_share_snapshots")]

    operations = [
        migrations.AddField("message", "time_zone", models.CharField(max_length=80, null=True)),
    ]
