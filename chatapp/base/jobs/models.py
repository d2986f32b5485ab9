from django.conf import settings
from django.db import models
from django.utils import timezone


class Job(models.Model):
    """Work that is waiting, running or has failed for good. A job that succeeds is deleted."""

    name = models.CharField(max_length=100)
    arguments = models.JSONField(default=dict)
    # Waiting jobs of one name and key are one job. Cleared when it starts.
    key = models.CharField(max_length=200, blank=True)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    tries = models.PositiveIntegerField(default=0)
    lease = models.UUIDField(null=True)
    # When it may next be claimed: the end of the lease, if there is one. Null once it has failed.
    due_at = models.DateTimeField(null=True, default=timezone.now, db_index=True)
    dispatched_at = models.DateTimeField(null=True)  # when Celery was last given its id
    error = models.TextField(blank=True)
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["name", "key"], condition=~models.Q(key=""), name="job_waits_once"
            )
        ]

    def __str__(self) -> str:
        return f"job {self.pk} ({self.name})"
