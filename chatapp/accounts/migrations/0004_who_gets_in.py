import django.db.models.deletion
from django.apps.registry import Apps
from django.conf import settings
from django.db import migrations, models


def trust_addresses_that_nobody_typed(apps: Apps, _: object) -> None:
    """Settings asks for a password, so without one an admin or a provider gave the address."""
    users = apps.get_model("accounts", "User").objects
    users.filter(password__startswith="!").update(verified_email=models.F("email"))


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0003_key_ends_at_sign_in"),
    ]

    operations = [
        migrations.AddField(
            model_name="attempts",
            name="user_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="provider",
            name="admits_anyone",
            field=models.BooleanField(default=False, verbose_name="let anyone in"),
        ),
        migrations.AddField(
            model_name="provider",
            name="domains",
            field=models.CharField(blank=True, max_length=1000, verbose_name="allowed domains"),
        ),
        migrations.AddField(
            model_name="user",
            name="verified_email",
            field=models.CharField(blank=True, editable=False, max_length=254),
        ),
        migrations.CreateModel(
            name="JoinRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subject", models.CharField(max_length=255)),
                ("description", models.CharField(max_length=500)),
                ("at", models.DateTimeField(auto_now=True)),
                (
                    "provider",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="join_requests",
                        to="accounts.provider",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        fields=("provider", "subject"), name="one_request_per_subject"
                    )
                ],
            },
        ),
        migrations.RunPython(trust_addresses_that_nobody_typed, migrations.RunPython.noop),
    ]
