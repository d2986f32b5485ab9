import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

CASCADE = django.db.models.deletion.CASCADE


def _id() -> tuple[str, "models.BigAutoField[int, int]"]:
    return "id", models.BigAutoField(
        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
    )


class Migration(migrations.Migration):
    initial = True
    dependencies = [
        ("conversations", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.CreateModel(
            "CacheSettings",
            [
                _id(),
                ("lifetime_hours", models.PositiveIntegerField(default=24)),
                ("suggest_from", models.PositiveIntegerField(default=5, null=True)),
            ],
        ),
        migrations.CreateModel(
            "Candidate",
            [
                ("reply", models.OneToOneField("conversations.message", CASCADE, primary_key=True)),
                ("owner", models.ForeignKey(settings.AUTH_USER_MODEL, CASCADE, related_name="+")),
                ("scope", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            "PublishedQuestion",
            [
                _id(),
                ("question", models.CharField(max_length=1000)),
                ("source", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            "PublishedAnswer",
            [
                _id(),
                ("question", models.ForeignKey("answers.publishedquestion", CASCADE)),
                ("scope", models.CharField(max_length=64)),
                ("knowledge", models.CharField(max_length=64)),
                ("written_for", models.CharField(max_length=700)),
                ("text", models.TextField()),
                ("problem", models.TextField()),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now)),
            ],
        ),
        migrations.CreateModel(
            "Suggestion",
            [
                _id(),
                ("example", models.OneToOneField("conversations.message", CASCADE)),
                ("people", models.PositiveIntegerField()),
            ],
        ),
        migrations.CreateModel(
            "Dismissal", [("digest", models.CharField(primary_key=True, max_length=64))]
        ),
    ]
