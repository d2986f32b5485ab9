"""Published questions that are answered from a knowledge base."""

import pytest

from chatapp.knowledge.notices import UNANSWERED
from tests.chatapp.knowledge.library import ANSWER, QUESTION, WARRANTY, answered, new_base, upload
from tests.support.judge import judged, trust
from tests.support.scripted_engine import wait_until

NEAR = "For how many months is the Zorblax pump under warranty?"
WARM = "from chatapp.answers.jobs import warm\nwarm()"


@pytest.fixture
def cache(console):
    console.run("CacheSettings.objects.update(lifetime_hours=1)")
    # Answers are written when a test says so, and not by the schedule.
    console.run("Job.objects.filter(name='answers.warm').update(due_at='2999-01-01T00:00Z')")
    yield
    console.run("PublishedQuestion.objects.all().delete()[0]")
    console.switch_answer_cache_off()


def reading(body):
    prompt = body["messages"][-1]["content"]
    return next((ANSWER.replace("37", str(n)) for n in (48, 37) if f"{n} months" in prompt), "No.")


def asks_nearly(person, scripted, answer=WARRANTY):
    scripted.script(answer)
    reply = person.ask(person.new_chat(), NEAR)
    return reply, scripted.turns[-1]


def opens(person, **body):
    return person.ask(person.new_chat(), QUESTION, **body)


@pytest.mark.usefixtures("cache")
def test_it_is_cited_kept_to_readers_and_follows_the_files(console, scripted, ada, eve):
    """The console is a process without the index, as a Celery worker is."""
    scripted.background = reading
    group = console.run("Group.objects.create(name='Pump people').pk")
    console.run(f"Group.objects.get(pk={group}).user_set.set(User.objects.filter(username='ada'))")
    base = new_base(ada, group_ids=[group])
    file = upload(ada, "pump.txt", WARRANTY, base)
    console.run(f"PublishedQuestion.objects.create(question={QUESTION!r}, base_id={base!r}).pk")
    console.run(WARM)
    assert any(WARRANTY in body["messages"][-1]["content"] for body in scripted.idle_work)
    assert opens(eve)["content"] != ANSWER
    assert "37 months" not in str(asks_nearly(eve, scripted, "I cannot say.")[1])

    groups = "User.objects.get(username='eve').groups"
    console.run(f"{groups}.add({group})")
    for body in ({}, {"vector_store_ids": [base]}):
        reply = eve.ask(chat := eve.new_chat(), QUESTION, **body)
        assert (reply["content"], reply["trace"]["from_cache"]) == (ANSWER, True)
        assert [(c["file_id"], c["quotes"]) for c in reply["citations"]] == [(file, [WARRANTY])]
        assert eve.call("GET", f"conversations/{chat}/knowledge-bases")["ids"] == [base]
    assert WARRANTY in str(answered(eve, scripted, chat, "Thanks!", "Welcome.")[1])
    near, request = asks_nearly(eve, scripted)
    assert (near["trace"]["from_cache"], request["prediction"]["content"]) == (False, ANSWER)
    assert WARRANTY in request["messages"][-1]["content"]
    assert [citation["file_id"] for citation in near["citations"]] == [file]
    own = upload(eve, "mine.txt", "My Zorblax pump has a warranty of 5 months.")
    assert opens(eve, file_ids=[own])["content"] != ANSWER
    console.run(f"{groups}.remove({group})")
    near = eve.ask(eve.new_chat(), NEAR)
    assert near["content"] == "I cannot say."  # what she was told before she could read it
    assert opens(eve)["content"] != ANSWER

    upload(ada, "lunch.txt", "Lunch is at noon.", base)
    assert opens(ada)["content"] != ANSWER
    console.run(WARM)
    assert opens(ada)["content"] == ANSWER

    ada.call("DELETE", f"files/{file}")
    assert console.run("PublishedAnswer.objects.exclude(text='').count()") == 0
    assert eve.message(reply["id"])["citations"] == []
    assert opens(ada)["content"] != ANSWER
    upload(ada, "pump.txt", WARRANTY.replace("37", "48"), base, if_exists="replace")
    console.run(WARM)
    assert opens(ada)["content"] == ANSWER.replace("37", "48")


@judged
@pytest.mark.usefixtures("cache")
def test_an_admins_facts_end_the_warning_about_what_a_search_found(console, scripted, ada):
    def shown():
        scripted.script("So.")
        ada.ask(ada.new_chat(), NEAR, vector_store_ids=[base])
        return scripted.turns[-1]["messages"][-1]["content"]

    scripted.background, scripted.verdict = reading, lambda _: False
    trust(console, "answered")
    upload(ada, "pump.txt", WARRANTY, base := new_base(ada))
    assert UNANSWERED in shown()
    fields = f"question={QUESTION!r}, base_id={base!r}, source='It covers the motor too.'"
    console.run(f"PublishedQuestion.objects.create({fields}).pk")
    console.run(WARM)
    prompt = shown()
    assert ("covers the motor" in prompt, UNANSWERED in prompt) == (True, False)

    asked = len(scripted.judged)
    assert opens(ada, vector_store_ids=[base])["trace"]["from_cache"]
    assert "Is the answer to" not in str(scripted.judged[asked:])


@pytest.mark.usefixtures("cache")
@pytest.mark.parametrize(
    ("text", "problem"), [("Lunch is at noon.", "no relevant passage"), (WARRANTY, "supports")]
)
def test_what_the_files_do_not_say_is_not_published(console, scripted, ada, text, problem):
    scripted.background = lambda _: "Its warranty is 12 months."
    upload(ada, "pump.txt", text, base := new_base(ada))
    console.run(f"PublishedQuestion.objects.create(question={QUESTION!r}, base_id={base!r}).pk")
    console.run(
        "from chatapp.answers.jobs import warm\n"
        "from chatapp.base.jobs.registry import enqueue\n"
        "enqueue(warm, key='now')"
    )
    rows = "list(PublishedAnswer.objects.values_list('text', 'problem'))"
    published, why = wait_until(lambda: console.run(rows), timeout=120, pause=0.2)[0]
    assert not published
    assert problem in why
