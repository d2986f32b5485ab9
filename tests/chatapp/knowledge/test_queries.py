"""A question on a table gets a query, whose result the model reads and the step shows."""

import io

import docx
import openpyxl
import pytest

from tests.chatapp.knowledge.library import (
    QUESTION,
    WARRANTY,
    answered,
    handbook,
    new_base,
    upload,
    workbook,
)
from tests.support.scripted_engine import Reply

CUSTOMERS = ("Acme SA", "Granite SA", "Evergreen GmbH")
SALES = "Date,Customer,Invoice,Revenue\n" + "".join(
    f"{2023 + n % 2}-03-{n % 28 + 1:02},{CUSTOMERS[n % 3]},INV-{n},{n}\n" for n in range(700)
)
IN_2024 = {"table": "sales.csv", "select": ["SUM(Revenue)"], "where": ["Date = '2024'"]}
TOTAL = sum(range(1, 700, 2))


@pytest.fixture(scope="module")
def library(embedded):
    """A knowledge base of a long document and a long sheet, and that sheet."""
    base = new_base(embedded.ada)
    upload(embedded.ada, "handbook.md", handbook(WARRANTY), base)
    return base, upload(embedded.ada, "sales.csv", SALES, base)


@pytest.mark.parametrize("where", ["attached", "shelved"])
def test_a_total_comes_from_a_query_of_all_rows(ada, chat, scripted, library, where):
    base, sales = library
    body = {"file_ids": [sales]} if where == "attached" else {"vector_store_ids": [base]}
    scripted.plan, scripted.query = {"read": "table"}, IN_2024
    reply, prompt = answered(ada, scripted, chat, "Revenue in 2024?", f"{TOTAL:,}.", **body)
    assert f"SUM(Revenue)\n{TOTAL}\n" in prompt[-1]["content"]
    assert "INV-" not in prompt[-1]["content"]
    assert not any(message.get("tool_calls") for message in prompt)
    assert reply["content"] == f"{TOTAL:,}."
    (step,) = reply["tool_calls"]
    assert step["arguments"]["query"] == "SELECT SUM(Revenue) WHERE Date = '2024'"
    assert "The first 20 of the 350 rows used" in step["result"]
    assert "\n3 | 2024-03-02 | Granite SA | INV-1 | 1\n" in step["result"]
    assert [each["totals"] for each in reply["trace"]["coverage"]] == [True]


def test_the_model_is_shown_the_table_and_the_cells_that_are_named(ada, chat, scripted, library):
    answered(ada, scripted, chat, "Who got inv-417?", "So.", file_ids=[library[1]])
    (asked,) = scripted.queryings
    text = asked["messages"][-1]["content"]
    assert all(part in text for part in ("sales.csv", "700 rows", "Revenue: number", "INV-0"))
    assert "Invoice = 'INV-417'" in text
    assert asked["response_format"]["type"] == "json_schema"


def test_a_follow_up_is_given_the_last_query_and_the_same_result_again(
    ada, chat, scripted, library
):
    scripted.query = IN_2024
    answered(ada, scripted, chat, "Revenue in 2024?", str(TOTAL), file_ids=[library[1]])
    _, prompt = answered(ada, scripted, chat, "Again?", str(TOTAL))
    *_, before, _ = scripted.queryings[-1]["messages"]
    assert (before["role"], "Date = '2024'" in before["content"]) == ("assistant", True)
    assert str(TOTAL) in prompt[-1]["content"]


def test_another_reply_shows_the_step_without_another_query(ada, chat, scripted, library):
    scripted.query = IN_2024
    reply, _ = answered(ada, scripted, chat, "In 2024?", str(TOTAL), file_ids=[library[1]])
    scripted.script(Reply(str(TOTAL)))
    again = ada.finished(ada.call("POST", f"messages/{reply['id']}/regenerate")["id"])
    assert again["tool_calls"][0]["result"] == reply["tool_calls"][0]["result"]
    assert len(scripted.queryings) == 1


def test_a_miscopied_result_is_given_after_all(ada, chat, scripted, library):
    scripted.query = IN_2024
    reply, _ = answered(ada, scripted, chat, "In 2024?", "About 12,250.", file_ids=[library[1]])
    assert reply["content"].endswith(f"The query's result: `{TOTAL}`")


