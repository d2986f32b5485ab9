"""Importing what belongs to the person and not to a conversation. Nothing is overwritten."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.api.schemas import MAX_INSTRUCTIONS
from chatapp.conversations import access
from chatapp.conversations.models import MAX_PROJECTS, TITLE_LENGTH, Project
from chatapp.memory.access import memories
from chatapp.memory.actions import switch
from chatapp.memory.models import MAX_MEMORIES, MEMORY_LENGTH, Memory
from chatapp.transfer.records import AccountRecord


def restore_preferences(user: User, account: AccountRecord) -> list[str]:
    """Returns what the person should be told."""
    notes = []
    person = User.objects.filter(pk=user.pk)
    if instructions := account.instructions[:MAX_INSTRUCTIONS]:
        if person.filter(instructions="").update(instructions=instructions):
            notes.append("The export's custom instructions are now yours. See Settings.")
        elif not person.filter(instructions=instructions).exists():
            notes.append("You have custom instructions already, so the export's were left out.")
    person.filter(reply_settings={}).update(reply_settings=account.settings.chosen())
    if not account.memory_enabled and not memories(user).exists():
        switch(user, enabled=False)
    return notes


def restore_memories(user: User, account: AccountRecord) -> tuple[int, list[str]]:
    """Returns how many were added, and what the person should be told."""
    known = set(memories(user).values_list("text", flat=True))
    new = {record.text: record for record in account.memories if record.text not in known}
    fitting = [record for record in new.values() if len(record.text) <= MEMORY_LENGTH]
    fitting = fitting[: max(MAX_MEMORIES - len(known), 0)]
    Memory.objects.bulk_create(Memory(owner=user, **record.model_dump()) for record in fitting)
    note = (
        f"Memories left out: {len(new) - len(fitting)}. "
        f"The limit is {MAX_MEMORIES}, of {MEMORY_LENGTH:,} characters each."
    )
    return len(fitting), [note] if len(fitting) < len(new) else []


def restore_projects(user: User, account: AccountRecord) -> tuple[dict[str, UUID], list[str]]:
    """Returns each project's id here, by its id in the export, and what to tell the person."""
    # Ids are new in every account, so a project is known again by when it was made.
    known = {project.created_at: project for project in access.projects(user)}
    projects = {
        record.id: known.get(record.created_at)
        or Project(
            owner=user,
            name=record.name[:TITLE_LENGTH],
            instructions=record.instructions[:MAX_INSTRUCTIONS],
            created_at=record.created_at,
        )
        for record in account.projects
    }
    new = [key for key, project in projects.items() if project.created_at not in known]
    room = max(MAX_PROJECTS - access.projects(user).count(), 0)
    Project.objects.bulk_create(projects[key] for key in new[:room])
    left_out = set(new[room:])
    note = f"Projects left out: {len(left_out)}. The limit is {MAX_PROJECTS:,}. Their chats came."
    ids = {key: project.id for key, project in projects.items() if key not in left_out}
    return ids, [note] if left_out else []
