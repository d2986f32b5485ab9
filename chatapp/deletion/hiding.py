"""Each function deletes at once if that is one step's work, and else hides and asks for the rest.

Hiding gives a thing to a placeholder account. Access, search, export and the count of storage all
go by the owner, so none of them needs to know of it. Call these within a transaction.
"""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

from django.contrib.auth.hashers import make_password
from django.db import DEFAULT_DB_ALIAS
from django.db.models import Field, Model, QuerySet
from django.db.models.deletion import Collector

from chatapp.accounts.models import User
from chatapp.answers.models import Candidate, Suggestion
from chatapp.conversations.models import Conversation, Message, Share
from chatapp.deletion import jobs, steps
from chatapp.jobs.registry import enqueue
from chatapp.knowledge.models import Entry, File, KnowledgeBase, Passage
from chatapp.turns.models import Turn


def delete_conversations(conversations: QuerySet[Conversation]) -> bool:
    """Returns whether they are gone already, as do the others."""
    messages = Message.objects.filter(conversation__in=conversations)
    if not steps.exceeds(conversations, steps.CONVERSATIONS) and steps.are_few(messages):
        conversations.delete()
        return True
    # A reply that is being written loses its lease with its turn, and so ends.
    live = Turn.objects.filter(due_at__isnull=False)
    live.filter(reply__conversation__in=conversations).delete()
    Share.objects.filter(conversation__in=conversations).delete()
    Candidate.objects.filter(reply__conversation__in=conversations).delete()
    Suggestion.objects.filter(example__conversation__in=conversations).delete()
    conversations.update(owner=_placeholder(), project=None, leaf=None, title="", source_id="")
    return False


def delete_files(files: QuerySet[File], **cleared: Any) -> bool:
    """No knowledge base or chat of their owner's may hold them."""
    passages = Passage.objects.filter(file__in=files)
    if not steps.exceeds(files, steps.FILES) and not steps.exceeds(passages, steps.FEW_ROWS):
        files.delete()
        return True
    files.update(owner=_placeholder(), status=File.Status.FAILED, kept_until=None, **cleared)
    return False


def delete_file(file: File) -> None:
    """It leaves whatever holds it. Only its passages may have to wait, under a nameless row."""
    if not steps.exceeds(file.passages.all(), steps.FEW_ROWS):
        file.delete()
        return
    remains = File(id=file.pk, owner=_placeholder(), size=0, status=File.Status.FAILED)
    collector = _SparingPassages(DEFAULT_DB_ALIAS)
    collector.collect([file])
    collector.delete()
    remains.save(force_insert=True)  # foreign keys are checked at the commit


def delete_bases(bases: QuerySet[KnowledgeBase]) -> None:
    """Their files stay. The signal for each entry would take seconds, and a base has its own."""
    Entry.objects.filter(base__in=bases)._raw_delete(DEFAULT_DB_ALIAS)
    bases.delete()


def delete_account(user: User) -> bool:
    delete_bases(user.knowledge_bases.all())
    # The caller deletes the person's folder of uploads whole.
    gone = [
        delete_conversations(user.conversations.all()),
        delete_files(user.files.all(), content=""),
    ]
    User.objects.filter(pk=user.pk).delete()
    return all(gone)


def _placeholder() -> User:
    enqueue(jobs.erase, key="next")
    return User.objects.create(
        username=f"deleted {uuid4().hex}",
        password=make_password(None),
        is_active=False,
        is_placeholder=True,
    )


class _SparingPassages(Collector):
    def related_objects(
        self, related_model: type[Model], related_fields: Iterable["Field[Any, Any]"], objs: Any
    ) -> QuerySet[Any]:
        found = super().related_objects(related_model, related_fields, objs)
        return found.none() if related_model is Passage else found
