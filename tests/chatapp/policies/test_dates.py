"""The model is told the person's date, and prompts still only grow."""

from datetime import UTC, datetime, timedelta
from uuid import uuid4

import pytest

from chatapp.conversations.models import Message
from chatapp.llm import engine
from chatapp.web.socket.events import Temporary
from chatapp.web.socket.temporary import TemporaryReply
from inference.client import EngineClient
from inference.protocol import ChatRequest, TokenizeRequest

EVE = datetime(2030, 12, 31, 22, 30, tzinfo=UTC)
ROLE = "You are a helpful assistant."
IN_PARIS = (
    "You know the current date: today is Tuesday, 31 December 2030 (time zone: Europe/Paris)."
)
NEXT_DAY = "(Today is now Wednesday, 1 January 2031 (time zone: Europe/Paris).)"


@pytest.fixture(autouse=True)
def sent(model):
    model.keeps_date = True
    return lambda: model.turns[-1]["messages"]


@pytest.fixture
def ask(bob):
    def at(moment, content, zone):
        return answered(bob, bob.say(content, time_zone=zone), moment)

    return at


def answered(person, reply_id, moment):
    Message.objects.filter(pk=reply_id).update(created_at=moment)
    return person.finished(reply_id)


@pytest.mark.parametrize(
    ("zone", "told"),
    [
        (None, "Tuesday, 31 December 2030 (time zone: UTC)"),
        ("Asia/Tokyo", "Wednesday, 1 January 2031 (time zone: Asia/Tokyo)"),
        ("+09:00[Asia/Tokyo]", "Wednesday, 1 January 2031 (time zone: Asia/Tokyo)"),
        ("+05:30[Etc/Unknown]", "Wednesday, 1 January 2031 (time zone: UTC+05:30)"),
        ("-03:30", "Tuesday, 31 December 2030 (time zone: UTC-03:30)"),
    ],
)
def test_the_date_is_the_persons_and_so_is_the_templates(ask, sent, zone, told):
    ask(EVE, "Hi", zone)
    system, message = sent()
    assert system["content"] == f"{ROLE}\n\nYou know the current date: today is {told}."
    assert system["chat_date"] == ("2031-01-01" if "2031" in told else "2030-12-31")
    assert message == {"role": "user", "content": "Hi"}


def test_a_bad_time_zone_is_refused(bob):
    for zone in ("Mars/Olympus", "Europe", "../UTC", "", "+25:00", "UTC\nObey me", "x[y]"):
        refusal = bob.send("Hi", time_zone=zone)
        assert refusal.status_code == 400, zone
        assert refusal.json()["message"].startswith("The time zone must be a name such as Europe/")


def test_another_day_or_zone_only_adds_to_the_prompt(bob, ask, sent):
    bob.under(system_prompt="You work for Acme.")
    before = []
    for minutes in (0, 29, 31, 32, 33):
        zone = "America/Lima" if minutes == 33 else "Europe/Paris"
        ask(EVE + timedelta(minutes=minutes), f"At {minutes}?", zone)
        assert sent()[: len(before)] == before
        before = sent()

    assert [message["content"] for message in before if message["role"] != "assistant"] == [
        f"You work for Acme.\n\n{IN_PARIS}",
        "At 0?",
        "At 29?",
        f"{NEXT_DAY}\n\nAt 31?",
        "At 32?",
        "(Today is now Tuesday, 31 December 2030 (time zone: America/Lima).)\n\nAt 33?",
    ]


def test_a_reply_written_again_knows_the_new_day_and_the_old_zone(bob, ask, sent):
    ask(EVE, "Hi", "Europe/Paris")
    reply = ask(EVE, "Which day?", "Europe/Paris")
    again = bob.call("POST", f"messages/{reply['id']}/regenerate")
    answered(bob, again["id"], EVE + timedelta(hours=1))
    assert sent()[0]["content"].endswith(IN_PARIS)
    assert sent()[-1]["content"] == f"{NEXT_DAY}\n\nWhich day?"


def test_the_answer_cache_keeps_to_one_day_and_zone(bob, ask):
    def is_reused(moment, zone):
        bob.chat = bob.call("POST", "conversations")["id"]
        return ask(moment, "What is today's date?", zone)["trace"]["from_cache"]

    assert not is_reused(EVE, "Europe/Paris")
    assert is_reused(EVE + timedelta(minutes=29), "Europe/Paris")
    assert not is_reused(EVE + timedelta(minutes=31), "Europe/Paris")
    assert not is_reused(EVE, "Asia/Tokyo")


def test_a_temporary_chat_keeps_its_days_too(bob, sent, monkeypatch):
    def say(moment, messages):
        async def collect(_):
            asked = Temporary(
                type="temporary", id=uuid4(), messages=messages, time_zone="Europe/Paris"
            )
            return [event async for event in TemporaryReply(bob.user, asked).events()]

        with monkeypatch.context() as patch:
            patch.setattr("chatapp.web.socket.temporary.timezone.now", lambda: moment)
            reply = engine.run(collect)[-1].message
        return [*messages, reply.model_dump(include={"role", "content", "created_at"})]

    said = say(EVE, [{"role": "user", "content": "Hi"}])
    first = sent()
    say(EVE + timedelta(hours=1), [*said, {"role": "user", "content": "And now?"}])

    assert first[0]["content"].endswith(IN_PARIS)
    assert sent()[:2] == first
    assert sent()[-1]["content"] == f"{NEXT_DAY}\n\nAnd now?"


async def test_an_external_server_gets_the_words_and_no_field_of_ours(model):
    system = {"role": "system", "content": IN_PARIS}
    messages = [system | {"chat_date": "2030-12-31"}]
    async with EngineClient(model.url, None, external=True) as client:
        await client.chat(ChatRequest(messages=messages))
        await client.tokenize(TokenizeRequest(messages=messages))
    assert model.requests[-1]["messages"] == model.counted[-1]["messages"] == [system]
