from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Budget",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "memory_gb",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[MinValueValidator(0.1), MaxValueValidator(100000)],
                        verbose_name="memory, in GB",
                    ),
                ),
                (
                    "idle_minutes",
                    models.PositiveIntegerField(
                        default=15,
                        validators=[MinValueValidator(1)],
                        verbose_name="minutes before an idle model is unloaded",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("built-in", "Built in"),
                            ("hosted", "On the engine"),
                            ("foreign", "Foreign server"),
                        ],
                        max_length=10,
                    ),
                ),
                ("name", models.CharField(max_length=200, unique=True)),
                ("source", models.CharField(blank=True, max_length=500)),
                ("url", models.CharField(blank=True, max_length=500, verbose_name="address")),
                ("sealed_secret", models.TextField(blank=True)),
                (
                    "quantization",
                    models.CharField(
                        blank=True,
                        choices=[("none", "None"), ("int8", "8 bits"), ("int4", "4 bits")],
                        max_length=8,
                    ),
                ),
                (
                    "context_limit",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[MinValueValidator(256), MaxValueValidator(10000000)],
                        verbose_name="context length",
                    ),
                ),
                ("context_length", models.PositiveIntegerField(null=True)),
                ("is_offered", models.BooleanField(default=True, verbose_name="offered to people")),
                (
                    "is_default",
                    models.BooleanField(default=False, verbose_name="the default model"),
                ),
                (
                    "is_watched",
                    models.BooleanField(default=True, verbose_name="in the quality watch"),
                ),
                (
                    "patience",
                    models.PositiveIntegerField(
                        blank=True,
                        null=True,
                        validators=[MinValueValidator(1), MaxValueValidator(900)],
                        verbose_name="seconds before the fallback",
                    ),
                ),
                (
                    "easy",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="+",
                        to="catalog.entry",
                        verbose_name="model for easy turns",
                    ),
                ),
                (
                    "fallback",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=models.SET_NULL,
                        related_name="+",
                        to="catalog.entry",
                    ),
                ),
            ],
            options={"verbose_name": "model"},
        ),
    ]
