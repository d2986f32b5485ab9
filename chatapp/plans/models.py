import uuid

from django.contrib.auth.models import Group
from django.core.validators import MinValueValidator
from django.db import models
from django.utils import timezone

from chatapp.accounts.models import ApiKey, User

_POSITIVE = [MinValueValidator(1)]


class LimitFields(models.Model):
    requests_per_minute = models.PositiveIntegerField(
        "requests a minute", null=True, blank=True, validators=_POSITIVE
    )
    tokens_per_day = models.PositiveBigIntegerField(
        "tokens a day",
        null=True,
        blank=True,
        validators=_POSITIVE,
        help_text="Prompts and replies together. A day begins at midnight UTC.",
    )
    concurrent_replies = models.PositiveIntegerField(null=True, blank=True, validators=_POSITIVE)
    context_length = models.PositiveIntegerField(
        null=True,
        blank=True,
        validators=[MinValueValidator(256)],
        help_text="In tokens. It never raises the model's own.",
    )

    class Meta:
        abstract = True


class StorageField(models.Model):
    storage_mb = models.PositiveIntegerField(
        "storage (MB)", null=True, blank=True, validators=_POSITIVE, help_text="Chats and files."
    )

    class Meta:
        abstract = True


class Plan(LimitFields, StorageField):
    """An empty limit is no limit."""

    name = models.CharField(max_length=100, unique=True)
    groups = models.ManyToManyField(Group, blank=True, related_name="plans")
    is_default = models.BooleanField(
        "default", default=False, help_text="For people in no group that has a plan."
    )

    class Meta:
        ordering = ["name"]

    def __str__(self) -> str:
        return self.name


class UserOverride(LimitFields, StorageField):
    """An empty limit is the plan's."""

    user = models.OneToOneField(User, models.CASCADE, related_name="+")
    plan = models.ForeignKey(
        Plan,
        models.SET_NULL,
        null=True,
        blank=True,
        related_name="+",
        help_text="In place of the plans of their groups.",
    )

    class Meta:
        verbose_name = "person's limits"
        verbose_name_plural = "limits per person"

    def __str__(self) -> str:
        return f"limits of {self.user}"


class KeyOverride(LimitFields):
    """A limit that is set here is counted for the key alone. An empty one is its owner's."""

    key = models.OneToOneField(ApiKey, models.CASCADE, related_name="+")

    class Meta:
        verbose_name = "key's limits"
        verbose_name_plural = "limits per key"

    def __str__(self) -> str:
        return f"limits of {self.key}"


class Meter(models.Model):
    """What a person, or a key with limits of its own, has used of late.

    The person's row is also the lock for all of their meters and slots.
    """

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.OneToOneField(ApiKey, models.CASCADE, null=True, related_name="+")
    minute_ends_at = models.DateTimeField(default=timezone.now)
    requests = models.PositiveIntegerField(default=0)
    day_ends_at = models.DateTimeField(default=timezone.now)
    tokens = models.PositiveBigIntegerField(default=0)
    measured_at = models.DateTimeField(null=True)
    stored_bytes = models.PositiveBigIntegerField(default=0)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["user"], condition=models.Q(key=None), name="one_meter_per_person"
            )
        ]

    def __str__(self) -> str:
        return f"meter {self.pk}"


class Slot(models.Model):
    """A reply that has been admitted. It counts only until `held_until`, so no crash leaks it."""

    id = models.UUIDField(primary_key=True)  # the reply's
    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    key = models.ForeignKey(ApiKey, models.SET_NULL, null=True, related_name="+")
    is_keys_own = models.BooleanField(default=False)  # it counts against the key, not the person
    replies = models.PositiveIntegerField(default=1)  # an API request can ask for several
    lease = models.UUIDField(null=True)  # null until its writer takes it
    held_until = models.DateTimeField(db_index=True)

    def __str__(self) -> str:
        return f"slot {self.id}"


class Kind(models.TextChoices):
    TURN = "turn", "Chat"
    CHAT = "chat", "API chat"
    COMPLETION = "completion", "API completion"
    EMBEDDING = "embedding", "API embedding"
    MODERATION = "moderation", "API moderation"
    TRANSCRIPTION = "transcript", "API transcription"
    SPEECH = "speech", "API speech"


class Outcome(models.TextChoices):
    COMPLETE = "complete"
    STOPPED = "stopped"
    BLOCKED = "blocked"
    FAILED = "failed"


class UsageEvent(models.Model):
    """One reply or API request. It holds no text, and does not point at any."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    at = models.DateTimeField(default=timezone.now, db_index=True)  # when it ended
    # Null once the person is deleted. Their use stays in the totals.
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="usage_events")
    key = models.ForeignKey(ApiKey, models.SET_NULL, null=True, related_name="+")
    kind = models.CharField(max_length=16, choices=Kind)
    outcome = models.CharField(max_length=16, choices=Outcome)
    model = models.CharField(max_length=500, blank=True)
    prompt_tokens = models.PositiveIntegerField(default=0)
    cached_tokens = models.PositiveIntegerField(default=0)  # of the prompt's
    completion_tokens = models.PositiveIntegerField(default=0)
    context_use = models.FloatField(null=True)  # the share of the context that it filled, 0 to 1
    first_token_ms = models.FloatField(null=True)
    tokens_per_second = models.FloatField(null=True)
    from_cache = models.BooleanField(default=False)  # the answer cache

    def __str__(self) -> str:
        return f"usage event {self.id}"
