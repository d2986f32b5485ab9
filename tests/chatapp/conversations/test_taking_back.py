"""Any queued message can be taken back, and those behind it keep their order."""

import pytest

from chatapp.accounts import people
from chatapp.conversations import tree
from chatapp.conversations.models import Conversation, Turn
from chatapp.conversations.values import ReplySettings
from chatapp.turns import actions


@pytest.mark.django_db
@pytest.mark.parametrize("taken", range(4))
def test_the_rest_of_the_queue_closes_the_gap(taken):
    user = people.ensure("ada")
    chat = Conversation.objects.create(owner=user)
    queue = [actions.send(user, chat.id, f"Question {n}", ReplySettings()) for n in range(4)]

    actions.withdraw(user, queue.pop(taken).message.id)

    chat.refresh_from_db()
    branch = tree.branch(chat.leaf_id)
    assert branch == [message for each in queue for message in (each.message, each.reply)]
    assert [message.depth for message in branch] == list(range(chat.messages.count()))
    waits_for = [Turn.objects.get(reply=each.reply).after for each in queue]
    assert waits_for == [None, queue[0].reply, queue[1].reply]
    assert chat.title == queue[0].message.content
