"""What the app makes of the engine's card: thinking, sampling, former names and the quick model."""

from dataclasses import replace

import pytest

from chatapp.catalog.models import Entry
from chatapp.conversations.models import Conversation
from chatapp.conversations.values import ReplySettings
from chatapp.history import warming
from chatapp.history.prompt import Prompt, PromptMessage, count_prompt
from chatapp.llm import engine
from chatapp.tools.models import ToolSettings
from chatapp.turns import readiness
from chatapp.turns.request import request_for
from tests.support.panel import run_jobs
from tests.support.scripted_engine import Call, End, Reply

THINKER = {"thinking": "optional", "thinks_by_default": True, "tokens_per_second": 10}
OLD = "team/old-default"


def efforts(model):
    return [request.get("reasoning_effort") for request in model.turns]


def through_api(person, **fields):
    body = {"model": "default", "messages": [{"role": "user", "content": "Name a colour."}]}
    return person.client.post("/v1/chat/completions", body | fields, "application/json")


@pytest.mark.parametrize(
    ("card", "switch", "effort"),
    [
        ({}, None, None),
        (THINKER, False, "none"),
        (THINKER | {"tokens_per_second": 90}, True, "medium"),
        (THINKER | {"thinking": "always"}, True, "medium"),
    ],
)
def test_thinking_is_off_by_default_on_a_slow_machine(bob, model, card, switch, effort):
    model.card = card
    assert bob.call("GET", "models")["items"][0]["think"] is switch
    bob.ask("Name a colour.")
    through_api(bob)
    assert efforts(model) == [effort, effort]


def test_a_reply_keeps_its_choice_and_a_new_one_takes_the_chats(bob, model):
    model.card = THINKER
    bob.call("PATCH", f"conversations/{bob.chat}", settings={"think": True})
    model.script(Reply("Red and ", End("length")))
    reply = bob.ask("Name a colour.")
    bob.call("PATCH", f"conversations/{bob.chat}", settings={"think": False})
    bob.finished(bob.call("POST", f"messages/{reply['id']}/continue")["id"])
    bob.again(reply)
    assert efforts(model) == ["medium", "medium", "none"]


def test_counting_and_warming_use_the_chats_choice(bob, model):
    model.card = THINKER
    bob.call("PATCH", f"conversations/{bob.chat}", settings={"think": True})
    turn = request_for(bob.user, Conversation.objects.get(), ReplySettings())
    messages = [PromptMessage("user", "Hello")]

    async def prepare(client):
        card = await readiness.choose(replace(turn, unsaved=messages))
        await count_prompt(client, card, messages)
        await warming.warm(client, bob.user, card, Prompt(messages, 0))

    engine.run(prepare)
    sent = [model.counted[-1], *model.idle_work]
    assert [request["reasoning_effort"] for request in sent] == ["medium", "medium"]


def test_titles_and_a_tools_arguments_are_written_without_thinking(bob, model):
    model.card = THINKER
    model.script('{"expression": "6 * 7"}', "It is 42.")
    bob.ask("How many legs have seven beetles?", think=True, tool="calculator")
    run_jobs("turns.title")
    arguments, reply = model.turns
    for request in (arguments, model.idle_work[-1]):
        assert request["chat_template_kwargs"] == {"enable_thinking": False}
    assert "chat_template_kwargs" not in reply
    assert efforts(model) == ["medium", "medium"]  # so both begin with the same prompt


def test_a_programs_own_choice_of_thinking_is_passed_on(bob, model):
    model.card = THINKER
    through_api(bob, reasoning_effort="high")
    through_api(bob, chat_template_kwargs={"enable_thinking": True})
    assert efforts(model) == ["high", None]
    refusal = through_api(bob, reasoning_effort="lots")
    assert (refusal.status_code, refusal.json()["error"]["param"]) == (400, "reasoning_effort")


