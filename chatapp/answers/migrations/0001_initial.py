from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models
from django.utils import timezone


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
                (
                    "lifetime_hours",
                    models.PositiveIntegerField(
                        default=24,
                        help_text="How long an answer is given again. 0 switches the cache off.",
                        validators=[MaxValueValidator(8760)],
                        verbose_name="lifetime in hours",
                    ),
                ),
                (
                    "suggest_from",
                    models.PositiveIntegerField(
                        blank=True,
                        default=5,
                        help_text="So many different people, in the same words. "
                        "Empty for no suggestions.",
                        null=True,
                        validators=[MinValueValidator(3)],
                        verbose_name="suggest a question once asked by",
                    ),
                ),
            ],
            options={"verbose_name": "cache settings", "verbose_name_plural": "cache settings"},
        ),
        migrations.CreateModel(
            "Candidate",
            [
                (
                    "reply",
                    models.OneToOneField(
                        "conversations.message",
                        models.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                    ),
                ),
                (
                    "owner",
                    models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+"),
                ),
                ("scope", models.CharField(max_length=64)),
                ("created_at", models.DateTimeField(default=timezone.now)),
            ],
            options={
                "indexes": [models.Index("owner", "scope", "created_at", name="candidate_scope")]
            },
        ),
        migrations.CreateModel(
            "PublishedQuestion",
            [
                _id(),
                ("question", models.CharField(max_length=1000)),
                (
                    "source",
                    models.TextField(
                        blank=True,
                        help_text="Facts for the model to answer from. Anyone may be told them. "
                        "A change withdraws the answers and has them written again.",
                        max_length=20000,
                    ),
                ),
            ],
            options={"ordering": ["question"]},
        ),
        migrations.CreateModel(
            "PublishedAnswer",
            [
                _id(),
                (
                    "question",
                    models.ForeignKey(
                        "answers.publishedquestion", models.CASCADE, related_name="answers"
                    ),
                ),
                ("scope", models.CharField(db_index=True, max_length=64)),
                ("knowledge", models.CharField(max_length=64)),
                ("written_for", models.CharField(max_length=700)),
                ("text", models.TextField(blank=True)),
                ("problem", models.TextField(blank=True)),
                ("created_at", models.DateTimeField(default=timezone.now)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("question", "scope"), name="one_answer_a_scope")
                ]
            },
        ),
        migrations.CreateModel(
            "Suggestion",
            [
                _id(),
                (
                    "example",
                    models.OneToOneField("conversations.message", models.CASCADE, related_name="+"),
                ),
                ("people", models.PositiveIntegerField()),
            ],
            options={"ordering": ["-people", "pk"]},
        ),
        migrations.CreateModel(
            "Dismissal",
            [("digest", models.CharField(max_length=64, primary_key=True, serialize=False))],
        ),
    ]
