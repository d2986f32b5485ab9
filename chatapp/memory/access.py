"""The door to a person's memories. Missing and forbidden look the same."""

from uuid import UUID

from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.conversations.access import one
from chatapp.memory.models import Memory, MemorySwitch


def memories(user: User) -> QuerySet[Memory]:
    """Newest first."""
    return Memory.objects.filter(owner=user).order_by("-created_at", "id")


def memory(user: User, memory_id: UUID) -> Memory:
    return one(memories(user), memory_id)


def is_enabled(user: User) -> bool:
    return not MemorySwitch.objects.filter(owner=user, enabled=False).exists()


def for_prompts(user: User) -> QuerySet[Memory]:
    return memories(user).exclude(owner__memoryswitch__enabled=False)