def test_a_program_that_wants_json_gets_reasoning_only_if_it_asks(bob, model):
    model.card, as_json = THINKER | {"tokens_per_second": 90}, {"type": "json_object"}
    through_api(bob, response_format=as_json)
    through_api(bob, response_format=as_json, reasoning_effort="low")
    switches = [request.get("chat_template_kwargs") for request in model.turns]
    assert (efforts(model), switches) == (["medium", "low"], [{"enable_thinking": False}, None])


def test_a_reply_that_reasoned_around_a_call_leaves_its_prompt_as_it_was(bob, model):
    model.card = THINKER
    model.script(
        Reply("<think>\nA sum.\n</think>\n\n", Call("calculator", {"expression": "6 * 7"})),
        "<think>\nIt says 42.\n</think>\n\nThey have 42.",
    )
    bob.ask("How many legs have seven beetles?", think=True, tool="auto")
    bob.ask("Thanks.", think=True, tool="auto")
    _, with_result, later = (request["messages"] for request in model.turns)
    assert "A sum." in with_result[-2]["content"]
    assert later[:-2] == with_result
    assert later[-2]["content"] == "They have 42."


def test_a_sum_that_only_the_reasoning_states_is_still_shown(bob, model):
    model.card = THINKER
    model.script('{"expression": "6 * 7"}', "<think>It says 42.</think>They have 24.")
    reply = bob.ask("How many legs have seven beetles?", think=True, tool="calculator")
    assert reply["content"].endswith("The calculator's result: 6 × 7 = 42")


def test_sampling_is_left_to_a_model_that_states_its_own(bob, model):
    bob.ask("One.")
    model.card = {"default_sampling": {"temperature": 0.7, "top_p": 0.8}}
    bob.ask("Two.")
    bob.ask("Three.", temperature=0)
    sent = [(request.get("temperature"), request.get("top_p")) for request in model.turns]
    assert sent == [(0.6, 0.9), (None, None), (0, None)]
    listed = bob.call("GET", "models")["items"][0]
    assert (listed["temperature"], listed["top_p"]) == (0.7, 0.8)


@pytest.mark.parametrize("written", [OLD, "old-default", "team/old-*"])
def test_what_names_a_former_default_now_means_the_new_one(root, bob, model, written):
    policy = bob.under(local_models=written)
    assert bob.request("GET", "models").status_code == 403
    model.card = {"replaces": [OLD]}
    ToolSettings.objects.create(pk=1, automatic_models=OLD)
    bob.call("PATCH", "preferences", model=OLD)

    reply = bob.ask("Name a colour.")
    assert (reply["model"], reply["trace"]["instead_of"]) == ("scripted", None)
    assert model.turns[0]["tools"]
    assert through_api(bob, model=OLD).json()["model"] == "scripted"
    assert policy.name in root.read("models/")


def test_a_former_default_that_was_added_again_is_itself(root, bob, model):
    model.card = {"replaces": [OLD]}
    Entry.objects.create(kind=Entry.Kind.HOSTED, name=OLD, source=OLD, context_length=512)
    bob.under(local_models=OLD)
    assert [each["id"] for each in bob.call("GET", "models")["items"]] == [OLD]


def test_the_quick_model_is_offered_until_an_admin_removes_it(root, bob, model, settings):
    def offered():
        return [(each["id"], each["quick"]) for each in bob.call("GET", "models")["items"]]

    model.card = {"quick_model": "team/small"}
    assert offered() == [("scripted", False)]  # this engine hosts no others
    settings.CONFIG = replace(settings.CONFIG, engine_admin_key="key")
    assert offered() == [("scripted", False), ("team/small", True)]
    root.submit(f"models/{Entry.objects.get(name='team/small').pk}/remove/")
    assert offered() == [("scripted", False)]


def test_the_panel_shows_the_engines_notice(root, model):
    model.card = {"notice": "It runs through transformers, which is slower."}
    assert "It runs through transformers, which is slower." in root.read("models/")
