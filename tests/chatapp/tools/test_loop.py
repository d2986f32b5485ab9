"""Tools in a turn of the running app. The engine is scripted, and the tools are real."""

import json
from itertools import pairwise
from uuid import uuid4

from chatapp.conversations import steps
from tests.chatapp.stacks import on_both
from tests.support.scripted_engine import Break, Call, Gate, Refusal, Reply, wait_until

ADD_NOTE = Reply(Call("notes__add_note", {"text": "Buy oil"}))


def calculate(expression):
    return Reply(Call("calculator", {"expression": expression}))


def statuses(message):
    return [step["status"] for step in message["tool_calls"]]


def asked_about(person, reply_id):
    asking = person.message_when(reply_id, lambda m: "awaiting_approval" in statuses(m))
    return f"tool-calls/{asking['tool_calls'][-1]['id']}/decision"


def upload(person, name, content):
    return person.post("api/files", files={"file": (name, content)}).json()["id"]


def test_plain_arithmetic_needs_no_model(ada, chat, scripted):
    reply = ada.ask(chat, "What is 1234 * 5678?")
    assert (reply["content"], statuses(reply)) == ("1234 × 5678 = 7006652", ["complete"])
    assert ada.ask(chat, "1/0")["content"] == "Division by zero is undefined."
    assert scripted.turns == []

    assert ada.ask(chat, "2 + 2", tool="none")["tool_calls"] == []
    assert "tools" not in scripted.turns[0]


def test_a_picked_calculator_shows_its_reading_or_what_is_ambiguous(ada, chat, scripted):
    def reply_to(message):
        return ada.ask(chat, message, tool="calculator")["content"]

    assert reply_to("75-28") == "75 - 28 = 47"
    assert reply_to("100 divided by 10% of 50") == "100 / (10% of 50) = 20"
    assert "(a/b) × c or a/(b × c)" in reply_to("6/2(1+2)")
    assert scripted.turns == []

    scripted.script('{"expression": "1987 - 1249"}', "That is 748.")
    assert reply_to("Take 1249 from 1987").endswith("calculator's result: 1987 - 1249 = 738")
    request = scripted.turns[0]["messages"][-1]["content"].removeprefix("Take 1249 from 1987")
    assert not any(map(str.isdigit, request)), "There is an example to copy."


def test_the_model_can_mend_a_failed_call_and_prompts_only_grow(ada, chat, scripted):
    wrong = Reply("Let me see.", Call("calculator", {"sum": "6*7"}))
    scripted.script(wrong, calculate("6 * seven"), calculate("6 * 7"), "It is 42.", "Welcome.")
    reply = ada.ask(chat, "Six boxes of seven?", tool="auto")
    assert reply["content"] == "Let me see.\n\nIt is 42."
    assert statuses(reply) == ["failed", "failed", "complete"]

    ada.ask(chat, "Thanks", tool="auto")
    prompts = [turn["messages"] for turn in scripted.turns]
    assert "'expression' is a required property" in prompts[1][-1]["content"]
    assert "'seven' is not understood" in prompts[2][-1]["content"]
    assert prompts[3][-1]["content"] == "6 * 7 = 42"
    for earlier, later in pairwise(prompts):
        assert later[: len(earlier)] == earlier


def test_the_loop_is_bounded(ada, chat, scripted):
    scripted.script(*(calculate(f"{n} + 1") for n in range(7)))
    reply = ada.ask(chat, "Count on.", tool="auto")
    assert (reply["status"], len(reply["tool_calls"])) == ("complete", 6)
    assert reply["content"] == "5 + 1 = 6"
    assert [turn.get("tool_choice") for turn in scripted.turns] == [None] * 6 + ["none"]


def test_a_model_that_repeats_a_call_must_answer(ada, chat, scripted):
    scripted.script(calculate("1 + 1"), calculate("1 + 1"), "Two.")
    assert statuses(ada.ask(chat, "One and one?", tool="auto")) == ["complete"]
    assert scripted.turns[-1]["tool_choice"] == "none"


def test_a_server_that_refuses_tools_still_answers(ada, chat, scripted):
    scripted.script(Refusal(400, "No tools here."), "Hello.")
    assert ada.ask(chat, "Hi", tool="auto")["content"] == "Hello."


def test_a_chosen_tool_gets_constrained_arguments_after_the_cached_prompt(ada, chat, scripted):
    scripted.script('{"expression": "3 * 12"}', "36 eggs.")
    reply = ada.ask(chat, "Three dozen eggs?", tool="calculator")
    assert reply["tool_calls"][0]["result"] == "3 * 12 = 36"
    asking = scripted.turns[0]
    assert asking["response_format"]["json_schema"]["schema"]["required"] == ["expression"]
    assert asking["messages"][-1]["content"].startswith("Three dozen eggs?")
    assert "tools" not in asking


