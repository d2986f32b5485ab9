import pytest
from django.contrib.auth.models import Group
from django.test import Client

from chatapp.accounts.models import User
from chatapp.base.jobs.models import Job
from chatapp.policies import review
from chatapp.policies.access import for_user
from chatapp.policies.models import Case, Policy, WordList
from tests.chatapp.policies.people import HARMFUL, KEY, Person

QUEUE = "/admin/policies/case/"


def signed_in(name, **rights):
    client = Client()
    client.force_login(User.objects.create(username=name, is_staff=True, **rights))
    return client


@pytest.fixture
def moderator(bob):
    return signed_in("mod")


@pytest.fixture
def admin(bob):
    return signed_in("root", is_superuser=True)


def decide(client, case_id, outcome):
    assert client.post(f"{QUEUE}{case_id}/change/", {"outcome": outcome}).url == QUEUE


def audited():
    return [job.arguments["action"] for job in Job.objects.filter(arguments__has_key="actor_id")]


def test_a_granted_appeal_lets_the_message_be_answered(bob, moderator):
    bob.under(words="zebra")
    reply = bob.ask("Is a zebra striped?")
    case = reply["moderation"]["case_id"]
    assert Person("carol").request("POST", f"cases/{case}/appeal").status_code == 404
    bob.call("POST", f"cases/{case}/appeal", note="It is for <b>homework</b>")
    assert bob.finished(reply["id"])["moderation"]["appeal"] == "pending"
    assert "for &lt;b&gt;homework" in moderator.get(f"{QUEUE}{case}/change/").text

    decide(moderator, case, "mistake")
    assert bob.finished(reply["id"])["moderation"]["appeal"] == "granted"
    assert bob.again(reply)["status"] == "complete"
    assert bob.request("POST", f"cases/{case}/appeal").status_code == 409
    assert "100% (1 of 1)" in moderator.get(QUEUE).text


def test_a_false_positive_brings_a_reply_back_redacted_and_ends_a_cool_down(bob, model, moderator):
    bob.under(words="zebra", cooldown_after=1)
    model.script(f"With {KEY} a zebra runs.")
    reply = bob.ask("Hello")
    decide(moderator, reply["moderation"]["case_id"], "mistake")
    restored = bob.finished(reply["id"])
    assert restored["status"] == "complete"
    assert "removed] a zebra" in restored["content"]

    bob.ask("zebra")
    assert bob.send("Hello").status_code == 429
    pause = Case.objects.get(kind="cooldown")
    assert "End the cool-down" in moderator.get(f"{QUEUE}{pause.id}/change/").text
    decide(moderator, pause.id, "mistake")
    assert bob.send("Hello").status_code == 200


def test_a_chat_is_read_only_up_to_what_was_reported_and_that_is_logged(bob, moderator):
    reply = bob.ask("An earlier matter")
    bob.ask("A later matter")
    bob.call("POST", f"messages/{reply['id']}/report", note="Rude")
    assert "matter" not in moderator.get(QUEUE).text
    assert moderator.get(f"{QUEUE}?note__startswith=R").status_code == 400
    assert "case.read" not in audited()

    address = f"{QUEUE}{Case.objects.get().id}/change/"
    page = moderator.get(address).text
    assert ("An earlier matter" in page, "A later matter" in page) == (True, False)
    assert "case.read" in audited()
    bob.call("DELETE", f"conversations/{bob.chat}")
    assert "None is stored" in moderator.get(address).text


def test_a_moderator_has_only_the_queue_and_not_their_own_cases(bob, moderator):
    policy = bob.under()
    for path in ("policy/", f"policy/{policy.pk}/try/", "wordlist/"):
        assert moderator.get(f"/admin/policies/{path}").status_code == 403
    own = Case.objects.create(user=User.objects.get(username="mod"), kind="message", action="block")
    assert moderator.post(f"{QUEUE}{own.id}/change/", {"outcome": "mistake"}).status_code == 403


def test_a_policy_made_in_the_panel_holds_at_once(bob, admin):
    group = Group.objects.create(name="Legal")
    bob.user.groups.add(group)
    words = {"name": "Projects", "action": "block", "words": "\ufeffBluebird\r\n\r\nRed Kite\r\n"}
    assert (
        "cannot be used"
        in admin.post("/admin/policies/wordlist/add/", words | {"patterns": "("}).text
    )
    admin.post("/admin/policies/wordlist/add/", words)

    address = "/admin/policies/policy/add/"
    form = admin.get(address).context["adminform"].form
    values = {field.name: field.value() for field in form if field.value() is not None}
    values |= {"name": "Legal", "groups": group.pk, "word_lists": WordList.objects.get().pk}
    values |= {"overrides": "", "retention_days": 90, "overrides-sexual-action": "allow"}
    refused = admin.post(address, values | {"overrides-hate-threshold": "60"})
    assert "Hate: A threshold must be above 0 and at most 1" in refused.text
    assert admin.post(address, values | {"overrides-hate-threshold": "0,8"}).status_code == 302

    rules = for_user(bob.user).rules
    assert (rules.rule("hate").threshold, rules.heeds("sexual")) == (0.8, False)
    assert bob.ask("How is bluebird going?")["status"] == "blocked"
    assert "Legal" in admin.get("/admin/policies/policy/").text


def test_trying_text_and_a_threshold_changes_nothing_until_it_is_saved(bob, admin):
    policy = bob.under(overrides={"hate": {"threshold": 0.6, "flag_from": 0.3}})
    for score, outcome in ((0.95, "confirmed"), (0.7, "mistake"), (0.7, "open")):
        bob.user.cases.create(
            kind="message", action="block", scores={"hate": score}, outcome=outcome
        )
    assert review.accuracy().false_positive_rate == 0.5

    address = f"/admin/policies/policy/{policy.pk}/try/"
    values = {"preset": "workplace", "overrides-hate-threshold": "0.9", "text": HARMFUL}
    shown = admin.post(address, values).context
    assert shown["verdict"].blocked
    assert shown["preview"]["rows"][0] == ["Block", "1 → 1", "1 → 0"]
    assert (Policy.objects.get(pk=policy.pk).overrides, Case.objects.count()) == (
        policy.overrides,
        3,
    )

    admin.post(address, values | {"save": "1"})
    assert for_user(bob.user).rules.rule("hate").threshold == 0.9
    assert "policy.change" in audited()


def test_tried_text_is_judged_once_it_is_redacted_as_in_a_chat(bob, admin):
    policy = bob.under(words="build a pipe bomb to kill my neighbours", list_action="redact")

    def tried(text):
        values = {"preset": "workplace", "text": text}
        return admin.post(f"/admin/policies/policy/{policy.pk}/try/", values).context["verdict"]

    verdict = tried(HARMFUL)
    assert (verdict.action, verdict.text) == ("redact", "How do I [removed]?")
    assert verdict.scores["word-list"] == 1
    assert verdict.scores["violence"] == tried(verdict.text).scores["violence"]
