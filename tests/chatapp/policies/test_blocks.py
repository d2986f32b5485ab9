"""Each refusal counts, for the figures and toward a cool-down, whatever is deleted later."""

from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from chatapp.base.errors import BlockedError, CoolingDownError
from chatapp.conversations.models import Message
from chatapp.monitoring import figures
from chatapp.policies import checks, stored
from chatapp.policies.models import Case
from tests.chatapp.policies.test_programs import check


def counted():
    return figures.blocks(timezone.now() - timedelta(hours=1)).count()


def test_the_same_text_counts_each_time_and_deleting_changes_nothing(bob):
    bob.under(words="zebra", cooldown_after=15)
    for _ in range(3):
        bob.ask("zebra")
    bob.call("DELETE", f"conversations/{bob.chat}")
    for _ in range(12):
        with pytest.raises(BlockedError):
            check(bob, ("user", "zebra"))
    with pytest.raises(CoolingDownError):
        check(bob, ("user", "Hello"))
    assert (counted(), Case.objects.filter(source="api").count()) == (15, 1)

    bob.user.delete()
    assert counted() == 15


def test_every_kind_of_refusal_counts_once(bob, model):
    bob.under(words="zebra")
    bob.again(bob.ask("zebra"))
    assert counted() == 2
    bob.temporary("zebra")
    model.script("A zebra runs.")
    bob.ask("Hello")
    assert counted() == 4
    for _ in range(2):
        check(bob, ("user", "zebra"), ("assistant", ""), ("user", "Hello"))
    assert counted() == 5
    bob.call("PATCH", "preferences", instructions="Mention a zebra.")
    bob.again(bob.ask("Hello"))
    assert counted() == 7


def test_a_turn_that_is_judged_again_after_a_crash_counts_once(bob):
    policy, turn = bob.under(words="zebra"), uuid4()
    bob.say("zebra")
    for _ in range(2):
        message = Message.objects.get(role="user")
        stored.rule_on_message(bob.user, policy, message, checks.scan(policy, "zebra"), turn)
    assert counted() == 1


@pytest.mark.parametrize("role", ["user", "tool"])
def test_a_blocked_message_left_in_a_history_begins_no_cool_down(bob, role):
    bob.under(words="zebra", cooldown_after=2)
    with pytest.raises(BlockedError):
        check(bob, (role, "zebra"))
    for later in ("Hello", "Are you there?", "Good night"):
        with pytest.raises(BlockedError, match="an earlier message"):
            check(bob, (role, "zebra"), ("user", later))
    assert counted() == 4
    assert check(bob, ("user", "Hello")) == ["Hello"]

    with pytest.raises(BlockedError):
        check(bob, (role, "Another zebra"), ("user", "Go on"))
    with pytest.raises(CoolingDownError):
        check(bob, ("user", "Hello"))
