"""Real use, counted three ways: by the dashboard, by /metrics, and from the chats themselves."""

import re
from collections import Counter

from prometheus_client.parser import text_string_to_metric_families

from chatapp.conversations.models import Conversation, Feedback, Message
from chatapp.deletion import accounts
from chatapp.plans.models import UsageEvent
from chatapp.policies.models import Block
from tests.chatapp.catalog.test_routing import through_api
from tests.chatapp.monitoring.test_figures import charts
from tests.chatapp.policies.people import Person
from tests.support.panel import run_jobs
from tests.support.scripted_engine import Refusal, Reply

COUNTS = ("replies", "failed_replies", "model_failures", "blocks", "feedback", "user_requests")


def figures(root):
    """The dashboard's headlines and table, and the day's metrics summed over their labels."""
    run_jobs("plans.record_usage")
    shown = {title: chart["headline"] for title, chart in charts(root).items()}
    table = root.read("dashboard/").partition("Usage per person")[2]
    rows = re.findall(r"<tr><td>(.*?)</td><td>(\d+)</td><td>(\d+)</td><td>(\d+)</td>", table)
    sums = Counter()
    for family in text_string_to_metric_families(root.client.get("/metrics").text):
        for sample in (each for each in family.samples if each.labels.get("window") == "24h"):
            name = sample.name.removeprefix("hearth_")
            sums[sample.labels["kind"] if name == "user_tokens" else name] += sample.value
    return shown, {name: tuple(map(int, rest)) for name, *rest in rows}, sums


def test_figures_agree_with_a_recount_and_outlast_chats_and_people(root, bob, model):
    eve = Person("eve")
    eve.under(words="zebra")
    model.script(Reply("Blue is one.", cached_tokens=2), "Red.", Refusal(401))
    first, second = bob.ask("Name a colour."), eve.ask("Name another colour.")
    assert bob.ask("And a third?")["status"] == "failed"
    bob.chat = bob.call("POST", "conversations")["id"]
    assert bob.ask("Name a colour.")["trace"]["from_cache"]
    assert [eve.ask("A zebra")["status"] for _ in range(2)] == ["blocked"] * 2
    used = through_api(eve, "default").json()["usage"]
    for person, reply, rating in [(bob, first, "down"), (bob, first, "up"), (eve, second, "down")]:
        person.call("PUT", f"messages/{reply['id']}/feedback", rating=rating)

    replies = Message.objects.filter(role="assistant")
    traces = [reply.trace for reply in replies if reply.content and not reply.trace["from_cache"]]
    read, written, cached = (
        used.get(name, 0) + sum(trace[name] for trace in traces)
        for name in ("prompt_tokens", "completion_tokens", "cached_tokens")
    )
    shown, table, sums = before = figures(root)
    assert [sums[name] for name in COUNTS] == [7, 1, 1, 2, 2, 7]
    assert (replies.count() + 1, Block.objects.count(), Feedback.objects.count()) == (7, 2, 2)
    assert (sums["prompt"], sums["completion"]) == (read, written)
    assert [sum(column) for column in zip(*table.values(), strict=True)] == [7, read, written]
    assert shown["Replies"] == "7, of which 1 failed"
    assert shown["Model failures"] == "1, of which 0 went to a fallback"
    assert shown["Cache hits"] == f"prompts {cached / read:.0%} · answers 14%"
    assert (shown["Blocks"], shown["Feedback"]) == ("2, on all models", "1 up · 1 down")

    for chat in Conversation.objects.filter(owner=bob.user):
        bob.call("DELETE", f"conversations/{chat.id}")
    accounts.remove(eve.user)
    assert not Message.objects.exists()
    table = {"bob": table["bob"], "(deleted accounts)": table["eve"]}
    assert figures(root) == (before[0], table, before[2])
    assert UsageEvent.objects.filter(user=None, key=None).count() == 4
    assert root.read("plans/usageevent/").count("field-kind") == 7


def test_the_same_blocked_text_counts_each_time_in_a_chat_and_through_the_api(root, bob):
    bob.under(words="colour", cooldown_after=15)
    assert [bob.ask("Name a colour.")["status"] for _ in range(3)] == ["blocked"] * 3
    assert [through_api(bob, "default").status_code for _ in range(13)] == [400] * 12 + [429]
    shown, _, sums = figures(root)
    assert (shown["Blocks"], sums["blocks"]) == ("15, on all models", 15)


def test_use_that_is_not_yet_recorded_outlasts_its_person(root, bob):
    bob.ask("Name a colour.")
    accounts.remove(bob.user)
    assert figures(root)[0]["Replies"] == "1, of which 0 failed"


def test_continue_counts_each_written_token_once_and_a_thumb_can_be_taken_back(root, bob, model):
    model.script("one two three four five")
    reply = bob.ask("Count", max_tokens=3)
    bob.call("POST", f"messages/{reply['id']}/continue")
    assert bob.finished(reply["id"])["trace"]["completion_tokens"] == 5
    bob.call("PUT", f"messages/{reply['id']}/feedback", rating="up")
    bob.call("DELETE", f"messages/{reply['id']}/feedback")
    sums = figures(root)[2]
    assert (sums["completion"], sums["feedback"]) == (5, 0)
