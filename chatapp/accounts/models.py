import secrets
from typing import ClassVar

from django.contrib.auth.models import AbstractUser, Group, UserManager
from django.db import models
from django.utils import timezone

from chatapp.base.singleton import Singleton

MODERATOR_PERMISSIONS = {"policies.view_case", "policies.change_case"}


def new_salt() -> str:
    return secrets.token_hex(16)


class Role(models.TextChoices):
    """From the least to the most."""

    MEMBER = "member"
    MODERATOR = "moderator"
    ADMIN = "admin"


class People(UserManager["User"]):
    use_in_migrations = False

    def get_queryset(self) -> models.QuerySet["User"]:
        return super().get_queryset().filter(is_placeholder=False)


class User(AbstractUser):
    """An admin is a superuser. A moderator is any other member of staff."""

    # Keeps this person's prompts out of everyone else's prefix cache, and out of their timing.
    cache_salt = models.CharField(max_length=32, default=new_salt, editable=False)
    instructions = models.TextField(blank=True)
    reply_settings = models.JSONField(default=dict, blank=True)  # a ReplySettings
    session_epoch = models.PositiveIntegerField(default=0, editable=False)
    # The address that an admin gave or a provider verified. `email` proves nothing, since people
    # set it themselves.
    verified_email = models.CharField(max_length=254, blank=True, editable=False)
    # No person: it owns what has been deleted, until that is erased. See chatapp.deletion.
    is_placeholder = models.BooleanField(default=False, editable=False)

    objects: ClassVar[People] = People()

    key_id: int | None = None  # not stored: the API key that this request came with

    @property
    def role(self) -> Role:
        if self.is_superuser:
            return Role.ADMIN
        return Role.MODERATOR if self.is_staff else Role.MEMBER

    @role.setter
    def role(self, role: Role) -> None:
        self.is_staff, self.is_superuser = role != Role.MEMBER, role == Role.ADMIN

    def get_session_auth_hash(self) -> str:
        """A session holds this, so it ends with a new password or a new epoch."""
        epoch = f".{self.session_epoch}" if self.session_epoch else ""
        return super().get_session_auth_hash() + epoch

    def has_perm(self, perm: str, obj: object = None) -> bool:
        """Rights follow from the role alone. Groups choose policies and plans, and grant none."""
        moderates = self.is_staff and perm in MODERATOR_PERMISSIONS
        return self.is_active and (self.is_superuser or moderates)

    def has_module_perms(self, app_label: str) -> bool:
        return self.is_active and self.is_staff


class ApiKey(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="api_keys")
    digest = models.CharField(max_length=64, unique=True)
    hint = models.CharField(max_length=4)  # the key's last characters, to tell keys apart
    name = models.CharField(max_length=200, blank=True)
    created_at = models.DateTimeField("created", default=timezone.now)
    last_used_at = models.DateTimeField("last used", null=True)  # to the hour
    revoked_at = models.DateTimeField("revoked", null=True)  # the row stays, to explain its usage
    # An admin made it for someone else, so it must not outlast the account's being a program's.
    ends_at_sign_in = models.BooleanField(default=False)

    class Meta:
        verbose_name = "API key"

    def __str__(self) -> str:
        return f"{self.user}'s key ending in {self.hint}"


