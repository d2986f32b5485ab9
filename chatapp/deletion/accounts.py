"""Deleting a person, with everything of theirs."""

from django.utils import timezone

from chatapp.accounts import uploads
from chatapp.accounts.models import User
from chatapp.accounts.people import admins_with_passwords, confirm_password
from chatapp.accounts.sealing import seal
from chatapp.base import live, races
from chatapp.base.errors import ConflictError
from chatapp.base.jobs.registry import enqueue
from chatapp.conversations.jobs import scrub
from chatapp.deletion import hiding
from chatapp.deletion.jobs import forget_name


def delete_account(user: User, password: str) -> None:
    """Leave for good. One who has only keys or single sign-on needs no password."""
    if user.has_usable_password():
        confirm_password(user, password)
    _leave(user)


@races.retried
def _leave(user: User) -> None:
    last_admin = list(admins_with_passwords()[:2]) == [user]
    if last_admin and User.objects.exclude(pk=user.pk).exists():
        raise ConflictError("You are the only admin. Make someone else an admin first.")
    remove(user)


@races.retried
def remove(user: User) -> None:
    """Delete a person with everything of theirs."""
    now = timezone.now().isoformat()
    enqueue(forget_name, {"sealed_name": seal(user.username), "user_id": user.pk, "until": now})
    if hiding.delete_account(user):
        uploads.on_commit(uploads.delete_all, user_id=user.pk)
    else:  # There may be thousands.
        enqueue(uploads.delete_all, {"user_id": user.pk})
    enqueue(scrub, key="account")
    live.publish(user.pk, live.Hint("session"))
