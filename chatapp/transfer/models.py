import uuid

from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User


class Import(models.Model):
    """One file's import, and its report. The counts commit with the rows that they count."""

    class Status(models.TextChoices):
        QUEUED = "queued"
        CHECKING = "checking"
        IMPORTING = "importing"
        COMPLETE = "complete"
        FAILED = "failed"

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="imports")
    filename = models.CharField(max_length=255)
    status = models.CharField(max_length=16, choices=Status, default=Status.QUEUED)
    progress = models.FloatField(default=0)
    source = models.CharField(max_length=16, blank=True)
    total = models.PositiveIntegerField(default=0)
    imported = models.PositiveIntegerField(default=0)
    updated = models.PositiveIntegerField(default=0)
    skipped = models.PositiveIntegerField(default=0)
    empty = models.PositiveIntegerField(default=0)
    damaged = models.PositiveIntegerField(default=0)
    messages = models.PositiveIntegerField(default=0)
    memories = models.PositiveIntegerField(default=0)
    problems = models.JSONField(default=list)
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"import {self.id}"

    @property
    def done(self) -> int:
        """How many of the file's conversations are dealt with, and so where to resume."""
        return self.imported + self.updated + self.skipped + self.empty + self.damaged

    @property
    def has_ended(self) -> bool:
        return self.status in (self.Status.COMPLETE, self.Status.FAILED)

    @property
    def upload(self) -> str:
        """The name in the storage under which the file waits for the job."""
        return f"users/{self.owner_id}/imports/{self.id}"
