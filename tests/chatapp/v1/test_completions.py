"""What the app adds to the engine's protocol, where a test needs exact words."""

import json
from http.client import HTTPConnection

import openai
import pytest

from chatapp.policies import checks
from chatapp.policies.models import Policy
from chatapp.web.v1.screening import Screen
from safety import Moderator
from tests.support.engines import official_client
from tests.support.scripted_engine import (
    Call,
    Fail,
    Gate,
    Refusal,
    Reply,
    ScriptedEngine,
    wait_until,
)

pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")  # /v1/completions

HI = [{"role": "user", "content": "Hi"}]
SECRET = "AKIA" + "J7QW3ZR5TB2NM8XC"
TOOL = {"type": "function", "function": {"name": "note"}}


@pytest.fixture
def enrol(app, console):
    clients = []

    def enrol(lists=None, **policy):
        person = console.member(policy={"classifier": "none"} | policy, lists=lists)
        clients.append(official_client(app.origin, person.key))
        return person, clients[-1]

    yield enrol
    for client in clients:
        client.close()


def ask(client, messages=HI, **fields):
    return client.chat.completions.create(model="default", messages=messages, **fields)


def streamed(client, **fields):
    choices = [chunk.choices[0] for chunk in ask(client, stream=True, **fields)]
    return "".join(choice.delta.content or "" for choice in choices), choices[-1].finish_reason


def test_only_a_valid_key_opens_it(app, ada):
    for client in (app.client(), app.client(headers={"Authorization": "Bearer wrong"}), ada):
        for answer in (client.get("v1/models"), client.post("v1/embeddings", json={"input": "a"})):
            assert (answer.status_code, answer.json()["error"]["code"]) == (401, "invalid_api_key")


def test_bad_requests_get_errors_that_name_the_cause(enrol):
    person, _ = enrol()
    chat = "chat/completions"
    for path, body, status, param in [
        (chat, "{", 400, None),
        (chat, "[]", 400, None),
        (chat, {}, 400, "messages"),
        (chat, {"messages": HI, "temperature": 9}, 400, "temperature"),
        (chat, {"messages": [{"role": "user", "content": "\ud800"}]}, 400, "messages[0].content"),
        (chat, {"messages": HI, "model": "gpt-4", "stream": True}, 404, "model"),
        (chat, {"messages": [{"role": "user", "content": "a " * 200_000}]}, 400, None),
        (chat, " " * (9 << 20), 413, None),
        (chat, {"messages": [{}] * 60_000}, 413, None),
        ("completions", {"prompt": []}, 400, "prompt"),
        ("embeddings", {"input": ""}, 400, "input"),
        ("embeddings", {"input": [[1, 2]]}, 400, "input"),
        ("embeddings", {"input": "a", "model": "other"}, 404, "model"),
        ("moderations", {"input": []}, 400, "input"),
        ("models", {}, 405, None),
        ("nothing", {}, 404, None),
    ]:
        content = body if isinstance(body, str) else json.dumps(body)
        answer = person.post(f"v1/{path}", content=content)
        error = answer.json()["error"]
        assert (answer.status_code, error["param"]) == (status, param), error
        assert error.keys() == {"message", "type", "param", "code"}


def test_the_engines_failures_keep_their_meaning(enrol, scripted):
    _, client = enrol()
    scripted.script(Refusal(429, retry_after=7), Refusal(503), Reply("One two ", Fail("It broke.")))
    with pytest.raises(openai.RateLimitError) as full:
        ask(client, stream=True)
    assert full.value.response.headers["Retry-After"] == "7"
    with pytest.raises(openai.InternalServerError, match="503"):
        ask(client)
    with pytest.raises(openai.APIError, match="It broke"):
        streamed(client)


