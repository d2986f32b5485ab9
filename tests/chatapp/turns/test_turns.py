import pytest

from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Break, Fail, Gate, Refusal, Reply, wait_until


def said(request):
    return [message["content"] for message in request["messages"]]


def begun(person, reply):
    return person.message_when(reply, lambda message: message["content"])


@on_both
def test_a_reply_is_acknowledged_at_once_then_grows_and_ends_with_its_trace(ada, scripted, chat):
    gate = Gate()
    scripted.script(Reply("\n\nOne two ", gate, "three", cached_tokens=2))
    sent = ada.call("POST", f"conversations/{chat}/messages", content="Count to three")
    assert ada.message(sent["message_id"])["content"] == "Count to three"
    growing = ada.message_when(sent["reply_id"], lambda message: message["content"] == "One two ")
    assert (growing["status"], growing["parent_id"]) == ("streaming", sent["message_id"])
    gate.open()

    reply = ada.finished(sent["reply_id"])
    assert (reply["content"], reply["status"]) == ("One two three", "complete")
    assert (reply["model"], reply["finish_reason"]) == ("scripted", "stop")
    trace = reply["trace"]
    counts = ("prompt_tokens", "cached_tokens", "completion_tokens", "context_length")
    assert [trace[name] for name in counts] == [4, 2, 4, 8192]
    assert (trace["from_cache"], trace["recalled"]) == (False, [])
    stages = {"queued", "moderation", "answer_cache", "history", "reading", "writing"}
    assert set(trace["stages"]) == stages
    assert trace["first_token_ms"] > trace["stages"]["reading"] > 0
    assert trace["tokens_per_second"] > 0


def test_instructions_and_settings_layer_from_person_to_message(app, scripted):
    person = app.create_person("layered")
    person.call("PATCH", "preferences", instructions="Be kind.", temperature=0.1, top_p=0.5)
    kept = person.call("PATCH", "preferences", max_tokens=70, model="since-removed")
    assert (kept["instructions"], kept["top_p"]) == ("Be kind.", 0.5)
    project = person.call("POST", "projects", name="P", instructions="Use French.")
    chat = person.new_chat(project_id=project["id"], settings={"temperature": 0.2})
    person.call("PATCH", f"conversations/{chat}", settings={"max_tokens": 80})
    person.ask(chat, "one")
    person.ask(chat, "two", temperature=0, model="default")
    person.call("PATCH", f"conversations/{chat}", settings={"temperature": None})
    person.ask(chat, "three")

    names = ("model", "temperature", "top_p", "max_tokens")
    assert [[turn[name] for name in names] for turn in scripted.turns] == [
        ["scripted", temperature, 0.5, 80] for temperature in (0.2, 0, 0.1)
    ]
    assert scripted.turns[0]["messages"][0] == {
        "role": "system",
        "content": "Be kind.\n\nUse French.",
    }
    plain = {"quick": False, "think": None, "temperature": 0.6, "top_p": 0.9, "replaces": []}
    offered = [{"id": "scripted", "context_length": 8192, "foreign": False} | plain]
    assert person.call("GET", "models") == {"items": offered}


def test_each_person_has_their_own_cache_salt(ada, eve, scripted):
    for person in (ada, ada, eve):
        person.ask(person.new_chat(), "The same words")
    first, second, strangers = (turn["cache_salt"] for turn in scripted.turns)
    assert first == second != strangers
    assert not any(turn.get("cache_salt_from") for turn in scripted.turns)


def test_a_reply_cut_at_max_tokens_is_complete_and_can_be_continued(ada, scripted, chat):
    scripted.script("one two three four five")
    reply = ada.ask(chat, "Count", max_tokens=2)
    assert (reply["content"], reply["status"], reply["finish_reason"]) == (
        "one two ",
        "complete",
        "length",
    )
    for expected, reason in [
        ("one two three four ", "length"),
        ("one two three four five", "stop"),
    ]:
        ada.call("POST", f"messages/{reply['id']}/continue")
        reply = ada.finished(reply["id"])
        assert (reply["content"], reply["finish_reason"]) == (expected, reason)
    assert (reply["trace"]["prompt_tokens"], reply["trace"]["completion_tokens"]) == (2, 5)
    ada.ask(chat, "Next")
    assert ada.post(f"api/messages/{reply['id']}/continue").status_code == 409


def test_continuing_a_reply_that_filled_the_context_slides_the_history(ada, scripted, chat):
    words = [f"w{number} " for number in range(500)]
    scripted.context = 600
    try:
        scripted.script("earlier " * 200, Reply(*words))
        ada.ask(chat, "First")
        reply = ada.ask(chat, "Second", max_tokens=10_000)
        assert reply["finish_reason"] == "length"
        ada.call("POST", f"messages/{reply['id']}/continue")
        assert ada.finished(reply["id"])["content"] == "".join(words)
    finally:
        scripted.context = 8192


def test_a_reply_that_alone_filled_the_context_goes_on_from_its_end(ada, scripted, chat):
    scripted.context = 600
    try:
        scripted.script("".join(f"w{number} " for number in range(700)), "and the rest.")
        cut = ada.ask(chat, "Count", max_tokens=10_000)
        ada.call("POST", f"messages/{cut['id']}/continue")
        reply = ada.finished(cut["id"])
    finally:
        scripted.context = 8192
    assert (reply["status"], reply["content"]) == ("complete", cut["content"] + "and the rest.")
    question, reread = said(scripted.turns[-1])
    assert question == "Count"
    assert cut["content"].endswith(reread)
    assert len(reread.split()) > 250


