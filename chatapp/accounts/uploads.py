"""Deleting uploads from the storage: at once, or by a job if a remote store is down."""

from typing import Any

from django.core.files.storage import default_storage
from django.db import transaction

from chatapp.accounts.models import User
from chatapp.base.errors import UnavailableError
from chatapp.base.jobs.registry import JobType, enqueue, job

_TRIES = 12  # about three hours, after which the admins are alerted


def on_commit(deletion: JobType, **arguments: Any) -> None:
    def attempt() -> None:
        try:
            deletion(**arguments)
        except UnavailableError:
            enqueue(deletion, arguments)

    transaction.on_commit(attempt, robust=True)


@job("uploads.delete", _TRIES, frees_room=True)
def delete(name: str) -> None:
    default_storage.delete(name)


@job("uploads.delete_all", _TRIES, frees_room=True)
def delete_all(user_id: int) -> None:
    if not User.objects.filter(pk=user_id).exists():  # after a restore, an id can be used again
        _delete_folder(f"users/{user_id}")


def _delete_folder(folder: str) -> None:
    try:
        folders, files = default_storage.listdir(folder)
    except FileNotFoundError:
        return
    for name in folders:
        _delete_folder(f"{folder}/{name}")
    for name in files:
        default_storage.delete(f"{folder}/{name}")
    default_storage.delete(folder)
