from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("model", models.CharField(max_length=200)),
                ("model_key", models.CharField(max_length=16)),
                ("question", models.CharField(max_length=50)),
                ("version", models.CharField(max_length=16)),
                ("passed", models.BooleanField(default=False)),
                ("right", models.PositiveIntegerField(default=0)),
                ("threshold", models.FloatField(default=0)),
                ("error", models.TextField(blank=True)),
                ("tried_at", models.DateTimeField(auto_now_add=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("model_key", "question"), name="judge_one_trial"
                    )
                ],
            },
        ),
    ]
