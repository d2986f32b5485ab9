import threading
from itertools import count, pairwise

from django.db import connection

from chatapp.accounts.models import User
from chatapp.base.jobs import execution
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Message
from chatapp.deletion import conversations
from chatapp.history import jobs, summaries
from chatapp.history.budget import ContextBudget
from chatapp.history.models import Compaction, Notes, Summary
from tests.chatapp.history.chats import MODEL, Chat, extends, run_jobs, text_of
from tests.support.scripted_engine import Gate, Refusal, Reply, undated


def until_a_job_is_due(chat):
    while not Job.objects.filter(name="history.compact").exists():
        prompt = chat.chatter(1)[0]
    return prompt


def test_the_job_compacts_before_the_context_fills_and_warms_the_new_prompt(chat, engine):
    chat.say("The boiler code is 4471.")
    before = until_a_job_is_due(chat)
    assert not before.recalled
    engine.script("A boiler came up. And then it was cut")

    run_jobs()
    after = chat.say("Go on.")

    summarising, warming = engine.requests
    assert "User: The boiler code is 4471." in summarising["messages"][0]["content"]
    assert 0 < summarising["priority"] < warming["priority"]
    assert (warming["max_tokens"], warming["cache_salt"]) == (0, chat.user.cache_salt)
    expected = [
        {"role": each.role, "content": undated(each.content)} for each in after.messages[:-1]
    ]
    assert warming["messages"] == expected
    assert after.recalled == ["A boiler came up.", "The boiler code is 4471."]
    assert all(text in text_of(after) for text in after.recalled)
    assert after.tokens < before.tokens / 3


def test_the_thread_shows_where_and_what_to_its_owner_alone(chat):
    chat.say("The boiler code is 4471.")
    until_a_job_is_due(chat)
    run_jobs()

    (mark,) = chat.marks()
    first_left = chat.conversation.messages.get(parent=mark["through_id"])
    assert chat.say("Go on.").messages[1].content == first_left.content
    assert (mark["summary"], mark["kept"]) == (
        "They spoke of numbers.",
        ["The boiler code is 4471."],
    )
    stranger = Chat(User.objects.create(username="stranger"))
    path = f"/api/conversations/{chat.conversation.id}/compactions"
    assert stranger.api.get(path).status_code == 404


def test_compactions_are_rare_and_the_summary_covers_all_that_they_drop(chat):
    prompts = chat.chatter(30, jobs=True)

    newest = Summary.objects.latest("depth")
    assert len(newest.parts) == 3
    assert sum(part["messages"] for part in newest.parts) == newest.depth + 1
    breaks = sum(not extends(later, earlier) for earlier, later in pairwise(prompts))
    assert 4 <= breaks <= Compaction.objects.count() <= 6


async def test_the_oldest_part_of_the_summary_covers_most_and_is_rewritten_least():
    written = count()

    async def write(_task, _max_tokens):
        return f"Summary {next(written)}."

    parts, oldest_texts = [], set()
    for _ in range(60):
        chunk = [Message(role="user", content="Hello")]
        parts = await summaries.extend(parts, chunk, ContextBudget(2048), write)
        oldest_texts.add(parts[0]["text"])

    assert [part["messages"] for part in parts] == [32, 27, 1]
    assert len(oldest_texts) == 6


def test_running_the_job_twice_changes_nothing(chat, engine):
    until_a_job_is_due(chat)
    run_jobs()
    asked = len(engine.requests)

    jobs.compact(str(chat.conversation.id), MODEL.id, MODEL.context_length)

    assert (Compaction.objects.count(), len(engine.requests)) == (1, asked)


def test_a_branch_sees_nothing_of_its_sibling(chat, engine):
    chat.say("My dog is called Biscuit.")
    fork = chat.conversation.leaf
    chat.say("My cat is called Mochi.")
    engine.script("Mochi came up.")
    chat.chatter(10, jobs=True)
    first_leaf, first_marks = chat.conversation.leaf, chat.marks()

    chat.go_to(fork)
    assert not chat.say("My parrot is called Kiwi.").recalled
    assert chat.marks() == []
    chat.chatter(10, jobs=True)
    second = text_of(chat.say("What did I say my cat is called?"))
    assert ("Biscuit" in second, "Kiwi" in second, "Mochi" in second) == (True, True, False)

    chat.go_to(first_leaf)
    assert chat.marks() == first_marks
    first = text_of(chat.say("What did I say my parrot is called?"))
    assert ("Mochi came up." in first, "Kiwi" in first) == (True, False)


def test_a_job_that_is_overtaken_by_a_slide_still_delivers_its_summary(chat, engine):
    until_a_job_is_due(chat)
    gate = Gate()
    engine.script(Reply(gate, "Slow summary."))
    job = Job.objects.get(name="history.compact")
    thread = threading.Thread(target=lambda: (execution.execute(job.pk), connection.close()))
    thread.start()
    gate.wait_reached()

    while not Compaction.objects.exists():
        chat.chatter(1)
    run_jobs()
    assert len(engine.requests) == 1  # A second job leaves the conversation to the first.
    gate.open()
    thread.join()

    (mark,) = chat.marks()
    assert mark["summary"].startswith("Slow summary.")
    assert mark["summary"] in chat.say("Go on.").recalled


def test_a_late_summary_does_not_break_the_cache_of_a_busy_conversation(chat):
    while not Compaction.objects.exists():
        chat.chatter(1)
    chat.add("user", "And now?")
    before = chat.prompt()
    reply = chat.add("assistant", "Well", status="streaming")

    run_jobs()
    chat.conversation.messages.filter(pk=reply.pk).update(status="complete")

    assert extends(chat.say("Go on."), before)
    assert chat.marks()[0]["summary"]


def test_turns_go_on_while_the_model_cannot_summarise(chat, engine):
    until_a_job_is_due(chat)
    engine.script(Refusal(500))
    execution.execute(Job.objects.get(name="history.compact").pk)

    assert Job.objects.filter(name="history.compact", due_at__isnull=False).exclude(error="")
    assert max(prompt.tokens for prompt in chat.chatter(5)) <= 768


def test_deleting_a_conversation_deletes_what_was_made_of_it(chat):
    chat.chatter(10, jobs=True)
    jobs.request_compaction(chat.conversation, MODEL)
    assert all(model.objects.exists() for model in (Summary, Compaction, Notes))

    conversations.delete_conversation(chat.user, chat.conversation.id)
    run_jobs()

    assert not any(model.objects.exists() for model in (Summary, Compaction, Notes))
