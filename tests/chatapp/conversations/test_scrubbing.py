"""Text that a person removes also leaves SQLite's search index and log."""

from pathlib import Path

import pytest
from django.db import connection
from django.test import Client
from django.utils import timezone

from chatapp.accounts import keys, people
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation, Project
from chatapp.conversations.values import ReplySettings
from chatapp.memory import actions as memories
from chatapp.monitoring import ratings
from chatapp.turns import actions

WORD = "xylophonist"


def send(user, content):
    return actions.send(user, Conversation.objects.create(owner=user).id, content, ReplySettings())


def take_back_a_message(user):
    actions.withdraw(user, send(user, WORD).message.id)


def undo_a_rating(user):
    reply = send(user, "Hello").reply
    ratings.rate(user, reply.id, "down", WORD)
    ratings.unrate(user, reply.id)


def edit_a_memory(user):
    memories.edit(user, memories.save(user, WORD).pk, "Something else")


def delete_a_project(user):
    project = Project.objects.create(owner=user, name="Work", instructions=WORD)
    Client(headers={"Authorization": f"Bearer {keys.create(user)}"}).delete(
        f"/api/projects/{project.id}"
    )


def is_on_disk():
    database = Path(connection.settings_dict["NAME"])
    files = database.parent.glob(f"{database.name}*")
    return any(WORD.encode() in file.read_bytes() for file in files if file.suffix != ".lock")


@pytest.mark.parametrize(
    "remove", [take_back_a_message, undo_a_rating, edit_a_memory, delete_a_project]
)
def test_removed_text_leaves_the_files(transactional_db, remove):
    connection.cursor().execute("PRAGMA journal_mode=WAL")
    remove(people.ensure("ada"))
    assert is_on_disk()

    Job.objects.update(due_at=timezone.now())
    for job in execution.due():
        execution.execute(job.pk)

    assert not is_on_disk()
