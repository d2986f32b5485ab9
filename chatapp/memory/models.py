import uuid

from django.db import models
from django.utils import timezone

from chatapp.accounts.models import User

MEMORY_LENGTH = 1000
MAX_MEMORIES = 500


class Memory(models.Model):
    """The only copy of its text: stored prompts refer to it by id, so deleting it is enough."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    owner = models.ForeignKey(User, models.CASCADE, related_name="memories")
    text = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    updated_at = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"memory {self.id}"


class MemorySwitch(models.Model):
    """Memory is on for a person who has no row here."""

    owner = models.OneToOneField(User, models.CASCADE, primary_key=True)
    enabled = models.BooleanField(default=True)

    def __str__(self) -> str:
        return f"memory switch of user {self.owner_id}"
