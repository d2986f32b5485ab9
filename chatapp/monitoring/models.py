from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base.singleton import Singleton

_PERCENT = [MinValueValidator(1), MaxValueValidator(99)]


class Watch(Singleton):
    """What is watched, and who is told."""

    hours = models.PositiveIntegerField(
        "hours between checks", default=24, validators=[MaxValueValidator(24 * 365)]
    )
    questions = models.TextField(blank=True)  # empty: the ones that Hearth ships
    score_drop = models.PositiveIntegerField(
        "drop in score, in points", default=20, validators=_PERCENT
    )
    speed_drop = models.PositiveIntegerField("drop in speed, in %", default=40, validators=_PERCENT)
    disk_percent = models.PositiveIntegerField("disk use, in %", default=90, validators=_PERCENT)
    by_mail = models.BooleanField("mail alerts to the admins", default=True)
    sealed_webhook = models.TextField(blank=True)  # such an address is its own password
    metrics_digest = models.CharField(max_length=64, blank=True)  # of the token for /metrics

    def __str__(self) -> str:
        return "monitoring settings"


class Sample(models.Model):
    """A loaded model's engine at one moment."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=500)
    running = models.PositiveIntegerField()
    queued = models.PositiveIntegerField()
    kv_use = models.FloatField()  # 0 to 1

    def __str__(self) -> str:
        return f"sample of {self.model}"


class Check(models.Model):
    """One round of the quality watch on one model."""

    at = models.DateTimeField(default=timezone.now)
    model = models.CharField(max_length=500, db_index=True)
    series = models.CharField(max_length=64)  # checks compare only within one: the same questions
    score = models.FloatField()  # 0 to 100
    speed = models.FloatField(null=True)  # tokens a second
    missed = models.JSONField(default=list)  # [question, the model's answer]
    has_dropped = models.BooleanField(default=False)  # then it is no part of what is usual

    def __str__(self) -> str:
        return f"check of {self.model}"


class Alert(models.Model):
    key = models.CharField(max_length=600)  # its cause, such as "disk" or "score:MODEL"
    text = models.TextField()
    raised_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["key"], condition=models.Q(ended_at=None), name="alert_open_once"
            )
        ]

    def __str__(self) -> str:
        return f"alert {self.key}"


class Failure(models.Model):
    """A model did not answer a reply or an API request. It holds no text, and names no person."""

    id = models.UUIDField(primary_key=True)
    at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=500, blank=True)  # empty if the engine has never named it
    cause = models.CharField(max_length=100)
    fallback = models.CharField(max_length=500, blank=True)  # the model that took over

    def __str__(self) -> str:
        return f"failure of {self.model}"


class Rating(models.Model):
    """A thumb, for the figures. It outlives its reply and its person."""

    id = models.UUIDField(primary_key=True)  # the reply's
    at = models.DateTimeField(default=timezone.now, db_index=True)
    model = models.CharField(max_length=500, blank=True)
    rating = models.CharField(max_length=8)

    def __str__(self) -> str:
        return f"thumb {self.rating} for {self.model}"


class Consent(models.Model):
    """This person lets an admin export the replies that they rate."""

    user = models.OneToOneField(User, models.CASCADE, primary_key=True, related_name="consent")
    given_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"consent of {self.user}"
