from itertools import pairwise

import pytest

from chatapp.base.days import Day
from chatapp.base.errors import TooLongError
from chatapp.base.jobs.models import Job
from chatapp.history import archive, window
from chatapp.history.budget import ContextBudget
from chatapp.history.models import Compaction, Notes
from chatapp.history.passages import spoken
from chatapp.history.prompt import PromptMessage, estimate
from inference.client import BadRequestError, EngineClient
from tests.chatapp.history.chats import MODEL, REPLY, Chat, extends, run_jobs, text_of
from tests.chatapp.transfer.exports import bring_in, chain
from tests.support.queries import recorded

ROOM = 768


def test_a_short_conversation_goes_in_as_it_is(chat):
    chat.user.instructions = "Be brief."
    chat.say("One", reply="<think>Secret.</think>\nTwo")
    chat.add("user", "Forbidden", status="blocked")
    chat.say("Three", reply="")

    prompt = chat.say("Four")

    assert [(message.role, message.content) for message in prompt.messages] == [
        ("system", f"Be brief.\n\nYou know the current date: today is {Day.today()}."),
        ("user", "One"),
        ("assistant", "Two"),
        ("user", "Three\n\nFour"),
    ]
    assert (prompt.tokens, prompt.recalled) == (10, [])


def test_no_block_of_reasoning_is_summarised_or_recalled_but_code_is(chat):
    code = "```xml\n<think>\nx\n</think>\n```"
    reply = chat.add("assistant", f"<think>A</think>\n\nWait.\n\n<think>B</think>\n\n{code}")
    assert spoken(reply) == f"Wait.\n\n{code}"


def test_long_reasoning_does_not_cost_a_temporary_chat_its_history(chat):
    thought = f"<think>{REPLY * 6}</think>Yes."
    said = [PromptMessage("user", "Why?"), PromptMessage("assistant", thought)] * 10
    assert len(chat.prompt(unsaved=said[:-1]).messages[1:]) == 19


def test_when_no_job_runs_the_window_slides_in_large_steps_and_keeps_statements(chat):
    chat.say("Nice day. My dog is called Biscuit.")
    prompts = chat.chatter(28)

    breaks = sum(not extends(later, earlier) for earlier, later in pairwise(prompts))
    assert 2 <= breaks == Compaction.objects.count() <= 5
    assert ROOM * 0.9 < max(prompt.tokens for prompt in prompts) <= ROOM
    assert all("My dog is called Biscuit." in text_of(prompt) for prompt in prompts)
    assert prompts[-1].recalled == ["Nice day. My dog is called Biscuit."]
    assert [mark["summary"] for mark in chat.marks()] == [""] * breaks


def test_a_message_gets_the_same_prompt_again_whatever_happened_since(chat):
    prompts = chat.chatter(14, jobs=True)
    questions = chat.conversation.messages.filter(role="user").order_by("depth")
    assert [chat.prompt(question) for question in questions] == prompts


def test_the_warming_prompt_is_the_start_of_the_next_one(chat):
    for _ in range(14):
        chat.chatter(1, jobs=True)
        warmed = chat.prompt(warming=True)
        assert warmed.messages[-1].content == REPLY
        assert extends(chat.say("And then?"), warmed)
    assert Compaction.objects.count() >= 2


def test_a_message_that_fills_the_context_goes_alone_and_the_chat_goes_on(chat):
    chat.say("My dog is called Biscuit.")
    assert [m.content for m in chat.say("word " * 900).messages[1:]] == ["word " * 900]
    assert "Biscuit" in text_of(chat.say("Where were we?"))


def test_a_message_longer_than_the_context_is_refused_with_the_limit(chat):
    with pytest.raises(TooLongError, match="1,101 tokens, and the model can read 1,008"):
        chat.say("word " * 1100)


def test_a_temporary_chat_slides_in_large_steps_and_stores_nothing(chat):
    said, prompts = [], []
    for number in range(28):
        said.append(PromptMessage("user", f"Why is number {number} nice?"))
        prompts.append(chat.prompt(unsaved=list(said)))
        said.append(PromptMessage("assistant", REPLY))

    assert 1 <= sum(not extends(later, earlier) for earlier, later in pairwise(prompts)) <= 8
    assert max(prompt.tokens for prompt in prompts) <= ROOM
    assert prompts[-1].messages[1].role == "user"
    assert not any(model.objects.exists() for model in (Notes, Compaction, Job))


def test_a_turn_costs_the_same_in_a_long_conversation_as_in_a_short_one(chat, monkeypatch):
    queries, cut, passages = recorded(monkeypatch), [], archive.passages
    monkeypatch.setattr(archive, "passages", lambda m: cut.append(m) or passages(m))

    def cost(length):
        bring_in(chat.user, [chain(length, f"c{length}")])
        long = Chat(chat.user)
        long.conversation = chat.user.conversations.get(source_id=f"chatgpt:c{length}")
        long.say("The first turn after the import slides the window.")
        queries.clear(), cut.clear()
        long.say("What did I say earlier?")
        return len(queries), len(cut)

    assert cost(2000) == cost(400)


def test_only_the_end_of_a_long_conversation_is_loaded(chat):
    bring_in(chat.user, [chain(1000)])
    leaf_id = chat.user.conversations.get(source_id="chatgpt:long").leaf_id
    loaded = window.load(chat.user, leaf_id, ContextBudget(MODEL.context_length))
    assert loaded.has_gap
    assert len(loaded.messages) < 250


def test_a_long_imported_conversation_is_summarised_in_bounded_work(chat, engine):
    export = chain(3000)
    export["mapping"]["m18"]["message"]["content"]["parts"] = ["the gate opens with a brass key"]
    bring_in(chat.user, [export])
    chat.conversation = chat.user.conversations.get(source_id="chatgpt:long")

    prompt = chat.say("How does the gate open?")
    run_jobs()

    assert "User: the gate opens with a brass key" in prompt.recalled
    assert "They spoke of numbers." in text_of(chat.say("Go on."))
    assert len(engine.requests) <= 6


def test_a_server_without_a_tokenizer_gets_prompts_that_fit(chat, monkeypatch):
    asked = []

    async def no_such_route(_client, request):
        asked.append(request)
        raise BadRequestError("Not found", status=404)

    monkeypatch.setattr(EngineClient, "tokenize", no_such_route)
    prompts = chat.chatter(10)

    assert asked
    assert Compaction.objects.exists()
    assert all(prompt.tokens == estimate(prompt.messages) <= ROOM for prompt in prompts)


def test_a_follow_up_still_sees_a_long_reply_after_a_compaction(chat):
    chat.chatter(4)
    chat.say("Write an essay.", reply="Essay " * 500)
    run_jobs()

    prompt = chat.say("Shorten that.")

    assert prompt.recalled
    assert [m.content[:14] for m in prompt.messages[1:]] == [
        "Write an essay",
        "Essay Essay Es",
        "Shorten that.",
    ]
