"""Importing what belongs to the person and not to a conversation. Nothing is overwritten."""

from collections.abc import Mapping
from uuid import UUID

from chatapp.accounts.models import User
from chatapp.conversations import access
from chatapp.conversations.models import MAX_INSTRUCTIONS, MAX_PROJECTS, TITLE_LENGTH, Project
from chatapp.memory.access import is_enabled, memories
from chatapp.memory.actions import switch
from chatapp.memory.models import MAX_MEMORIES, MEMORY_LENGTH, Memory
from chatapp.policies import checks
from chatapp.policies.access import for_user
from chatapp.transfer import knowledge_bases
from chatapp.transfer.models import Import
from chatapp.transfer.records import AccountRecord, MemoryRecord


def restore_preferences(report: Import, account: AccountRecord) -> None:
    user = report.owner
    person = User.objects.filter(pk=user.pk)
    if instructions := _fitting(report, account.instructions, "The custom instructions"):
        if person.filter(instructions="").update(instructions=instructions):
            report.note("The export's custom instructions are now yours. See Settings.")
        elif not person.filter(instructions=instructions).exists():
            why = "You have custom instructions already, so the export's were left out. They read:"
            report.leave_out("Custom instructions", why=f"{why}\n{instructions}")

    settings = account.settings.chosen()
    person.filter(reply_settings={}).update(reply_settings=settings)
    own = person.values_list("reply_settings", flat=True).get()
    differing = sum(own.get(name) != value for name, value in settings.items())
    report.leave_out("Settings", differing, "You have reply settings already, and they were kept.")

    if not account.memory_enabled and is_enabled(user):
        if memories(user).exists():
            why = "Memory was off in the export. It stays on, since you have memories here."
            report.leave_out("Settings", why=why)
        else:
            switch(user, enabled=False)


def restore_memories(report: Import, account: AccountRecord) -> None:
    user = report.owner
    known = set(memories(user).values_list("text", flat=True))
    new: dict[str, MemoryRecord] = {}
    policy = for_user(user)
    for record in account.memories:
        if record.text in known:
            continue
        # As when one is saved, since it goes into prompts.
        verdict = checks.scan(policy, record.text)
        if verdict.blocked:
            report.leave_out("Memories", why=f"A memory was left out. {verdict.reason}")
        elif verdict.text not in known:
            if verdict.text != record.text:
                report.leave_out("Parts of memories", why=verdict.reason)
            new[verdict.text] = record.model_copy(update={"text": verdict.text})
    fitting = [record for record in new.values() if len(record.text) <= MEMORY_LENGTH]
    fitting = fitting[: max(MAX_MEMORIES - len(known), 0)]
    Memory.objects.bulk_create(Memory(owner=user, **record.model_dump()) for record in fitting)
    report.memories += len(fitting)
    over = len(new) - len(fitting)
    limit = f"The limit is {MAX_MEMORIES}, of {MEMORY_LENGTH:,} characters each."
    report.leave_out("Memories", over, f"Memories left out: {over}. {limit}")


def restore_projects(
    report: Import, account: AccountRecord, bases: Mapping[str, str]
) -> dict[str, UUID]:
    """Returns each project's id here, by its id in the export."""
    user = report.owner
    # Ids are new in every account, so a project is known again by when it was made.
    known = {project.created_at: project for project in access.projects(user)}
    room = MAX_PROJECTS - access.projects(user).count()
    ids, over = {}, 0
    for record in account.projects:
        project = known.get(record.created_at)
        if project is None and room <= 0:
            over += 1
            continue
        if project is None:
            name, room = record.name[:TITLE_LENGTH], room - 1
            instructions = _fitting(report, record.instructions, f"The instructions of “{name}”")
            project = Project.objects.create(
                owner=user, name=name, instructions=instructions, created_at=record.created_at
            )
        elif record.instructions[:MAX_INSTRUCTIONS] not in ("", project.instructions):
            why = f"“{project.name}” keeps the instructions that it has here. The export's read:"
            report.leave_out(
                "Project instructions", why=f"{why}\n{record.instructions[:MAX_INSTRUCTIONS]}"
            )
        knowledge_bases.link(project, record.knowledge_base_ids, bases)
        knowledge_bases.count_unlinked(report, record.knowledge_base_ids, bases)
        ids[record.id] = project.id
    limit = f"The limit is {MAX_PROJECTS:,}. Their chats came."
    report.leave_out("Projects", over, f"Projects left out: {over}. {limit}")
    return ids


def _fitting(report: Import, instructions: str, what: str) -> str:
    if len(instructions) > MAX_INSTRUCTIONS:
        why = f"{what} were cut to the limit of {MAX_INSTRUCTIONS:,} characters."
        report.leave_out("Ends of long instructions", why=why)
    return instructions[:MAX_INSTRUCTIONS]
