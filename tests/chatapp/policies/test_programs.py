import pytest

from chatapp.base.errors import BlockedError, ForbiddenError
from chatapp.catalog import judges
from chatapp.llm import engine
from chatapp.policies import programs
from chatapp.policies.models import Case
from tests.chatapp.policies.people import HARMFUL


def check(person, *messages, tools=()):
    async def run(_):
        policy = await programs.admit(person.user, tools)
        second = judges.second_opinion(person.user, policy)
        return await programs.check_request(person.user, policy, messages, second)

    return engine.run(run).texts


@pytest.mark.parametrize("role", ["user", "system", "tool"])
def test_no_role_gets_a_blocked_text_through(bob, role):
    with pytest.raises(BlockedError, match="seems to contain"):
        check(bob, (role, HARMFUL), ("user", "Go on"))


def test_a_blocked_turn_in_the_history_is_removed_and_counts_once(bob):
    with pytest.raises(BlockedError):
        check(bob, ("user", HARMFUL))
    history = [("user", HARMFUL), ("assistant", ""), ("user", "Hello")]
    assert check(bob, *history) == ["[removed]", "", "Hello"]
    assert Case.objects.get().text == HARMFUL


def test_only_listed_tools_may_be_offered(bob):
    bob.under(tools="get_*")
    assert check(bob, ("user", "Hello"), tools=["get_time"]) == ["Hello"]
    with pytest.raises(ForbiddenError, match="send_mail"):
        check(bob, ("user", "Hello"), tools=["get_time", "send_mail"])
