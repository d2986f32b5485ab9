from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from django.utils import timezone

from chatapp.accounts import people
from chatapp.accounts.models import User
from chatapp.base.prepared import Prepared
from chatapp.conversations.models import Conversation

pytestmark = pytest.mark.django_db(transaction=True)

EARLY = timezone.now() - timedelta(days=1)


def chats(owner, ids, since, title):
    theirs = Conversation.objects.filter(owner=owner, id__in=ids, updated_at__gt=since)
    return theirs.exclude(title=title).filter(archived=False).select_related("owner").order_by("id")


@pytest.fixture
def owners():
    both = [people.ensure(name) for name in ("ada", "eve")]
    for owner in both:
        for number in range(10):
            at = EARLY + timedelta(minutes=number)
            Conversation.objects.create(owner=owner, title=f"100% '{number}'", updated_at=at)
    return both


@pytest.mark.parametrize("length", [0, 1, 7, 16, 20])
def test_it_finds_what_the_plain_query_finds(owners, length):
    prepared, sizes = Prepared(chats), set()
    ids = list(Conversation.objects.order_by("-updated_at").values_list("id", flat=True))
    for owner in owners:
        for since in (EARLY, EARLY + timedelta(minutes=8), timezone.now()):
            for chosen in (ids[:length], ids[::-1][:length]):
                arguments = owner, chosen, since, "100% '3'"
                rows = prepared(*arguments)
                assert rows == list(chats(*arguments))
                assert all(row.owner.username == owner.username for row in rows)
                sizes.add(len(rows))
    assert len(sizes) > 1 or not length


def test_later_calls_build_nothing_and_read_afresh(owners):
    built = []

    @Prepared
    def named(user):
        built.append(user)
        return User.objects.filter(pk=user.pk).values_list("username", flat=True)

    assert named(owners[0]) == ["ada"]
    built.clear()
    User.objects.filter(username="ada").update(username="grace")
    assert [named.first(owner) for owner in owners] == ["grace", "eve"]
    assert built == []


def test_threads_do_not_see_each_others_arguments(owners):
    owned = Prepared(lambda user: Conversation.objects.filter(owner=user).select_related("owner"))

    def names(owner):
        try:
            return {chat.owner.username for _ in range(50) for chat in owned(owner)}
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(names, owners * 2)) == [{"ada"}, {"eve"}] * 2


def test_none_has_a_query_of_its_own(owners):
    in_project = Prepared(lambda project: Conversation.objects.filter(project=project))
    assert in_project(Conversation.objects.first().id) == []
    assert len(in_project(None)) == 20


@pytest.mark.parametrize(
    "build",
    [
        lambda user: Conversation.objects.filter(owner=user, updated_at__lt=timezone.now()),
        lambda user: Conversation.objects.filter(owner=user.pk + 1),
        lambda user: Conversation.objects.all()[: user.pk],
        lambda user: user.conversations.all(),
    ],
    ids=["the time", "arithmetic", "a slice", "a related manager"],
)
def test_a_query_that_would_go_stale_is_refused(owners, build):
    with pytest.raises(TypeError, match="does more than filter"):
        Prepared(build)(owners[0])


def test_a_query_cannot_depend_on_a_field_of_its_argument(owners):
    visible = Prepared(lambda user: User.objects.filter(is_active=not user.is_superuser))
    with pytest.raises(User.DoesNotExist):
        visible(owners[0])


def test_an_id_as_text_is_refused_rather_than_missed(owners):
    by_id = Prepared(lambda key: Conversation.objects.filter(id=key))
    with pytest.raises(ValidationError, match="not a valid UUID"):
        by_id(str(Conversation.objects.first().id))
