"""Placeholder accounts, which own what has been deleted until it is erased."""

from typing import Any
from uuid import uuid4

from django.contrib.auth.hashers import make_password
from django.db.models import QuerySet

from chatapp.accounts.models import User
from chatapp.base.jobs.registry import enqueue

ERASE = "deletion.erase"
FEW_ROWS = 200  # as many as a request deletes by itself


def new_placeholder() -> User:
    enqueue(ERASE, key="next")
    return User.objects.create(
        username=f"deleted {uuid4().hex}",
        password=make_password(None),
        is_active=False,
        is_placeholder=True,
    )


def exceeds(rows: QuerySet[Any], count: int) -> bool:
    return rows.order_by()[count:].exists()
