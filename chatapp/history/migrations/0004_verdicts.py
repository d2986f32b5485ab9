from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("history", "0003_source")]

    operations = [migrations.AddField("compaction", "verdicts", models.JSONField(default=dict))]
