"""Deleting a long chat, an account and a knowledge base, while someone else keeps writing."""

import random
import threading
import time
from collections.abc import Callable
from functools import partial

import psutil
from django.db import connection, transaction
from django.utils import timezone

from benchmarks.load import texts
from benchmarks.load.options import Options
from chatapp.accounts import people
from chatapp.accounts.models import User
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Conversation, Message, Role, Turn
from chatapp.conversations.values import Trace
from chatapp.deletion import accounts, conversations
from chatapp.history.models import Embedding, Notes
from chatapp.knowledge import bases
from chatapp.knowledge.models import Entry, File, KnowledgeBase, Passage

MESSAGES = 20_000
MESSAGES_OF_A_CHAT = 20
FILES, PASSAGES_OF_A_FILE = 500, 40
VECTOR_BYTES = 768
_WRITE_EVERY_SECONDS = 0.02

_chance = random.Random(0)
_prose = " ".join(path.read_text() for path in texts.DOCUMENTS).split()


async def measure(options: Options) -> None:
    messages, files = options.scaled(MESSAGES), options.scaled(FILES)
    ada, eve = people.ensure("ada"), people.ensure("eve")
    for count in (messages // 2, messages):
        chat = long_chat(ada, count)
        _report(
            f"A chat of {count:,} messages",
            partial(conversations.delete_conversation, ada, chat.id),
        )
    for _ in range(messages // MESSAGES_OF_A_CHAT):
        long_chat(eve, MESSAGES_OF_A_CHAT)
    _report(f"An account with {messages:,} messages", partial(accounts.remove, eve))
    base = _base(ada, files)
    _report(f"A knowledge base of {files:,} files", partial(bases.delete, ada, base.id))
    if Message.objects.exists() or Passage.objects.exists():
        raise SystemExit("Something was not erased.")


def _words(count: int) -> str:
    start = _chance.randrange(len(_prose) - count)
    return " ".join(_prose[start : start + count])


@transaction.atomic
def long_chat(owner: User, count: int) -> Conversation:
    """With the rows that each turn leaves beside its messages."""
    chat, rows = Conversation.objects.create(owner=owner), list[Message]()
    for depth in range(count):
        row = Message(conversation=chat, parent_id=rows[-1].id if rows else None, depth=depth)
        row.role, row.content = Role.USER, _words(20)
        if depth % 2:
            row.role, row.content, row.trace = Role.ASSISTANT, _words(150), Trace().model_dump()
        rows.append(row)
    Message.objects.bulk_create(rows)
    Notes.objects.bulk_create(Notes(message=row) for row in rows[::2])
    Turn.objects.bulk_create(Turn(reply=row, seed=0, raw=row.content) for row in rows[1::2])
    Embedding.objects.bulk_create(
        Embedding(message=row, count=1, vectors=_chance.randbytes(VECTOR_BYTES)) for row in rows
    )
    Conversation.objects.filter(pk=chat.pk).update(leaf=rows[-1])
    return chat


@transaction.atomic
def _base(owner: User, count: int) -> KnowledgeBase:
    base = KnowledgeBase.objects.create(owner=owner, name="Manuals")
    for _ in range(count):
        file = File.objects.create(
            owner=owner, size=0, status=File.Status.READY, kept_until=timezone.now()
        )
        Entry.objects.create(base=base, file=file)
        Passage.objects.bulk_create(
            Passage(
                file=file,
                number=number,
                digest=_chance.getrandbits(63),
                text=_words(150),
                vector=_chance.randbytes(VECTOR_BYTES),
            )
            for number in range(PASSAGES_OF_A_FILE)
        )
    return base


def _report(name: str, delete: Callable[[], None]) -> None:
    """Everything that follows is counted too: the jobs, even those that would come later."""
    done, waits = threading.Event(), list[float]()
    writer = threading.Thread(target=_keep_writing, args=[done, waits])
    written, start = psutil.Process().io_counters().write_chars, time.monotonic()
    writer.start()
    try:
        delete()
        answered = time.monotonic() - start
        while job := Job.objects.exclude(due_at=None).order_by("due_at").first():
            Job.objects.filter(pk=job.pk).update(due_at=timezone.now())
            execution.execute(job.pk)
    finally:
        done.set()
        writer.join()
    written = psutil.Process().io_counters().write_chars - written
    print(
        f"{name}: answered in {1000 * answered:,.0f} ms, "
        f"erased in {time.monotonic() - start:.1f} s, {written / 1e6:,.0f} MB written. "
        f"Another writer waited at most {1000 * max(waits):,.0f} ms.",
        flush=True,
    )


def _keep_writing(done: threading.Event, waits: list[float]) -> None:
    """It only takes SQLite's write lock, and so adds no bytes."""
    while not waits or not done.wait(_WRITE_EVERY_SECONDS):
        start = time.monotonic()
        with transaction.atomic():
            waits.append(time.monotonic() - start)
    connection.close()