def test_the_model_may_mend_a_likely_slip(ada, chat, scripted, library):
    listing = IN_2024 | {"select": ["Revenue"]}
    scripted.query = lambda body: IN_2024 if "This lists" in str(body["messages"]) else listing
    _, prompt = answered(ada, scripted, chat, "In 2024?", str(TOTAL), file_ids=[library[1]])
    assert f"SUM(Revenue)\n{TOTAL}\n" in prompt[-1]["content"]


def test_a_query_that_fails_says_why(ada, chat, scripted, library):
    scripted.query = IN_2024 | {"select": ["SUM(Customer)"]}
    reply, prompt = answered(ada, scripted, chat, "In 2024?", "No idea.", file_ids=[library[1]])
    (step,) = reply["tool_calls"]
    assert step["status"] == "failed"
    assert "Customer holds values that are not numbers" in step["result"]
    assert step["result"] in prompt[-1]["content"]
    assert "run exactly" not in prompt[-1]["content"]


def test_a_question_that_a_passage_answers_gets_no_query(ada, chat, scripted, library):
    reply, prompt = answered(ada, scripted, chat, QUESTION, "So.", vector_store_ids=[library[0]])
    assert WARRANTY in prompt[-1]["content"]
    assert (scripted.queryings, reply["tool_calls"]) == ([], [])


def test_a_documents_table_is_queried_beside_its_text(ada, chat, scripted):
    document, saved = docx.Document(), io.BytesIO()
    document.add_paragraph("All costs are in thousands.")
    table = document.add_table(0, 2)
    for row in [("Item", "Cost"), ("Rent", "€12.50"), ("Power", "$3"), ("Water", "€1.25")]:
        for cell, text in zip(table.add_row().cells, row, strict=True):
            cell.text = text
    document.save(saved)
    file = upload(ada, "costs.docx", saved.getvalue())
    scripted.query = lambda body: {"table": names_in(body)[0], "select": ["SUM(Cost)"]}
    _, prompt = answered(ada, scripted, chat, "In all?", "So.", file_ids=[file])
    shown = prompt[-1]["content"]
    for part in ("in thousands", "3 $\n13.75 €", "Unclear: The rows"):
        assert part in shown


def names_in(body):
    shapes = body["response_format"]["json_schema"]["schema"]["anyOf"]
    return [shape["properties"]["table"]["const"] for shape in shapes]


def test_of_many_tables_the_model_is_shown_the_likely_ones(ada, chat, scripted):
    topics = ["Planet,Moons", "Recipe,Calories", "Song,Plays", "River,Length", "Employee,Salary"]
    files = [upload(ada, f"{n}.csv", f"{head}\nab,17\ncd,40\n") for n, head in enumerate(topics)]
    answered(ada, scripted, chat, "Wer bekommt das höchste Gehalt?", "So.", file_ids=files[::-1])
    names = names_in(scripted.queryings[0])
    assert ("4.csv" in names, len(names)) == (True, 4)


def test_deleting_a_knowledge_bases_file_erases_its_rows_from_the_step(ada, chat, scripted):
    base = new_base(ada)
    file = upload(ada, "sales.csv", "Customer,Revenue\nZorblax,7\nOther,90\n", base)
    scripted.query = {"table": "sales.csv", "select": ["*"], "where": ["Customer = 'Zorblax'"]}
    reply, _ = answered(ada, scripted, chat, "The first?", "So.", vector_store_ids=[base])
    assert "Zorblax" in reply["tool_calls"][0]["result"]
    ada.call("DELETE", f"files/{file}")
    assert "Zorblax" not in str(ada.call("GET", f"messages/{reply['id']}"))


def test_the_policy_covers_the_table_the_result_and_the_rows_used(console, scripted):
    person = console.member(lists={"redact": "tamarind"})
    file = upload(person, "team.csv", "Who,Days,The tamarind\nAda tamarind,7,x\nBob,90,y\n")
    scripted.query = {"table": "team.csv", "select": ["Who"], "order_by": "Days DESC"}
    reply, _ = answered(person, scripted, person.new_chat(), "Who?", "So.", file_ids=[file])
    assert "90" in reply["tool_calls"][0]["result"]
    assert "tamarind" not in str([scripted.requests, reply])


