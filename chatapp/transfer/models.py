import uuid

from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.knowledge.models import File

SOURCE_ID_LENGTH = 200
_MOST_PROBLEMS = 20  # of one kind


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
    files = models.PositiveIntegerField(default=0)
    knowledge_bases = models.PositiveIntegerField(default=0)
    left_out = models.JSONField(default=dict)  # how many of each kind, named for the person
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
    def whole(self) -> bool:
        return not (self.damaged or self.left_out)

    @property
    def has_ended(self) -> bool:
        return self.status in (self.Status.COMPLETE, self.Status.FAILED)

    @property
    def upload(self) -> str:
        """The name in the storage under which the file waits for the job."""
        return f"users/{self.owner_id}/imports/{self.id}"

    def note(self, problem: str) -> None:
        if problem not in self.problems:
            self.problems.append(problem)

    def leave_out(self, kind: str, count: int = 1, why: str = "") -> None:
        if count:
            self.left_out[kind] = self.left_out.get(kind, 0) + count
            if why and self.left_out[kind] - count < _MOST_PROBLEMS:
                self.note(why)


class FileOrigin(models.Model):
    """What an import knew a file as, so that no later one brings it a second time."""

    file = models.OneToOneField(File, models.CASCADE, primary_key=True, related_name="origin")
    source_id = models.CharField(max_length=SOURCE_ID_LENGTH, db_index=True)

    def __str__(self) -> str:
        return f"origin of {self.file_id}"
