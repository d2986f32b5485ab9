import uuid

import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0001_initial"),
        ("auth", "0012_alter_user_first_name_max_length"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="KeyOverride",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="requests a minute",
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="Prompts and replies together. A day begins at midnight UTC.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "concurrent_replies",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "context_length",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="In tokens. It never raises the model's own.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(256)],
                    ),
                ),
                (
                    "key",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.apikey",
                    ),
                ),
            ],
            options={
                "verbose_name": "key's limits",
                "verbose_name_plural": "limits per key",
            },
        ),
        migrations.CreateModel(
            name="Plan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="requests a minute",
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="Prompts and replies together. A day begins at midnight UTC.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "concurrent_replies",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "context_length",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="In tokens. It never raises the model's own.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(256)],
                    ),
                ),
                (
                    "storage_mb",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Chats and files.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="storage (MB)",
                    ),
                ),
                ("name", models.CharField(max_length=100, unique=True)),
                (
                    "is_default",
                    models.BooleanField(
                        default=False,
                        help_text="For people in no group that has a plan.",
                        verbose_name="default",
                    ),
                ),
                (
                    "groups",
                    models.ManyToManyField(blank=True, related_name="plans", to="auth.group"),
                ),
            ],
            options={
                "ordering": ["name"],
            },
        ),
        migrations.CreateModel(
            name="Slot",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
                ("is_keys_own", models.BooleanField(default=False)),
                ("replies", models.PositiveIntegerField(default=1)),
                ("lease", models.UUIDField(null=True)),
                ("held_until", models.DateTimeField(db_index=True)),
                (
                    "key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.apikey",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UsageEvent",
            fields=[
                ("id", models.UUIDField(default=uuid.uuid4, primary_key=True, serialize=False)),
                ("at", models.DateTimeField(db_index=True, default=django.utils.timezone.now)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("turn", "Chat"),
                            ("chat", "API chat"),
                            ("completion", "API completion"),
                            ("embedding", "API embedding"),
                            ("moderation", "API moderation"),
                        ],
                        max_length=16,
                    ),
                ),
                (
                    "outcome",
                    models.CharField(
                        choices=[
                            ("complete", "Complete"),
                            ("stopped", "Stopped"),
                            ("blocked", "Blocked"),
                            ("failed", "Failed"),
                        ],
                        max_length=16,
                    ),
                ),
                ("model", models.CharField(blank=True, max_length=500)),
                ("prompt_tokens", models.PositiveIntegerField(default=0)),
                ("cached_tokens", models.PositiveIntegerField(default=0)),
                ("completion_tokens", models.PositiveIntegerField(default=0)),
                ("context_use", models.FloatField(null=True)),
                ("first_token_ms", models.FloatField(null=True)),
                ("tokens_per_second", models.FloatField(null=True)),
                ("from_cache", models.BooleanField(default=False)),
                (
                    "key",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="accounts.apikey",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="usage_events",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="UserOverride",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "requests_per_minute",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="requests a minute",
                    ),
                ),
                (
                    "tokens_per_day",
                    models.PositiveBigIntegerField(
                        blank=True,
                        help_text="Prompts and replies together. A day begins at midnight UTC.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="tokens a day",
                    ),
                ),
                (
                    "concurrent_replies",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                    ),
                ),
                (
                    "context_length",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="In tokens. It never raises the model's own.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(256)],
                    ),
                ),
                (
                    "storage_mb",
                    models.PositiveIntegerField(
                        blank=True,
                        help_text="Chats and files.",
                        null=True,
                        validators=[django.core.validators.MinValueValidator(1)],
                        verbose_name="storage (MB)",
                    ),
                ),
                (
                    "plan",
                    models.ForeignKey(
                        blank=True,
                        help_text="In place of the plans of their groups.",
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="plans.plan",
                    ),
                ),
                (
                    "user",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "person's limits",
                "verbose_name_plural": "limits per person",
            },
        ),
        migrations.CreateModel(
            name="Meter",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("minute_ends_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("requests", models.PositiveIntegerField(default=0)),
                ("day_ends_at", models.DateTimeField(default=django.utils.timezone.now)),
                ("tokens", models.PositiveBigIntegerField(default=0)),
                ("measured_at", models.DateTimeField(null=True)),
                ("stored_bytes", models.PositiveBigIntegerField(default=0)),
                (
                    "key",
                    models.OneToOneField(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="accounts.apikey",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        condition=models.Q(("key", None)),
                        fields=("user",),
                        name="one_meter_per_person",
                    )
                ],
            },
        ),
    ]