def test_the_admin_names_the_models_that_choose(ada, chat, scripted, console, servers):
    console.run("ToolSettings.objects.update(automatic_models='script*')")
    try:
        ada.ask(chat, "Hi")
        ada.call("POST", f"conversations/{chat}/warm")
        warming = wait_until(lambda: [b for b in scripted.idle_work if b["max_tokens"] == 0])
    finally:
        console.run("ToolSettings.objects.update(automatic_models='')")
    assert len(scripted.turns[0]["tools"]) == 6
    assert warming[0]["tools"] == scripted.turns[0]["tools"]


def test_a_policy_decides_which_tools_there_are(console, scripted):
    person = console.member(policy={"tools": "calculator"})
    chat = person.new_chat()
    assert [tool["name"] for tool in person.call("GET", "tools")["items"]] == ["calculator"]
    assert person.post("api/tools/python/run", json={"code": "1"}).status_code == 403
    forced = person.post(
        f"api/conversations/{chat}/messages", json={"content": "x", "tool": "python"}
    )
    assert "not available to you" in forced.json()["message"]

    scripted.script(Reply(Call("python", {"code": "print(1)"})), "Sorry.")
    (step,) = person.ask(chat, "Run something.", tool="auto")["tool_calls"]
    assert step["result"] == "Error: That tool is not available. These are: calculator."


def test_arguments_and_results_pass_moderation(console, scripted):
    person = console.member(lists={"block": "zorblax"})
    hidden, plain = ({"code": f"print({text})"} for text in ("'zorb' + 'lax'", "'zorblax'"))
    scripted.script(Reply(Call("python", hidden)), Reply(Call("python", plain)), "No.")
    reply = person.ask(person.new_chat(), "Print a word.", tool="auto")
    assert statuses(reply) == ["failed", "failed"]
    assert "zorblax" not in json.dumps([reply, scripted.turns])


@on_both
def test_python_sees_the_chats_files_and_what_it_makes_is_kept(ada, eve, chat, scripted):
    table = upload(ada, "sales.csv", b"town,sold\nOslo,3\nBern,4\n")
    good = "rows = open('sales.csv').read()\nopen('out.txt', 'w').write('made')\nprint(rows)"
    scripted.script("print(rows)", good, "Done.")
    reply = ada.ask(chat, "Show the rows.", tool="python", file_ids=[table])
    failed, step = reply["tool_calls"]
    assert "NameError" in failed["result"]
    assert "'sales.csv'" in scripted.turns[0]["messages"][-2]["content"]
    assert "Bern,4" in step["result"]
    made = f"api/files/{step['files'][0]['file_id']}/content"
    assert (ada.get(made).text, eve.get(made).status_code) == ("made", 404)

    program = {"code": "import os; sorted(os.listdir())", "message_id": reply["id"]}
    assert ada.call("POST", "tools/python/run", **program)["output"] == "['out.txt', 'sales.csv']"
    assert eve.post("api/tools/python/run", json=program).status_code == 404

    ada.call("DELETE", f"files/{table}")
    assert "Bern" not in json.dumps(ada.message(reply["id"]))


def test_a_search_is_cited_even_if_the_reply_was_interrupted(ada, chat, scripted, servers):
    servers.site.asked.clear()
    scripted.script(
        Reply("The Skerry lighthouse ", Break(), "was first lit in 1874 and stands 41 metres tall.")
    )
    reply = ada.ask(chat, "When was the Skerry lighthouse lit?", tool="web_search")
    assert [citation["url"] for citation in reply["citations"]] == [f"{servers.site.url}/skerry"]
    assert "Boats leave on Fridays." in reply["tool_calls"][0]["result"]  # its page is gone
    assert sum(path.startswith("/search") for path in servers.site.asked) == 1


def test_an_address_that_the_model_made_up_needs_approval(ada, chat, scripted, servers):
    servers.site.asked.clear()
    given, made_up = f"{servers.site.url}/skerry", f"{servers.site.url}/?chat=private"
    scripted.script(*(Reply(Call("read_page", {"url": url})) for url in (given, made_up)), "Fine.")
    reply = ada.say(chat, f"Read {given}.", tool="auto")
    ada.call("POST", asked_about(ada, reply), approve=False)
    assert statuses(ada.finished(reply)) == ["complete", "declined"]
    assert servers.site.asked == ["/skerry"]


def test_only_a_call_that_changes_things_waits_for_its_person(ada, eve, chat, scripted, notes):
    count = Reply(Call("notes__count_notes", {}))
    scripted.script(count, ADD_NOTE, count, "Added.")
    reply = ada.say(chat, "Note that we need oil.", tool="auto")
    decision = asked_about(ada, reply)
    assert eve.post(f"api/{decision}", json={"approve": True}).status_code == 404
    assert notes.notes == []
    ada.call("POST", decision, approve=True)
    results = [step["result"] for step in ada.finished(reply)["tool_calls"]]
    assert results == ["There are 0 notes.", "The note was added.", "There are 1 notes."]
    assert notes.notes == ["Buy oil"]


def test_a_question_ends_with_stop_and_returns_with_continue(ada, chat, scripted, console, notes):
    scripted.script(ADD_NOTE, "As you wish.")
    reply = ada.say(chat, "Note that we need oil.", tool="auto")
    decision = asked_about(ada, reply)
    ada.call("POST", f"messages/{reply}/stop")
    wait_until(lambda: not console.run("Approval.objects.exists()"))
    ada.call("POST", f"messages/{reply}/continue")
    wait_until(lambda: ada.post(f"api/{decision}", json={"approve": False}).is_success, pause=0.1)
    assert (statuses(ada.finished(reply)), notes.notes) == (["declined"], [])