def test_the_reply_is_asked_for_in_the_language_of_each_message(ada, chat, scripted, library):
    def shown(message, language, **body):
        scripted.query = IN_2024 | {"language": language}
        return answered(ada, scripted, chat, message, str(TOTAL), **body)[1][-1]["content"]

    german = "Wie hoch war der gesamte Umsatz im Jahr 2024?"
    assert "Answer in German" in shown(german, "German", file_ids=[library[1]])
    assert "Answer it in English" in shown("What was the total revenue of that year?", "English")


def test_the_model_is_told_what_was_left_out(ada, chat, scripted):
    file = upload(ada, "sales.xlsx", workbook())
    _, prompt = answered(ada, scripted, chat, "What does Grace earn?", "So.", file_ids=[file])
    assert "Left out: 1 hidden sheet." in prompt[-1]["content"]
    assert "91000" not in str(scripted.requests)


def test_the_rest_of_a_workbook_is_not_passed_over_in_silence(ada, chat, scripted):
    book, saved = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "January"
    for sheet in (book.active, book.create_sheet("February")):
        rows = ([f"Item {n}", 7] for n in range(300))
        for row in (["All costs are in thousands."], [], ["Item", "Cost"], *rows):
            sheet.append(row)
    book.active.row_dimensions[9].hidden = True
    book.save(saved)
    file = upload(ada, "costs.xlsx", saved.getvalue())
    scripted.query = lambda body: {"table": names_in(body)[0], "select": ["SUM(Cost)"]}
    _, prompt = answered(ada, scripted, chat, "In all?", "4193", file_ids=[file])
    for part in ("together the sheets “January", "in thousands", "hidden rows", "\n4193"):
        assert part in prompt[-1]["content"]
    assert "Item 1" not in prompt[-1]["content"]


@pytest.mark.parametrize(
    "filled", [IN_2024 | {"wants": "chart"}, IN_2024 | {"select": ["*"], "where": []}]
)
def test_a_chart_or_all_of_a_table_gets_no_query(ada, chat, scripted, library, filled):
    scripted.query = filled
    reply, _ = answered(ada, scripted, chat, "Show it", "So.", file_ids=[library[1]])
    assert (len(scripted.queryings), reply["tool_calls"]) == (1, [])


def test_struck_text_is_shown_as_an_earlier_version(ada, chat, scripted):
    file = upload(ada, "rules.md", "Notice is ~~30~~60 days.\n\n~~No pets.~~\n\n~~~\nx\n~~~")
    _, prompt = answered(ada, scripted, chat, "Pets?", "So.", file_ids=[file])
    void = "[An earlier version, now void, said:"
    assert f'Notice is 60 days. {void} "Notice is 30 60 days."]' in prompt[-1]["content"]
    assert f'\n{void} "No pets."]' in prompt[-1]["content"]


def test_a_filter_that_nobody_asked_for_is_questioned(ada, chat, scripted, library):
    more = IN_2024 | {"where": [*IN_2024["where"], "Customer = 'Acme SA'"]}
    scripted.query = lambda body: IN_2024 if "did not mention" in str(body["messages"]) else more
    _, prompt = answered(ada, scripted, chat, "In 2024?", str(TOTAL), file_ids=[library[1]])
    assert f"SUM(Revenue)\n{TOTAL}\n" in prompt[-1]["content"]


def test_a_ranking_that_leaves_out_what_it_ranks_is_questioned(ada, chat, scripted, library):
    bare = IN_2024 | {"goal": "the best customers", "order_by": "SUM(Revenue) DESC"}
    named = bare | {"select": ["Customer"]}
    scripted.query = lambda body: named if "ranks no Customer" in str(body["messages"]) else bare
    reply, _ = answered(ada, scripted, chat, "The best?", "So.", file_ids=[library[1]])
    assert "GROUP BY Customer" in reply["tool_calls"][0]["arguments"]["query"]
