import django.db.models.deletion
import django.utils.timezone
from django.conf import settings
from django.db import migrations, models

CASCADE = django.db.models.deletion.CASCADE


def _id() -> tuple[str, "models.BigAutoField[int, int]"]:
    options = {"auto_created": True, "primary_key": True, "serialize": False}
    return "id", models.BigAutoField(verbose_name="ID", **options)


class Migration(migrations.Migration):
    dependencies = [("accounts", "0001_initial"), ("auth", "0012_alter_user_first_name_max_length")]

    operations = [
        migrations.AddField("user", "session_epoch", models.PositiveIntegerField(default=0, editable=False)),
        migrations.AlterModelOptions("apikey", {"verbose_name": "API key"}),
        migrations.AddField("apikey", "name", models.CharField(blank=True, max_length=200)),
        migrations.AddField("apikey", "last_used_at", models.DateTimeField(null=True, verbose_name="last used")),
        migrations.AddField("apikey", "revoked_at", models.DateTimeField(null=True, verbose_name="revoked")),
        migrations.AlterField("apikey", "created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="created")),
        migrations.CreateModel("Attempts", [
            ("key", models.CharField(max_length=64, primary_key=True, serialize=False)),
            ("count", models.PositiveIntegerField()),
            ("until", models.DateTimeField())]),
        migrations.CreateModel("Authenticator", [
            ("user", models.OneToOneField(settings.AUTH_USER_MODEL, CASCADE, primary_key=True, serialize=False)),
            ("secret", models.TextField()),
            ("confirmed", models.BooleanField(default=False)),
            ("last_step", models.BigIntegerField(default=0))]),
        migrations.CreateModel("RecoveryCode", [_id(),
            ("digest", models.CharField(max_length=64)),
            ("authenticator", models.ForeignKey("accounts.authenticator", CASCADE, related_name="recovery_codes"))]),
        migrations.CreateModel("Provider", [_id(),
            ("name", models.CharField(max_length=60, unique=True)),
            ("enabled", models.BooleanField(default=True)),
            ("issuer", models.CharField(max_length=300)),
            ("client_id", models.CharField(max_length=300, verbose_name="client ID")),
            ("client_secret", models.TextField(blank=True)),
            ("scopes", models.CharField(max_length=300, default="openid profile email")),
            ("groups_claim", models.CharField(max_length=200, default="groups")),
            ("required_group", models.CharField(max_length=200, blank=True)),
            ("creates_accounts", models.BooleanField(default=True, verbose_name="create accounts")),
            ("joins_by_name", models.BooleanField(default=False, verbose_name="join accounts by name"))], options={"ordering": ["name"]}),
        migrations.CreateModel("GroupMapping", [_id(),
            ("claim", models.CharField(max_length=200, verbose_name="group at the provider")),
            ("role", models.CharField(max_length=10, blank=True, choices=[("moderator", "Moderator"), ("admin", "Admin")])),
            ("group", models.ForeignKey("auth.group", CASCADE, null=True, blank=True, related_name="+")),
            ("provider", models.ForeignKey("accounts.provider", CASCADE, related_name="mappings"))]),
        migrations.CreateModel("Identity", [_id(),
            ("subject", models.CharField(max_length=255)),
            ("provider", models.ForeignKey("accounts.provider", CASCADE, related_name="identities")),
            ("user", models.ForeignKey(settings.AUTH_USER_MODEL, CASCADE, related_name="identities"))],
            options={"constraints": [models.UniqueConstraint(fields=("provider", "subject"), name="one_person_per_subject")]}),
        migrations.CreateModel("MailServer", [_id(),
            ("host", models.CharField(max_length=253)),
            ("port", models.PositiveIntegerField(default=587)),
            ("security", models.CharField(max_length=10, default="starttls", choices=[("starttls", "STARTTLS (usually port 587)"), ("tls", "TLS (usually port 465)"), ("none", "None (a relay on your own network)")])),
            ("username", models.CharField(max_length=254, blank=True)),
            ("password", models.TextField(blank=True)),
            ("sender", models.EmailField(max_length=254)),
            ("origin", models.CharField(max_length=300))]),
    ]
