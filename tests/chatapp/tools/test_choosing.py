"""Which models choose tools unasked."""

import asyncio
from concurrent.futures import Future

import pytest

from chatapp.llm.cards import ModelCard, Server
from chatapp.policies.models import Policy
from chatapp.tools import choosing, measure, shortlist, toolbox
from chatapp.tools.interpreter import Interpreter
from chatapp.tools.models import McpServer, ToolSettings
from chatapp.tools.web.tools import Search
from tests.chatapp.tools.test_loop import asked_about, statuses, upload
from tests.support.judge import judged, trust
from tests.support.scripted_engine import Call, Refusal, Reply, wait_until
from tests.support.tool_servers import web_site

CHART = "Zeichne ein Balkendiagramm dieser Umsätze."
CASES = {case.question: case for case in choosing.cases()}


def chooser(needless=0, missed=0):
    """A model that errs in so many of the check's first cases."""
    unneeded = [case for case in CASES.values() if not case.accepted][:needless]
    needed = [case for case in CASES.values() if case.accepted][missed:]

    def reply(body):
        case = CASES.get(body["messages"][-1]["content"])
        if case not in unneeded + needed:
            return "I see."
        arguments = {name: values[0] for name, values in (case.accepted or {}).items()}
        return Reply(Call(case.function.name, arguments))

    return reply


@pytest.fixture
def checked(ada, scripted, console):
    """Has the model give its first reply, and returns its score."""

    def check(model):
        console.run("ToolSettings.objects.all().delete()[0]")
        scripted.background = model
        ada.ask(ada.new_chat(), "Hello")
        assert "tools" not in scripted.turns[-1]
        (score,) = wait_until(lambda: console.run("ToolSettings.current().checks")).values()
        return score

    yield check
    console.run("ToolSettings.objects.all().delete()[0]")


@judged
def test_a_model_that_passes_chooses_where_a_tool_may_help(ada, scripted, console, checked):
    assert checked(chooser(needless=2, missed=3))["passed"]
    ada.ask(ada.new_chat(), "Why is the sky blue?")
    assert sum("tools" in body for body in scripted.idle_work) == len(CASES)
    assert ["tools" in turn for turn in scripted.turns] == [False, False]

    trust(console)  # with no question, so the model is told of the tool
    scripted.script(Reply(Call("python", {"code": "print('told')"})), "Fertig.")
    assert ada.ask(ada.new_chat(), CHART)["tool_calls"][0]["result"] == "told"
    assert [tool["function"]["name"] for tool in scripted.turns[-1]["tools"]] == ["python"]

    trust(console, "tool")
    scripted.verdict = lambda material: "draws charts" in material and "Umsätze" in material
    scripted.script("print('drawn')", "Fertig.", "Nein.")
    used, unused = (ada.ask(ada.new_chat(), text) for text in (CHART, "Zeichne ein Diagramm."))
    assert (used["tool_calls"][0]["result"], used["content"]) == ("drawn", "Fertig.")
    assert (unused["tool_calls"], unused["content"]) == ([], "Nein.")
    assert not any("tools" in turn for turn in scripted.turns[-3:])

    console.run("ToolSettings.change(follows_measure=False)")
    scripted.script("Nur Worte.")
    assert ada.ask(ada.new_chat(), CHART)["content"] == "Nur Worte."
    assert "tools" not in scripted.turns[-1]


@judged
@pytest.mark.parametrize(
    ("model", "asked", "detail"),
    [
        (chooser(needless=3), 5, "3 needless"),
        (chooser(missed=4), 8, "4 wrong or missing"),
        (lambda _: Refusal(400, "No tools here."), 1, "No tools here."),
    ],
)
def test_the_check_ends_once_a_model_cannot_pass(ada, scripted, checked, model, asked, detail):
    assert detail in checked(model)["detail"]
    assert sum("tools" in body for body in scripted.idle_work) == asked
    scripted.script("Nur Worte.")
    assert ada.ask(ada.new_chat(), CHART)["content"] == "Nur Worte."
    assert "tools" not in scripted.turns[-1]


