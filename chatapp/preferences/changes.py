"""Changes to what shapes a person's replies: their defaults and their projects."""

from uuid import UUID

from chatapp.accounts.models import User
from chatapp.base import preconditions, races
from chatapp.base.errors import ConflictError
from chatapp.base.preconditions import Values
from chatapp.conversations import access
from chatapp.conversations.changes import announce_settings, scrub_soon
from chatapp.conversations.models import MAX_PROJECTS, Project
from chatapp.conversations.values import ReplySettings
from chatapp.policies import erasure


@races.retried
def change(user: User, instructions: str | None, settings: ReplySettings, expected: Values) -> User:
    """Set what is given, and leave the rest as it is now, which may be newer than `user`."""
    locked = access.one(User.objects.select_for_update(no_key=True), str(user.pk))
    current = {"instructions": locked.instructions, **locked.reply_settings}
    if instructions is not None:
        locked.instructions = instructions
    wanted = settings.model_dump(exclude_unset=True) | {"instructions": locked.instructions}
    preconditions.check(expected, current, wanted)
    locked.reply_settings = settings.applied_to(locked.reply_settings)
    locked.save(update_fields=["instructions", "reply_settings"])
    erasure.of_instructions(locked)
    announce_settings(user)
    return locked


def create_project(user: User, name: str, instructions: str) -> Project:
    if access.projects(user).count() >= MAX_PROJECTS:
        raise ConflictError(f"You have {MAX_PROJECTS:,} projects. Delete one first.")
    project = Project.objects.create(owner=user, name=name, instructions=instructions)
    announce_settings(user)
    return project


@races.retried
def change_project(user: User, project_id: UUID, wanted: Values, expected: Values) -> Project:
    project = access.one(access.projects(user).select_for_update(no_key=True), project_id)
    preconditions.check(expected, vars(project), wanted)
    access.projects(user).filter(pk=project.pk).update(**wanted)
    erasure.of_instructions(user)
    announce_settings(user)
    return access.project(user, project_id)


@races.retried
def delete_project(user: User, project_id: UUID) -> None:
    access.project(user, project_id).delete()
    erasure.of_instructions(user)
    scrub_soon()
    announce_settings(user)
