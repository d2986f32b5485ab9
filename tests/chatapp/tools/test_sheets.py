"""Python and the sheets of a chat's knowledge bases."""

import json
from uuid import uuid4

import pytest

from tests.chatapp.knowledge.library import new_base, send, settled, upload, workbook

LIST = "import os; print(sorted(os.listdir()))"


@pytest.fixture
def library(ada, eve, console):
    """Ada's, shared with Eve: its id, and its sheet's."""
    team = console.run(f"""
        from django.contrib.auth.models import Group
        team = Group.objects.create(name={uuid4().hex!r})
        team.user_set.set(User.objects.filter(username__in=["ada", "eve"]))
        team.pk
    """)
    base = new_base(ada)
    console.run(f"KnowledgeBase.objects.get(pk={base!r}).groups.add({team})")
    upload(ada, "notes.txt", "Sales rose.", base)
    return base, upload(ada, "sales.csv", "town,sold\nOslo,3\nBern,4\n", base)


def test_python_reads_a_shared_sheet_until_it_is_deleted(ada, eve, scripted, library):
    base, sheet = library
    scripted.script("open('sale.csv')", "print(open('sales.csv').read())", "Seven.")
    reply = eve.ask(eve.new_chat(), "Total sold?", tool="python", vector_store_ids=[base])
    lost, found = reply["tool_calls"]
    assert "in its folder: 'sales.csv'." in scripted.turns[0]["messages"][-2]["content"]
    assert lost["result"].endswith("The files in its folder: 'sales.csv'.")
    assert "Bern,4" in found["result"]

    ada.call("DELETE", f"files/{sheet}")
    assert "Bern,4" not in json.dumps(eve.message(reply["id"])["tool_calls"])


def test_python_has_a_sheet_only_while_the_person_may_read_it(eve, console, library):
    base, _ = library

    def seen(reply):
        return eve.call("POST", "tools/python/run", code=LIST, message_id=reply["id"])["output"]

    reply = eve.ask(eve.new_chat(), "Hello", vector_store_ids=[base])
    assert (seen(reply), seen(eve.ask(eve.new_chat(), "Hello"))) == ("['sales.csv']", "[]")
    console.run(f"KnowledgeBase.objects.get(pk={base!r}).groups.clear()")
    assert seen(reply) == "[]"


def test_a_temporary_chat_has_the_sheets_too(eve, scripted, library):
    reply, messages = str(uuid4()), [{"role": "user", "content": f"```python\n{LIST}\n```"}]
    with eve.socket() as tab:
        asked = {"tool": "python", "vector_store_ids": [library[0]], "messages": messages}
        tab.send("temporary", id=reply, **asked)
        assert tab.ended(reply)["tool_calls"][0]["result"] == "['sales.csv']"


def test_python_gets_a_shared_workbooks_tables_and_not_its_hidden_sheet(ada, eve, library):
    base, _ = library
    book = upload(ada, "book.xlsx", workbook(), base)
    code = f"{LIST}; print(open('book - Spring.csv').read())"

    def seen(person, **given):
        reply = person.ask(person.new_chat(), "Hello", **given)
        return person.call("POST", "tools/python/run", code=code, message_id=reply["id"])["output"]

    table = "\ntown,sold\nOslo,3\nBern,4"
    assert seen(eve, vector_store_ids=[base]) == f"['book - Spring.csv', 'sales.csv']{table}"
    assert seen(eve, file_ids=[book]) == f"['book - Spring.csv']{table}"
    assert seen(ada, file_ids=[book]) == f"['book - Spring.csv', 'book.xlsx']{table}"


def test_python_is_told_of_a_documents_tables_until_it_is_deleted(ada, eve, scripted, library):
    base, _ = library
    report = upload(
        ada, "a.md", "# Stock\n\n| part | left |\n|-|-|\n| nut | 7 |\n| pin | 9 |", base
    )
    scripted.script("print(open('a - Stock.csv').read())", "Sixteen.")
    reply = eve.ask(eve.new_chat(), "Plot it.", tool="python", vector_store_ids=[base])
    assert "'a - Stock.csv'" in scripted.turns[0]["messages"][-2]["content"]
    assert "pin,9" in reply["tool_calls"][0]["result"]
    ada.call("DELETE", f"files/{report}")
    assert "pin,9" not in json.dumps(eve.message(reply["id"])["tool_calls"])


def test_a_model_that_calls_python_itself_is_told_the_tables_names_once(ada, chat, scripted):
    book = upload(ada, "book.xlsx", workbook())
    ada.ask(ada.new_chat(), "Hello", file_ids=[book])
    assert "Spring.csv" not in str(scripted.turns)
    scripted.reset()
    for question, file_ids in (("Plot it.", [book]), ("Again.", [])):
        ada.ask(chat, question, tool="auto", file_ids=file_ids)
    first, second = (turn["messages"] for turn in scripted.turns)
    assert second[: len(first)] == first
    assert [str(each).count("book - Spring.csv") for each in (first, second)] == [1, 1]

    ada.call("DELETE", f"files/{book}")
    ada.ask(chat, "And now?", tool="auto")
    assert "Spring" not in str(scripted.turns[-1])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("book.xlsx", workbook(), "it has hidden content"),
        ("page.html", "<p>Pay rose.</p><p hidden>To 91000.</p>", "it has hidden content"),
        ("broken.pdf", b"%PDF-1.7 and no more", "it could not be checked"),
        ("menu.html", "<nav>Home</nav><p>Pay rose.</p><img src=a.png>", ""),
    ],
    ids=["sheet", "text", "unread", "menu"],
)
def test_a_shared_original_is_given_only_if_it_hides_nothing(
    ada, eve, console, library, name, content, cause
):
    base, _ = library
    file = settled(ada, send(ada, name, content, base).json()["id"])
    assert (file["withheld"], bool(file["omissions"] or file["error"])) == ("", True)
    withheld = eve.call("GET", f"files/{file['id']}")["withheld"]
    assert (bool(withheld), cause in withheld) == (bool(cause), True)
    programs = [console.client(each, console.key(each)) for each in ("ada", "eve")]
    for api, people in ("api", [ada, eve]), ("v1", programs):
        own, shared = (each.get(f"{api}/files/{file['id']}/content") for each in people)
        assert (own.status_code, shared.status_code) == (200, 403 if cause else 200)
        assert cause in shared.text