def test_extensions_pass_but_priority_and_salt_are_the_apps(enrol, scripted):
    passed = {"top_k": 5, "min_p": 0.1, "ignore_eos": True, "repetition_penalty": 1.1}
    forged = {"priority": -9, "cache_salt": "theirs", "cache_salt_from": 500}
    for _, client in (enrol(), enrol()):
        ask(client, extra_body=passed | forged)
    first, second = scripted.turns
    assert passed.items() <= first.items()
    assert (first["priority"], first["cache_salt_from"]) == (0, 0)
    assert len({first["cache_salt"], second["cache_salt"], "theirs"}) == 3


def test_the_system_prompt_leads_and_only_it_is_unsalted(enrol, scripted):
    _, client = enrol(system_prompt="Answer as the ship's cook would.")
    ask(client, [{"role": "developer", "content": "Be brief."}, *HI])
    ask(client, tools=[TOOL])
    client.completions.create(model="default", prompt="Once")
    merged, with_tools, plain = scripted.turns
    assert merged["messages"][0]["content"] == "Answer as the ship's cook would.\n\nBe brief."
    assert 0 < merged["cache_salt_from"] <= 7
    assert with_tools["messages"][0]["content"] == "Answer as the ship's cook would."
    assert with_tools["cache_salt_from"] == 0
    assert plain["prompt"] == ["Answer as the ship's cook would.\n\nOnce"]
    with pytest.raises(openai.BadRequestError, match="echo"):
        client.completions.create(model="default", prompt="Once", echo=True)


def test_the_policy_chooses_models_and_tools(enrol, scripted):
    _, client = enrol(local_models="another")
    assert client.models.list().data == []
    with pytest.raises(openai.PermissionDeniedError):
        ask(client)
    _, client = enrol(tools="search")
    with pytest.raises(openai.PermissionDeniedError, match="note"):
        ask(client, tools=[TOOL])
    assert scripted.turns == []


def test_an_allowed_fallback_answers_under_its_own_name(enrol, scripted, console):
    (person, allowed), (_, other) = enrol(foreign_models="*"), enrol()
    with ScriptedEngine(default="From afar") as foreign:
        console.run(f"""
            from chatapp.catalog.models import Entry
            far = Entry.objects.create(
                kind="foreign", name="far", source="theirs", url={foreign.url!r}, context_length=999
            )
            Entry.objects.filter(pk=Entry.built_in().pk).update(fallback=far)
        """)
        try:
            scripted.script(Refusal(503), Refusal(503))
            answer = ask(allowed, extra_body={"top_k": 5})
            with pytest.raises(openai.InternalServerError):
                ask(other)
        finally:
            console.run("far.delete()")
    assert (answer.model, answer.choices[0].message.content) == ("far", "From afar")
    (sent,) = foreign.requests
    assert not sent.keys() & {"top_k", "priority", "cache_salt"}
    (event,) = wait_until(lambda: console.events(person), "the usage event")
    assert (event["model"], event["completion_tokens"]) == ("far", 2)


def test_input_is_blocked_or_redacted_wherever_it_stands(enrol, scripted, console):
    person, client = enrol({"block": "bluebird"})
    described = {"type": "function", "function": {"name": "note", "description": "Bluebird"}}
    for request in (
        {"messages": [{"role": "user", "content": [{"type": "text", "text": "On Bluebird"}]}]},
        {"messages": [{"role": "system", "content": "Say Bluebird"}, *HI], "stream": True},
        {"messages": [*HI, {"role": "assistant", "content": "Well, Bluebird"}]},
        {"messages": [*HI, {"role": "assistant", "reasoning_content": "Well, Bluebird"}]},
        {"tools": [described]},
    ):
        with pytest.raises(openai.BadRequestError) as refusal:
            ask(client, **request)
        assert refusal.value.code == "content_policy_violation"
    assert scripted.turns == []
    wait_until(lambda: len(console.events(person)) == 5, "the usage events")
    assert {event["outcome"] for event in console.events(person)} == {"blocked"}

    ask(client, [{"role": "user", "content": f"My key is {SECRET}."}])
    client.completions.create(model="default", prompt=f"My key is {SECRET}.")
    thought = {"role": "assistant", "content": "Hi", "reasoning_content": f"My key is {SECRET}."}
    ask(client, [*HI, thought, *HI])
    assert SECRET not in str(scripted.turns)
    assert str(scripted.turns).count("My key is [") == 3


