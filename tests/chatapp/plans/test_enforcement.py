"""The limits of a running installation, through each of its doors and from several processes."""

from contextlib import ExitStack, closing
from uuid import uuid4

import pytest

from tests.chatapp.stacks import on_both
from tests.support.console import Console
from tests.support.scripted_engine import Gate, Reply, wait_until

HI = [{"role": "user", "content": "Hi"}]
UNJUDGED = {"classifier": "none"}


def complete(person, **fields):
    return person.post("v1/chat/completions", json={"messages": HI} | fields)


def refusals(person):
    """The code and message that REST, the socket and /v1 refuse with. They must be the same."""
    chat = person.new_chat()
    rest = person.post(f"api/conversations/{chat}/messages", json={"content": "Hi"})
    public = complete(person)
    with person.socket() as tab:
        tab.send("send", conversation_id=chat, id=str(uuid4()), content="Hi")
        tab.send("temporary", id=str(uuid4()), messages=HI)
        others = [tab.next("error"), tab.next("error")]
    assert (rest.status_code, public.status_code) == (429, 429)
    assert min(int(answer.headers["Retry-After"]) for answer in (rest, public)) > 0
    assert {error["code"] for error in others} == {rest.json()["code"]}
    assert person.thread(chat) == []
    messages = [error["message"] for error in (rest.json(), public.json()["error"], *others)]
    assert all("Try again in" in message for message in messages)
    (cause,) = {message.partition(" Try again")[0] for message in messages}
    return rest.json()["code"], public.json()["error"]["code"], cause


def hold_minute(console, person):
    """However slow the machine, the minute does not end during the test."""
    console.run(f"""
        from datetime import timedelta
        from django.utils import timezone
        user = User.objects.get(username={person.name!r})
        Meter.objects.create(user=user, minute_ends_at=timezone.now() + timedelta(hours=1)).pk
    """)


def test_every_door_draws_on_one_count_of_requests(console):
    person = console.member(requests_per_minute=3, policy=UNJUDGED)
    hold_minute(console, person)
    person.ask(person.new_chat(), "Hi")
    with person.socket() as tab:
        tab.send("temporary", id=(reply := str(uuid4())), messages=HI)
        tab.ended(reply)
    headers = complete(person).headers
    assert headers["x-ratelimit-limit-requests"] == "3"
    assert headers["x-ratelimit-remaining-requests"] == "0"
    cause = "You have reached your limit of 3 requests a minute."
    assert refusals(person) == ("rate_limited", "rate_limit_exceeded", cause)


def test_every_door_draws_on_one_count_of_tokens(console, scripted):
    person = console.member(tokens_per_day=30, policy=UNJUDGED)
    scripted.script("word " * 10, "word " * 30)
    answer = complete(person)
    left = 30 - answer.json()["usage"]["total_tokens"]
    assert int(answer.headers["x-ratelimit-remaining-tokens"]) == left > 0
    assert person.ask(person.new_chat(), "Hi")["content"] == "word " * 30
    wait_until(lambda: len(console.events(person)) == 2, "the turn to be settled")
    cause = "You have used your 30 tokens for today."
    assert refusals(person) == ("quota_exceeded", "insufficient_quota", cause)


def test_a_slot_is_held_until_stop_and_a_queued_message_needs_none(console, scripted):
    person = console.member(concurrent_replies=1, policy=UNJUDGED)
    scripted.script(Reply("One ", gate := Gate()))
    first = person.say(chat := person.new_chat(), "Hi")
    gate.wait_reached()
    queued = person.say(chat, "And then?")
    cause = "You can have 1 reply under way at a time."
    assert refusals(person) == ("rate_limited", "rate_limit_exceeded", cause)
    assert complete(person, n=2).status_code == 400  # waiting would never help
    person.call("POST", f"messages/{first}/stop")
    assert person.finished(queued)["status"] == "complete"


