from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.accounts import people
from chatapp.conversations import search
from chatapp.conversations.models import Conversation, Role

pytestmark = pytest.mark.django_db


@pytest.mark.parametrize("every", [1, 9, 100])
def test_hits_are_the_most_recent_however_far_back_they_lie(every):
    ada, now, matching = people.ensure("ada"), timezone.now(), []
    for age in range(320):
        chat = Conversation.objects.create(owner=ada, updated_at=now - timedelta(hours=age))
        chat.messages.create(role=Role.USER, depth=0, content="hay" if age % every else "needle")
        matching += [] if age % every else [chat]
    assert [hit.conversation for hit in search.search(ada, "needle")] == matching[:30]
