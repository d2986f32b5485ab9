from django.conf import settings
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models
from django.utils import timezone


class Migration(migrations.Migration):
    initial = True

    dependencies = [migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.CreateModel(
            name="Watch",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "hours",
                    models.PositiveIntegerField(
                        default=24,
                        validators=[MaxValueValidator(8760)],
                        verbose_name="hours between checks",
                    ),
                ),
                ("questions", models.TextField(blank=True)),
                (
                    "score_drop",
                    models.PositiveIntegerField(
                        default=20,
                        validators=[MinValueValidator(1), MaxValueValidator(99)],
                        verbose_name="drop in score, in points",
                    ),
                ),
                (
                    "speed_drop",
                    models.PositiveIntegerField(
                        default=40,
                        validators=[MinValueValidator(1), MaxValueValidator(99)],
                        verbose_name="drop in speed, in %",
                    ),
                ),
                (
                    "disk_percent",
                    models.PositiveIntegerField(
                        default=90,
                        validators=[MinValueValidator(1), MaxValueValidator(99)],
                        verbose_name="disk use, in %",
                    ),
                ),
                (
                    "by_mail",
                    models.BooleanField(default=True, verbose_name="mail alerts to the admins"),
                ),
                ("sealed_webhook", models.TextField(blank=True)),
                ("metrics_digest", models.CharField(blank=True, max_length=64)),
            ],
        ),
        migrations.CreateModel(
            name="Sample",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(db_index=True, default=timezone.now)),
                ("model", models.CharField(max_length=500)),
                ("running", models.PositiveIntegerField()),
                ("queued", models.PositiveIntegerField()),
                ("kv_use", models.FloatField()),
            ],
        ),
        migrations.CreateModel(
            name="Check",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("at", models.DateTimeField(default=timezone.now)),
                ("model", models.CharField(db_index=True, max_length=500)),
                ("series", models.CharField(max_length=64)),
                ("score", models.FloatField()),
                ("speed", models.FloatField(null=True)),
                ("missed", models.JSONField(default=list)),
                ("has_dropped", models.BooleanField(default=False)),
            ],
        ),
        migrations.CreateModel(
            name="Alert",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(max_length=600)),
                ("text", models.TextField()),
                ("raised_at", models.DateTimeField(default=timezone.now)),
                ("ended_at", models.DateTimeField(null=True)),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("ended_at", None)),
                        fields=("key",),
                        name="alert_open_once",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Consent",
            fields=[
                (
                    "user",
                    models.OneToOneField(
                        on_delete=models.CASCADE,
                        primary_key=True,
                        related_name="consent",
                        serialize=False,
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("given_at", models.DateTimeField(default=timezone.now)),
            ],
        ),
    ]
