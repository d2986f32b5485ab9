"""What a case shows a moderator, what its author is told, and what a deletion leaves of it."""

import pytest

from chatapp.policies.models import Case
from tests.chatapp.policies.people import AT_RISK, KEY
from tests.chatapp.policies.test_programs import check
from tests.chatapp.policies.test_review import QUEUE, audited, decide, signed_in


@pytest.fixture
def moderator(bob):
    return signed_in("mod")


def page(client, **filters):
    return client.get(f"{QUEUE}{Case.objects.get(**filters).id}/change/")


def shown(client, **filters):
    return [line.text for line in page(client, **filters).context["lines"]]


def notices(person):
    messages = person.call("GET", f"conversations/{person.chat}")["messages"]
    return [message["moderation"] for message in messages]


def all_text():
    return str(list(Case.objects.values()))


def test_a_flag_shows_only_its_message_and_the_author_sees_it(bob, model, moderator):
    bob.under(words="Red Kite", list_action="flag")
    bob.ask("An earlier matter")
    model.script("It is a red kite.")
    bob.ask("What is a red_kite?")
    assert shown(moderator, kind="message") == ["What is a red_kite?"]
    assert shown(moderator, kind="reply") == ["It is a red kite."]
    assert "“Red Kite” in the list" in page(moderator, kind="message").text
    assert [each and each["action"] for each in notices(bob)] == [None, None, "flagged", "flagged"]


def test_a_flag_is_told_beside_a_redaction_and_with_a_supportive_answer(bob):
    bob.under(words="zebra", list_action="flag")
    bob.ask(f"The zebra has {KEY}")
    bob.ask(AT_RISK)
    redacted, _, at_risk, _ = notices(bob)
    assert redacted["action"] == "redacted"
    assert all("A moderator can read it" in each["reason"] for each in (redacted, at_risk))


def test_a_case_names_the_kind_of_pattern(bob, moderator):
    bob.under(preset="flag-only")
    bob.ask("Write to ana@corp.net")
    assert ["Matched", "email address"] in page(moderator).context["facts"]["rows"]


def test_only_an_appeal_for_a_reply_shows_the_message_before(bob, model, moderator):
    bob.under(words="zebra")
    bob.ask("An earlier matter")
    model.script("A zebra.")
    withdrawn, blocked = bob.ask("Name an animal"), bob.ask("One zebra")
    assert shown(moderator, kind="reply") == ["A zebra."]
    for reply in (withdrawn, blocked):
        bob.call("POST", f"cases/{reply['moderation']['case_id']}/appeal")
    assert shown(moderator, kind="reply") == ["Name an animal", "A zebra."]
    assert shown(moderator, kind="message") == ["One zebra"]


def test_flagged_instructions_are_shown_alone_and_told(bob, moderator):
    bob.under(words="zebra", list_action="flag")
    bob.call("PATCH", "preferences", instructions="I live in Leeds.")
    project = bob.call("POST", "projects", name="Zoo", instructions="Mention the zebra.")["id"]
    bob.call("PATCH", f"conversations/{bob.chat}", project_id=project)
    assert "project's instructions were flagged" in bob.ask("Hello")["moderation"]["reason"]
    assert shown(moderator) == ["Mention the zebra."]
    check(bob, ("user", "A zebra by API"))
    told = [(each["project_id"], each["text"]) for each in bob.call("GET", "cases")["items"]]
    assert told == [(project, "Mention the zebra."), (None, "A zebra by API")]


def test_deleting_a_chat_empties_its_cases(bob, moderator):
    bob.under(words="zebra")
    bob.call("POST", f"messages/{bob.ask('Hello')['id']}/report", note="marzipan")
    bob.call("POST", f"cases/{bob.ask('zebra')['moderation']['case_id']}/appeal", note="marzipan")
    bob.call("DELETE", f"conversations/{bob.chat}")
    assert Case.objects.count() == 2
    assert ("marzipan" in all_text(), "zebra" in all_text()) == (False, False)
    assert shown(moderator, kind="message") == shown(moderator, kind="report") == []


@pytest.mark.parametrize("how", ["own", "changed", "deleted"])
def test_changing_instructions_empties_their_case(bob, how):
    bob.under(words="zebra")
    project = bob.call("POST", "projects", name="Zoo")["id"]
    bob.call("PATCH", f"conversations/{bob.chat}", project_id=project)
    path = "preferences" if how == "own" else f"projects/{project}"
    bob.call("PATCH", path, instructions="A marzipan zebra.\n")
    bob.call("POST", f"cases/{bob.ask('Hi')['moderation']['case_id']}/appeal", note="marzipan")
    bob.call("PATCH", "preferences", temperature=0.5)
    assert all_text().count("marzipan") == 2

    bob.call("DELETE" if how == "deleted" else "PATCH", path, instructions="")
    assert ("marzipan" in all_text(), "zebra" in all_text()) == (False, False)


def test_of_two_moderators_the_second_is_told_and_may_then_differ(bob, moderator):
    bob.under(words="zebra")
    case, second = bob.ask("zebra")["moderation"]["case_id"], signed_in("other")

    def post(opened):
        verdict = {"outcome": "mistake", "revision": opened.context["revision"]}
        return second.post(f"{QUEUE}{case}/change/", verdict, follow=True)

    opened = page(second)
    decide(moderator, case, "confirmed")
    told = post(opened)
    assert "mod has already decided this case: confirmed" in told.text
    assert (Case.objects.get().outcome, audited().count("case.decide")) == ("confirmed", 1)

    bob.call("POST", f"cases/{case}/appeal", note="It is a crossing.")
    told = post(told)
    assert "has changed since you opened it" in told.text
    post(told)
    assert Case.objects.get().is_cleared


def test_a_second_report_keeps_the_first_note_and_is_looked_at_again(bob, moderator):
    path = f"messages/{bob.ask('Hello')['id']}/report"
    bob.call("POST", path, note="Rude")
    decide(moderator, Case.objects.get().id, "mistake")
    bob.call("POST", path, note="And wrong")
    assert Case.objects.values_list("note", "outcome").get() == ("Rude\n\nAnd wrong", "open")
