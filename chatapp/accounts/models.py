import secrets

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.utils import timezone

MODERATOR_PERMISSIONS = {"policies.view_case", "policies.change_case"}


def new_salt() -> str:
    return secrets.token_hex(16)


class User(AbstractUser):
    """An admin is a superuser. A moderator is any other member of staff."""

    # Keeps this person's prompts out of everyone else's prefix cache, and out of their timing.
    cache_salt = models.CharField(max_length=32, default=new_salt, editable=False)
    instructions = models.TextField(blank=True)
    reply_settings = models.JSONField(default=dict, blank=True)  # a ReplySettings

    key_id: int | None = None  # not stored: the API key that this request came with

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
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"key ending in {self.hint}"


class SignInLink(models.Model):
    """Lets its holder set a password, once. With no user, it makes the first admin."""

    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")
    digest = models.CharField(max_length=64, unique=True)
    expires_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"link for {self.user or 'the first admin'}"