def test_a_key_with_its_own_limits_keeps_them_in_a_stored_turn(console, scripted):
    person = console.member(policy=UNJUDGED)
    key = console.run(f"""
        key = ApiKey.objects.get(user__username={person.name!r})
        KeyOverride.objects.create(key=key, context_length=300).key_id
    """)
    assert person.get("v1/models").json()["data"][0]["max_model_len"] == 300
    chat = person.new_chat()
    assert person.ask(chat, "Hi")["trace"]["context_length"] == 300
    assert complete(person).is_success
    assert [0 < turn["max_tokens"] < 300 for turn in scripted.turns] == [True, True]
    long = "word " * 400
    rest = person.post(f"api/conversations/{chat}/messages", json={"content": long}).json()
    public = complete(person, messages=[{"role": "user", "content": long}]).json()["error"]
    assert (rest["code"], public["code"]) == ("too_long", "context_length_exceeded")
    assert "300" in public["message"]
    wait_until(lambda: len(console.events(person)) == 3, "the usage events")
    assert {event["key_id"] for event in console.events(person)} == {key}


def test_a_heavy_users_replies_rank_behind_a_newcomers(console, scripted):
    heavy, light = console.member(policy=UNJUDGED), console.member(policy=UNJUDGED)
    scripted.script(*[Reply("One two ", gate := Gate())] * 4)
    with ExitStack() as streams:
        body = {"messages": HI, "stream": True, "priority": -5}
        for _ in range(4):
            streams.enter_context(heavy.stream("POST", "v1/chat/completions", json=body))
        heavy.ask(heavy.new_chat(), "Hi")
        light.ask(light.new_chat(), "Hi")
        gate.open()
    assert [turn.get("priority", 0) for turn in scripted.turns] == [0, 1, 2, 2, 3, 0]


def test_a_turns_usage_event_has_its_figures_and_no_text(console, scripted):
    person = console.member(policy=UNJUDGED)
    scripted.script(Reply("numbat two three", cached_tokens=2))
    trace = person.ask(person.new_chat(), "numbat")["trace"]
    (event,) = wait_until(lambda: console.events(person), "the usage event")
    assert (event["kind"], event["outcome"], event["model"]) == ("turn", "complete", "scripted")
    assert (event["cached_tokens"], event["completion_tokens"]) == (2, 3)
    assert event["first_token_ms"] == trace["first_token_ms"]
    assert event["context_use"] == pytest.approx((trace["prompt_tokens"] + 3) / 8192)
    assert "numbat" not in str(event)


_RACE = """
    from uuid import uuid4
    from datetime import timedelta
    from chatapp.base.errors import LimitError
    from chatapp.plans import admission, slots
    from chatapp.turns import metering
    from chatapp.plans import admission
    slots.LEASE = timedelta(hours=1)
    def admitted(name):
        try:
            return admission.admit(User.objects.get(username=name), uuid4(), stores="é") is None
        except LimitError:
            return False
    None
"""
_HOLD = """
    import asyncio, threading
    from chatapp.turns.buffer import ReplyBuffer, Progress
    slots.LEASE = timedelta(seconds=2)
    user, holding = User.objects.get(username={name!r}), threading.Event()
    async def hold():
        async with metering.metered(user, uuid4(), ReplyBuffer(Progress())):
            holding.set()
            await asyncio.Event().wait()
    threading.Thread(target=lambda: asyncio.run(hold())).start()
    holding.wait(60) and Slot.objects.get(user=user).held_until
"""


@on_both
def test_limits_hold_across_processes_and_a_killed_one_leaks_no_slot(app, console):
    paced = console.member(requests_per_minute=25, storage_mb=1)
    crowded = console.member(concurrent_replies=25)
    single = console.member(concurrent_replies=1, policy=UNJUDGED)
    hold_minute(console, paced)
    with closing(Console(app)) as doomed, closing(Console(app)) as third:
        rivals = (console, doomed, third)
        for rival in rivals:
            rival.run(_RACE)
        for person in (paced, crowded):
            for rival in rivals:
                rival.begin(f"sum(admitted({person.name!r}) for _ in range(20))")
            assert sum(rival.result() for rival in rivals) == 25

        first_term = doomed.run(_HOLD.format(name=single.name))
        term = f"Slot.objects.get(user__username={single.name!r}).held_until"
        wait_until(lambda: console.run(term) > first_term, "the slot to be renewed", pause=0.1)
        wait_until(lambda: complete(single).status_code == 429, "the slot to count", pause=0.1)
        doomed.process.kill()
        wait_until(lambda: complete(single).is_success, "the slot to lapse", pause=0.2)
