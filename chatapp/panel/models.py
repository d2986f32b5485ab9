from django.db import models

from chatapp.accounts.models import User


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
        ordering = ["-at"]

    def __str__(self) -> str:
        return f"{self.actor_name}: {self.action}"


class Receipt(models.Model):
    """That a form which makes a secret has been sent. See `once`."""

    digest = models.CharField(primary_key=True, max_length=64)  # of what was sent
    at = models.DateTimeField(auto_now_add=True)
    sealed_page = models.TextField(blank=True)  # under a key that only the sender's form holds

    def __str__(self) -> str:
        return f"receipt {self.digest[:8]}"
