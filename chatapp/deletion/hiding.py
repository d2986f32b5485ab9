"""Each function deletes at once if that is one step's work, and else hides and asks for the rest.

Hiding gives a thing to a placeholder account. Access, search, export and the count of storage all
go by the owner, so none of them needs to know of it. Call these within a transaction.
"""

from django.db.models import QuerySet

from chatapp.accounts import placeholders
from chatapp.accounts.models import User
from chatapp.accounts.placeholders import new_placeholder
from chatapp.answers.models import Candidate, Suggestion
from chatapp.conversations.models import Conversation, Message, Share, Turn
from chatapp.deletion import steps
from chatapp.knowledge.deleting import delete_bases, delete_files


def delete_conversations(conversations: QuerySet[Conversation]) -> bool:
    """Returns whether they are gone already, as do the others."""
    messages = Message.objects.filter(conversation__in=conversations)
    if not placeholders.exceeds(conversations, steps.CONVERSATIONS) and steps.are_few(messages):
        conversations.delete()
        return True
    # A reply that is being written loses its lease with its turn, and so ends.
    live = Turn.objects.filter(due_at__isnull=False)
    live.filter(reply__conversation__in=conversations).delete()
    Share.objects.filter(conversation__in=conversations).delete()
    Candidate.objects.filter(reply__conversation__in=conversations).delete()
    Suggestion.objects.filter(example__conversation__in=conversations).delete()
    conversations.update(owner=new_placeholder(), project=None, leaf=None, title="", source_id="")
    return False


def delete_account(user: User) -> bool:
    delete_bases(user.knowledge_bases.all())
    # The caller deletes the person's folder of uploads whole.
    gone = [
        delete_conversations(user.conversations.all()),
        delete_files(user.files.all(), content=""),
    ]
    User.objects.filter(pk=user.pk).delete()
    return all(gone)
