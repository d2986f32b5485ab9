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
    assert [hit.conversation for hit in search.search(ada, "needle").items] == matching[:30]


def test_pages_hold_every_hit_once_with_titles_first():
    ada, now, titled = people.ensure("ada"), timezone.now(), set()
    for number in range(75):  # of one moment, as imported ones can be
        chat = Conversation.objects.create(
            owner=ada, updated_at=now, title="" if number % 2 else "Needles"
        )
        chat.messages.create(role=Role.USER, content="needle" if number % 4 else "hay")
        titled |= {chat} if chat.title else set()
    pages = [search.search(ada, "needle")]
    while pages[-1].next:
        pages.append(search.search(ada, "needle", pages[-1].next))
    found = [hit.conversation for page in pages for hit in page.items]
    assert [len(page.items) for page in pages] == [30, 30, 15]
    assert len(set(found)) == 75
    assert set(found[: len(titled)]) == titled
