from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("policies", "0005_earlier_cases")]

    operations = [
        migrations.AlterField(
            "policy",
            "foreign_models",
            models.TextField(
                "external models",
                blank=True,
                help_text="Models at external providers, to which messages would be sent.",
            ),
        ),
    ]