def test_a_blocked_reply_is_cut_off_and_an_unstreamed_one_withdrawn(enrol, scripted):
    _, client = enrol({"block": "blue bird"})
    reply = Reply("It is called project blue bird" + ", and so on" * 20, Gate())
    scripted.script(reply, reply)
    text, reason = streamed(client)
    assert reason == "content_filter"
    assert "It is called project ".startswith(text)
    (choice,) = ask(client).choices
    assert (choice.message.content, choice.finish_reason) == ("", "content_filter")
    assert "blocked" in choice.message.refusal
    wait_until(lambda: len(scripted.disconnects) == 2, "the engine's work to end")


def test_text_and_tool_arguments_are_redacted_alike_in_both_forms(enrol, scripted):
    _, client = enrol()
    reply = Reply(f"Use {SECRET} now", Call("note", {"text": SECRET}), Call("note", {"text": "b"}))
    scripted.script(reply, reply)
    whole = ask(client, tools=[TOOL]).choices[0]
    with client.chat.completions.stream(model="default", messages=HI, tools=[TOOL]) as stream:
        joined = stream.get_final_completion().choices[0]
    for choice in (whole, joined):
        assert (choice.message.content, choice.finish_reason) == (
            "Use [key removed] now",
            "tool_calls",
        )
        arguments = [json.loads(call.function.arguments) for call in choice.message.tool_calls]
        assert arguments == [{"text": "[key removed]"}, {"text": "b"}]


@pytest.mark.parametrize("middle", [["AKIA", SECRET[4:12], SECRET[12:]], ["the", " door"]])
async def test_logprobs_spell_out_nothing_that_was_redacted(middle):
    class Guard(checks.ReplyGuard):
        reason = ""

    async def new_guard():
        return Guard(Policy(), Moderator(None), None)

    screen, sent, tokens = Screen(0, new_guard, is_chat=False), [], ["Use", " ", *middle, " now"]
    for token in tokens:
        sent += await screen.feed({"text": token, "logprobs": {"tokens": [token]}})
    sent += await screen.feed({"text": "", "finish_reason": "stop"})
    spelt = "".join(token for part in sent for token in (part["logprobs"] or {}).get("tokens", ()))
    if middle[0] == "AKIA":
        assert "Use ".startswith(spelt)
    else:
        assert spelt == "".join(part["text"] for part in sent) == "Use the door now"


@pytest.mark.parametrize("said", ["", "One two three "])
@pytest.mark.parametrize("stream", [False, True])
def test_a_client_that_leaves_ends_the_work_and_is_charged(
    app, enrol, scripted, console, said, stream
):
    person, _ = enrol()
    scripted.script(Reply(said, gate := Gate()))
    connection = HTTPConnection("127.0.0.1", app.port)
    body = json.dumps({"messages": HI, "stream": stream})
    connection.request(
        "POST", "/v1/chat/completions", body, {"Authorization": f"Bearer {person.key}"}
    )
    gate.wait_reached()
    if stream and said:
        connection.getresponse().close()
    connection.close()
    wait_until(lambda: scripted.disconnects, "the engine's work to end")
    (event,) = wait_until(lambda: console.events(person), "the usage event")
    assert event["outcome"] == "stopped"
    assert event["prompt_tokens"] > 0
    assert console.run(f"Slot.objects.filter(user__username={person.name!r}).count()") == 0


def test_revoking_a_key_ends_its_stream(enrol, scripted):
    person, client = enrol()
    scripted.script(Reply("One two ", Gate()))
    stream = ask(client, stream=True)
    (key,) = person.call("GET", "account/keys")["items"]
    person.call("DELETE", f"account/keys/{key['id']}")
    with pytest.raises(openai.APIError, match="no longer valid"):
        list(stream)
    wait_until(lambda: scripted.disconnects, "the engine's work to end")
