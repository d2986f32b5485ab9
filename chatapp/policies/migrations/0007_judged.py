from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("policies", "0006_names")]
    operations = [
        migrations.AddField("case", "judged", models.CharField(blank=True, max_length=10)),
    ]