class SignInLink(models.Model):
    """Lets its holder set a password, once. With no user, it makes the first admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user or 'the first admin'}"


class Attempts(models.Model):
    """How often a name, an address or a code has been tried lately."""

    key = models.CharField(max_length=64, primary_key=True)
    count = models.PositiveIntegerField()
    until = models.DateTimeField()
    user_id = models.BigIntegerField(null=True)  # whose account was tried, so an admin can lift it

    def __str__(self) -> str:
        return f"{self.count} tries"


class Authenticator(models.Model):
    user = models.OneToOneField(User, models.CASCADE, primary_key=True)
    secret = models.TextField()  # sealed
    confirmed = models.BooleanField(default=False)
    last_step = models.BigIntegerField(default=0)  # the time step of the last code that was taken

    def __str__(self) -> str:
        return f"authenticator of {self.user}"


class RecoveryCode(models.Model):
    authenticator = models.ForeignKey(Authenticator, models.CASCADE, related_name="recovery_codes")
    digest = models.CharField(max_length=64)

    def __str__(self) -> str:
        return "recovery code"


class Provider(models.Model):
    """An OpenID Connect provider."""

    name = models.CharField(max_length=60, unique=True)
    enabled = models.BooleanField(default=True)
    issuer = models.CharField(max_length=300)
    client_id = models.CharField("client ID", max_length=300)
    client_secret = models.TextField(blank=True)  # sealed
    scopes = models.CharField(max_length=300, default="openid profile email")
    groups_claim = models.CharField(max_length=200, default="groups")
    required_group = models.CharField(max_length=200, blank=True)
    domains = models.CharField("allowed domains", max_length=1000, blank=True)  # between spaces
    admits_anyone = models.BooleanField("let anyone in", default=False)
    creates_accounts = models.BooleanField("create accounts", default=True)
    joins_by_name = models.BooleanField("join accounts by name", default=False)

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name

    @property
    def has_audience(self) -> bool:
        """Whether the admin has said who may come in. Anyone can get an account at Google."""
        return bool(self.domains or self.required_group or self.admits_anyone)


class GroupMapping(models.Model):
    provider = models.ForeignKey(Provider, models.CASCADE, related_name="mappings")
    claim = models.CharField("group at the provider", max_length=200)
    group = models.ForeignKey(Group, models.CASCADE, null=True, blank=True, related_name="+")
    role = models.CharField(max_length=10, choices=Role.choices[1:], blank=True)

    def __str__(self) -> str:
        return self.claim


class Identity(models.Model):
    """Who a person is at a provider. Names and addresses change there; the subject does not."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="identities")
    subject = models.CharField(max_length=255)
    user = models.ForeignKey(User, models.CASCADE, related_name="identities")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider", "subject"], name="one_person_per_subject")
        ]

    def __str__(self) -> str:
        return f"{self.user} at {self.provider}"


class JoinRequest(models.Model):
    """A first sign-in that was turned away, and that an admin can join to an account."""

    provider = models.ForeignKey(Provider, models.CASCADE, related_name="join_requests")
    subject = models.CharField(max_length=255)
    description = models.CharField(max_length=500)  # who the provider says it is
    # The account with the same address or name.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    at = models.DateTimeField(auto_now=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["provider", "subject"], name="one_request_per_subject")
        ]

    def __str__(self) -> str:
        return f"{self.provider}: {self.description}"


class MailServer(models.Model):
    """At most one row. Without it, Hearth sends no mail."""

    class Security(models.TextChoices):
        STARTTLS = "starttls", "STARTTLS (usually port 587)"
        TLS = "tls", "TLS (usually port 465)"
        NONE = "none", "None (a relay on your own network)"

    host = models.CharField(max_length=253)
    port = models.PositiveIntegerField(default=587)
    security = models.CharField(max_length=10, choices=Security, default=Security.STARTTLS)
    username = models.CharField(max_length=254, blank=True)
    password = models.TextField(blank=True)  # sealed
    sender = models.EmailField()
    # Where the admin was when saving this. A stranger's Host header must never shape a mailed link.
    origin = models.CharField(max_length=300)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}"


class Site(Singleton):
    """The installation's settings that can change without a restart."""

    public_shares = models.BooleanField(default=False)
    origin = models.CharField(max_length=300, blank=True)  # where `hearth up` last listened
    swept_at = models.DateTimeField(null=True)  # see deletion.orphans

    class Meta:
        app_label = "ops"

    def __str__(self) -> str:
        return "site settings"


class AuditEvent(models.Model):
    """Something that an admin or a moderator did. Names are copied, so it outlives them."""

    id = models.UUIDField(primary_key=True, editable=False)
    at = models.DateTimeField("time", db_index=True)
    actor = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    actor_name = models.CharField("who", max_length=150)
    action = models.CharField(max_length=100, db_index=True)
    target = models.CharField(max_length=300, blank=True)
    detail = models.TextField(blank=True)

    class Meta:
        app_label = "panel"
        ordering = ["-at"]

    def __str__(self) -> str:
        return f"{self.actor_name}: {self.action}"


class Receipt(models.Model):
    """That a form which makes a secret has been sent. See `web.panel.once`."""

    digest = models.CharField(primary_key=True, max_length=64)  # of what was sent
    at = models.DateTimeField(auto_now_add=True)
    sealed_page = models.TextField(blank=True)  # under a key that only the sender's form holds

    class Meta:
        app_label = "panel"

    def __str__(self) -> str:
        return f"receipt {self.digest[:8]}"