@on_both
def test_a_queued_message_waits_for_the_reply_before_it(ada, scripted, chat):
    gate = Gate()
    scripted.script(Reply("First ", gate, "reply"), "Second reply")
    first = ada.say(chat, "one")
    second, third = ada.say(chat, "two"), ada.say(chat, "never mind")
    begun(ada, first)
    assert ada.message(second)["waiting"]["reason"] == "previous_reply"
    for reply, status in [(first, 409), (third, 204)]:
        assert ada.delete(f"api/messages/{ada.message(reply)['parent_id']}").status_code == status
    gate.open()
    ada.finished(second)
    assert ada.thread(chat) == ["one", "First reply", "two", "Second reply"]
    assert [said(turn) for turn in scripted.turns] == [["one"], ["one", "First reply", "two"]]


def test_stopping_a_queued_message_does_not_let_the_next_overtake(ada, scripted, chat):
    gate = Gate()
    scripted.script(Reply("First ", gate, "reply"))
    _, second, third = (ada.say(chat, text) for text in ("one", "two", "three"))
    gate.wait_reached()
    ada.call("POST", f"messages/{second}/stop")
    ada.ask(ada.new_chat(), "A later turn, so the runner has looked again")
    assert ada.message(third)["status"] == "queued"
    gate.open()
    ada.finished(third)
    assert "First reply" in said(scripted.turns[-1])


@on_both
def test_stop_keeps_the_text_and_ends_the_engines_work(ada, scripted, chat):
    scripted.script(Reply("So far ", Gate(), "never"))
    reply = ada.say(chat, "Go")
    ada.message_when(reply, lambda message: message["content"] == "So far ")
    for _ in range(2):
        stopped = ada.call("POST", f"messages/{reply}/stop")
        assert (stopped["status"], stopped["content"]) == ("stopped", "So far ")
    wait_until(lambda: scripted.disconnects, "the engine's work to end")
    ada.message_when(reply, lambda message: message["trace"]["completion_tokens"] == 2)


def test_stop_before_the_first_token_ends_the_engines_work(ada, scripted, chat):
    scripted.script(Reply(gate := Gate(), "never"))
    reply = ada.say(chat, "Go")
    gate.wait_reached()
    assert ada.call("POST", f"messages/{reply}/stop")["status"] == "stopped"
    wait_until(lambda: scripted.disconnects, "the engine's work to end")


def test_stop_while_the_model_loads_means_that_it_is_never_asked(ada, scripted, chat):
    scripted.not_ready = "Loading"
    reply = ada.say(chat, "Stopped")
    ada.message_when(reply, lambda message: message["waiting"])
    assert ada.call("POST", f"messages/{reply}/stop")["waiting"] is None
    later = ada.say(chat, "Answered")
    ada.message_when(later, lambda message: message["waiting"])
    scripted.not_ready = None
    ada.finished(later)
    assert ["Answered" in said(turn)[-1] for turn in scripted.turns] == [True]


@on_both
def test_deleting_the_chat_mid_reply_ends_the_engines_work(ada, scripted, chat):
    scripted.script(Reply("So far ", Gate()))
    begun(ada, ada.say(chat, "Go"))
    ada.say(chat, "Queued")
    ada.call("DELETE", f"conversations/{chat}")
    wait_until(lambda: scripted.disconnects, "the engine's work to end")


def test_a_broken_stream_goes_on_with_the_same_seed_and_what_is_left_of_max_tokens(
    ada, scripted, chat
):
    scripted.script(Reply("one two ", Break(), "three four five", cached_tokens=2))
    reply = ada.ask(chat, "Count", max_tokens=4)
    assert (reply["content"], reply["status"]) == ("one two three four ", "complete")
    assert reply["trace"]["cached_tokens"] == 0  # its own first try had put them there
    first, second = scripted.turns
    assert (second["seed"], second["max_tokens"], said(second)[-1]) == (
        first["seed"],
        2,
        "one two ",
    )


def test_three_failed_tries_keep_the_text_and_retry_finishes_it(ada, scripted, chat):
    scripted.script(Reply("a ", Break()), Reply("b ", Break()), Reply("c ", Fail("Out of memory.")))
    reply = ada.ask(chat, "Go")
    assert (reply["status"], reply["content"], len(scripted.turns)) == ("failed", "a b c ", 3)
    assert reply["error"] == "The reply failed after 3 tries. Out of memory."
    scripted.script("d")
    ada.call("POST", f"messages/{reply['id']}/continue")
    reply = ada.finished(reply["id"])
    assert (reply["status"], reply["content"], reply["error"]) == ("complete", "a b c d", "")


@pytest.mark.parametrize(
    ("refusal", "status", "requests"),
    [(Refusal(429), "complete", 2), (Refusal(400, "Bad template."), "failed", 1)],
)
def test_a_full_queue_is_waited_out_and_a_refusal_is_not(
    ada, scripted, chat, refusal, status, requests
):
    scripted.script(refusal)
    assert (ada.ask(chat, "Go")["status"], len(scripted.turns)) == (status, requests)


def test_warming_reads_the_start_of_the_next_prompt_at_idle_priority(ada, scripted, chat):
    ada.ask(chat, "Hello")
    ada.call("POST", f"conversations/{chat}/warm")
    (warming,) = wait_until(
        lambda: [body for body in scripted.idle_work if body["max_tokens"] == 0]
    )
    ada.ask(chat, "Next")
    assert warming["messages"] == scripted.turns[-1]["messages"][:-1]
    assert warming["cache_salt"] == scripted.turns[-1]["cache_salt"]
