from dataclasses import replace
from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.base.errors import ForbiddenError
from chatapp.base.jobs import registry
from chatapp.conversations.models import Conversation
from chatapp.conversations.values import ReplySettings
from chatapp.deletion import jobs
from chatapp.llm import engine
from chatapp.policies.access import for_user
from chatapp.policies.models import Policy
from chatapp.turns import warming
from chatapp.turns.request import request_for
from tests.chatapp.policies.people import Person


def test_the_highest_priority_wins_then_the_oldest_and_any_group_beats_the_default(bob):
    Policy.objects.all().delete()
    default = Policy.objects.create(name="Default", is_default=True, priority=99)
    assert for_user(bob.user) == default
    older, newer = bob.under(), bob.under()
    assert for_user(bob.user) == older
    newer.priority = 1
    newer.save()
    assert for_user(bob.user) == newer
    assert for_user(Person("carol").user) == default


def test_the_system_prompt_comes_first_and_the_salt_starts_at_its_end(bob, model):
    bob.under(system_prompt="You work for Acme in Leeds.")
    bob.call("PATCH", "preferences", instructions="Be brief.")
    reply = bob.ask("Hello")
    bob.user.refresh_from_db()
    turn = request_for(bob.user, None, ReplySettings())
    leaf = Conversation.objects.get().messages.get(id=reply["id"])
    engine.run(lambda _: warming._read(replace(turn, leaf=leaf)))
    (turn,), (warmed,) = model.turns, model.idle_work
    for request in (turn, warmed):
        assert request["messages"][0]["content"] == "You work for Acme in Leeds.\n\nBe brief."
        assert request["cache_salt_from"] == 5  # the role and five words, less one that may merge


def test_a_model_that_the_policy_does_not_list_cannot_be_used(bob, model):
    policy = bob.under(local_models="acme/*")
    assert policy.allows_model("acme/small")
    assert not policy.allows_model("acme/small", external=True)
    assert bob.send("Hello", model="scripted").status_code in (400, 403)
    assert bob.request("GET", "models").status_code == 403
    assert model.turns == []


def test_switched_off_features_are_refused_and_old_links_close(bob):
    bob.ask("Hello")
    share = bob.call("POST", f"conversations/{bob.chat}/shares")["id"]
    carol = Person("carol")
    assert carol.request("GET", f"shared/{share}").status_code == 200

    bob.under(sharing=False, temporary_chats=False, self_deletion=False, voice=False)
    assert not any(bob.call("GET", "session")["features"].values())
    assert all(carol.call("GET", "session")["features"].values())
    assert carol.request("GET", f"shared/{share}").status_code == 404
    assert bob.request("POST", f"conversations/{bob.chat}/shares").status_code == 403
    assert bob.request("POST", "account/delete").status_code == 403
    with pytest.raises(ForbiddenError, match="temporary chats"):
        bob.temporary("Hello")


def test_retention_deletes_only_the_old_chats_of_those_under_it(bob):
    carol = Person("carol")
    bob.under(retention_days=30)
    Conversation.objects.update(updated_at=timezone.now() - timedelta(days=31))
    recent = bob.call("POST", "conversations")["id"]
    jobs.retain()
    assert {str(chat.id) for chat in Conversation.objects.all()} == {recent, carol.chat}
    assert jobs.retain in registry.repeating()


def test_retention_counts_an_imported_chat_from_its_import(bob):
    bob.under(retention_days=30)
    long_ago = timezone.now() - timedelta(days=31)
    Conversation.objects.update(updated_at=long_ago, source_id="chatgpt:1")
    bob.user.imports.create(filename="export.zip")
    jobs.retain()
    assert bob.request("GET", f"conversations/{bob.chat}").status_code == 200
    bob.user.imports.update(created_at=long_ago)
    jobs.retain()
    assert bob.request("GET", f"conversations/{bob.chat}").status_code == 404