def test_a_measured_model_follows_its_figures_and_needs_no_check(db, monkeypatch):
    monkeypatch.setattr(choosing.judges, "is_off", lambda: False)
    for name, score in choosing.MEASURED.items():
        box = toolbox.for_reply(Policy(), ModelCard(name, 8192), None)
        assert (box.on_demand, box.wants_check) == (score.passed, False)
    assert choosing.is_due(ModelCard("unknown", 8192), ToolSettings())
    assert [
        measure.passes(*shares) for shares in ((21 / 30, 6 / 30), (20 / 30, 0), (1, 7 / 30))
    ] == [
        True,
        False,
        False,
    ]


def test_an_external_model_that_has_passed_is_told_of_the_tools(db, monkeypatch):
    monkeypatch.setitem(choosing.MEASURED, "big", choosing.Score("big", True, ""))
    model = ModelCard("big", 8192, Server("http://127.0.0.1", None, "big", external=True))
    toolbox.refresh()
    box = toolbox.for_reply(Policy(), model, None)
    assert [tool.function.name for tool in box.offered] == ["calculator", "python"]


@pytest.mark.parametrize(
    ("message", "listed"),
    [
        ("Dibuja un gráfico de barras con las ventas.", "python"),
        ("Draw a bar chart of our sales: North 12, South 30, West 21.", "python"),
        ("明天上海的天气怎么样？", "web_search"),
        ("Schreib ein Gedicht über den Herbst.", None),
        ("Sam buys 3 packs of 12 pens and loses 5. How many are left?", None),
    ],
)
async def test_the_shortlist_goes_by_meaning_in_any_language(message, listed, monkeypatch):
    monkeypatch.setattr(shortlist, "_SECONDS", 60)
    pending = shortlist.prepare([Interpreter.examples, Search.examples])
    await asyncio.gather(*map(asyncio.wrap_future, pending))
    found = await shortlist.by_meaning([Interpreter(), Search("", None)], message)
    assert next((tool.name for tool in found), None) == listed


async def test_no_message_waits_for_the_examples(monkeypatch):
    begun = []
    monkeypatch.setattr(shortlist, "_vectors", {})
    monkeypatch.setattr(
        shortlist.embedder.default, "submit", lambda texts, **_: begun.append(texts) or Future()
    )
    for _ in range(2):
        assert await shortlist.by_meaning([Interpreter()], CHART) == []
    assert begun[1:] == [Interpreter.examples]


def test_a_passing_model_costs_no_more_queries(db, monkeypatch, django_assert_num_queries):
    monkeypatch.setitem(choosing.MEASURED, "good", choosing.Score("good", True, ""))
    monkeypatch.setattr(toolbox, "_remembered", [])
    server = McpServer.objects.create(name="notes")
    server.tools.create(name="count", parameters={}, read_only=True)
    toolbox.refresh()
    server.delete()
    for name in ("unknown", "good"):
        with django_assert_num_queries(1):
            box = toolbox.for_reply(Policy(), ModelCard(name, 8192), None)
    assert "notes__count" in box.tools
    assert "notes__count" not in toolbox.confirmed(box, Policy()).tools


@judged
def test_a_call_that_nobody_picked_asks_before_it_can_carry_a_file_or_memory_out(
    ada, scripted, console, checked
):
    news = "What is the latest news?"

    def script():
        scripted.script('{"query": "skerry"}', "Done.")

    def declined(**more):
        script()
        sent = ada.call("POST", f"conversations/{ada.new_chat()}/messages", content=news, **more)
        ada.call("POST", asked_about(ada, sent["reply_id"]), approve=False)
        return statuses(ada.message_when(sent["reply_id"], lambda m: m["status"] == "complete"))

    assert checked(chooser())["passed"]
    trust(console, "tool")
    scripted.verdict = lambda material: "Searches the web" in material
    with web_site() as site:
        console.run(f"ToolSettings.change(searxng_url={site.url!r})")
        file = upload(ada, "plans.txt", b"We buy the Skerry in May.")
        wait_until(lambda: ada.call("GET", f"files/{file}")["status"] == "ready")
        assert declined(file_ids=[file]) == ["declined"]
        memory = ada.call("POST", "memories", text="I live on the Skerry.")["id"]
        try:
            assert (declined(), site.asked) == (["declined"], [])
            scripted.script("Done.")
            assert statuses(ada.ask(ada.new_chat(), news, tool="web_search")) == ["complete"]
        finally:
            ada.call("DELETE", f"memories/{memory}")
        script()
        assert statuses(ada.ask(ada.new_chat(), news)) == ["complete"]
