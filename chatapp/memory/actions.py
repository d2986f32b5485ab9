"""Changes to a person's memories."""

from django.db import transaction
from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.conversations.jobs import scrub
from chatapp.errors import BlockedError, ConflictError
from chatapp.jobs.registry import enqueue
from chatapp.memory import access
from chatapp.memory.models import MAX_MEMORIES, Memory, MemorySwitch
from chatapp.policies import checks
from chatapp.policies.access import for_user


@transaction.atomic
def save(user: User, text: str) -> Memory:
    text = _permitted(user, text)
    if same := access.memories(user).filter(text=text).first():
        return same
    if access.memories(user).count() >= MAX_MEMORIES:
        raise ConflictError(f"Memory is full at {MAX_MEMORIES} facts. Delete one to save another.")
    return Memory.objects.create(owner=user, text=text)


def edit(memory: Memory, text: str) -> Memory:
    memory.text, memory.updated_at = _permitted(memory.owner, text), timezone.now()
    memory.save(update_fields=["text", "updated_at"])
    enqueue(scrub, key="memory")
    return memory


@transaction.atomic
def delete(user: User, memory: Memory | None = None) -> None:
    """One memory, or all of the person's."""
    (memory or access.memories(user)).delete()
    enqueue(scrub, key="memory")


def switch(user: User, *, enabled: bool) -> None:
    MemorySwitch.objects.update_or_create(owner=user, defaults={"enabled": enabled})


def _permitted(user: User, text: str) -> str:
    """A memory goes into prompts, so word lists and redaction hold for it too."""
    verdict = checks.scan(for_user(user), text)
    if verdict.blocked:
        raise BlockedError(verdict.reason)
    return verdict.text
