"""Changes to a person's memories."""

from uuid import UUID

from django.utils import timezone

from chatapp.accounts.models import User
from chatapp.base import preconditions, races
from chatapp.base.errors import BlockedError, ConflictError
from chatapp.base.jobs.registry import enqueue
from chatapp.conversations.access import one
from chatapp.conversations.changes import announce_settings
from chatapp.conversations.jobs import scrub
from chatapp.memory import access
from chatapp.memory.models import MAX_MEMORIES, Memory, MemorySwitch
from chatapp.policies import checks
from chatapp.policies.access import for_user


@races.retried
def save(user: User, text: str) -> Memory:
    text = _permitted(user, text)
    if same := access.memories(user).filter(text=text).first():
        return same
    if access.memories(user).count() >= MAX_MEMORIES:
        raise ConflictError(f"Memory is full at {MAX_MEMORIES} facts. Delete one to save another.")
    announce_settings(user)
    return Memory.objects.create(owner=user, text=text)


@races.retried
def edit(
    user: User, memory_id: UUID, text: str, expected: preconditions.Values | None = None
) -> Memory:
    current = one(access.memories(user).select_for_update(), memory_id)
    changed = {"text": _permitted(user, text), "updated_at": timezone.now()}
    preconditions.check(expected or {}, vars(current), changed)
    access.memories(user).filter(pk=memory_id).update(**changed)
    announce_settings(user)
    enqueue(scrub, key="memory")
    return access.memory(user, memory_id)


@races.retried
def delete(user: User, memory: Memory | None = None) -> None:
    """One memory, or all of the person's."""
    (access.memories(user).filter(pk=memory.pk) if memory else access.memories(user)).delete()
    announce_settings(user)
    enqueue(scrub, key="memory")


def switch(user: User, *, enabled: bool) -> None:
    MemorySwitch.objects.update_or_create(owner=user, defaults={"enabled": enabled})
    announce_settings(user)


def _permitted(user: User, text: str) -> str:
    """A memory goes into prompts, so word lists and redaction hold for it too."""
    verdict = checks.scan(for_user(user), text)
    if verdict.blocked:
        raise BlockedError(verdict.reason)
    return verdict.text