def test_after_a_crash_a_call_with_side_effects_is_not_repeated(app, ada, chat, scripted, notes):
    notes.stalls = True
    scripted.script(ADD_NOTE, ADD_NOTE, "Please check the list.")
    reply = ada.say(chat, "Note that we need oil.", tool="auto")
    ada.call("POST", asked_about(ada, reply), approve=True)
    wait_until(lambda: notes.notes)
    web = app.child("web")
    web.kill()
    wait_until(lambda: not web.is_running())
    ended = ada.finished(reply)
    assert (statuses(ended), ended["content"]) == (["interrupted"], "Please check the list.")
    assert "may or may not have taken effect" in scripted.turns[-1]["messages"][-1]["content"]
    assert notes.notes == ["Buy oil"]


def test_later_turns_know_of_a_call_whose_reply_was_stopped_before_any_word(
    ada, chat, scripted, notes
):
    scripted.script(ADD_NOTE, Reply(Gate()), "Yes.")
    reply = ada.say(chat, "Note that we need oil.", tool="auto")
    ada.call("POST", asked_about(ada, reply), approve=True)
    ada.message_when(reply, lambda message: statuses(message) == ["complete"])
    wait_until(lambda: len(scripted.turns) == 2)
    ada.call("POST", f"messages/{reply}/stop")
    ada.ask(chat, "Is it done?", tool="auto")
    before, after = (turn["messages"] for turn in scripted.turns[1:])
    assert after[: len(before)] == before
    assert [message["role"] for message in after[-3:]] == ["tool", "assistant", "user"]


def test_only_a_call_that_can_change_something_is_in_doubt_when_stopped(ada, chat, scripted, notes):
    scripted.script(ADD_NOTE, Reply(Call("notes__count_notes", {})), "One.")
    reply = ada.say(chat, "Note that we need oil, and count.", tool="auto")
    ada.call("POST", asked_about(ada, reply), approve=True)
    made = ada.finished(reply)["tool_calls"]
    stopped = steps.read(step | {"status": "running", "result": ""} for step in made)
    told = [message.content for message in steps.unfold("", stopped) if message.role == "tool"]
    assert ["took effect" in text for text in told] == [True, False]


def test_continuing_an_imported_reply_makes_none_of_its_calls(ada, chat, scripted, console, notes):
    reply = ada.ask(chat, "Hello")["id"]
    step = {"id": str(uuid4()), "name": "notes__count_notes", "title": "Count", "arguments": {}}
    console.run(f"Message.objects.filter(id={reply!r}).update(tool_calls=[{step}])")
    console.run(f"Turn.objects.filter(reply={reply!r}).delete()[0]")  # as after an import
    ada.call("PATCH", f"conversations/{chat}", settings={"tool": "auto"})
    ada.call("POST", f"messages/{reply}/continue")
    assert statuses(ada.finished(reply)) == ["interrupted"]


def test_a_temporary_chat_asks_before_every_change(ada, scripted, console, notes):
    scripted.script(ADD_NOTE)
    adding = "McpTool.objects.filter(name='add_note')"
    console.run(f"{adding}.update(asks=False)")
    try:
        with ada.socket() as tab:
            messages = [{"role": "user", "content": "Go"}]
            tab.send("temporary", id=str(uuid4()), tool="auto", messages=messages)
            step = tab.next("steps", lambda event: statuses(event) != ["pending"])
    finally:
        console.run(f"{adding}.update(asks=True)")
    assert (statuses(step), notes.notes) == (["awaiting_approval"], [])


def test_a_temporary_chat_has_tools_and_stores_nothing_of_them(app, ada, scripted, notes):
    code = "open('a.txt', 'w').write('bilby')"
    scripted.script(Reply(Call("python", {"code": code})), ADD_NOTE, "Done.")
    reply = str(uuid4())
    with ada.socket() as tab:
        tab.send("temporary", id=reply, tool="auto", messages=[{"role": "user", "content": "Go"}])
        asking = tab.next("steps", lambda event: "awaiting_approval" in statuses(event))
        ada.call("POST", f"tool-calls/{asking['tool_calls'][1]['id']}/decision", approve=True)
        ended = tab.ended(reply)
    assert statuses(ended) == ["complete", "complete"]
    assert ended["tool_calls"][0]["files"][0]["base64"] == "YmlsYnk="
    assert app.files_with("bilby") == []


def test_a_reply_that_a_tool_shaped_is_not_given_again(console, scripted, servers):
    person = console.member()
    console.run("CacheSettings.objects.update(lifetime_hours=1)")
    try:
        for _ in range(2):
            reply = person.ask(person.new_chat(), "How tall is the Skerry?", tool="web_search")
            assert (statuses(reply), reply["trace"]["from_cache"]) == (["complete"], False)
    finally:
        console.switch_answer_cache_off()
