import pytest

from retrieval import totals
from retrieval.reading import Kind
from retrieval.reading.tables import Table

WHOLE = "The table has"


@pytest.fixture(scope="module")
def notes():
    rows = [
        [f"INV-{at}", ("North", "South")[at % 2], ("IT", "HR", "Legal")[at % 3], f"{at}.5", "2"]
        for at in range(30)
    ]
    table = Table("Sales")
    for cells in [["Invoice", "Region", "Team", "Revenue", "Units"], *rows]:
        list(table.add(cells, False, None))
    return [("2025.xlsx Sales", each.text) for each in table.finish() if each.kind == Kind.TABLE]


@pytest.mark.parametrize(
    ("question", "chosen"),
    [
        ("Give me the totals.", [WHOLE]),
        ("What is the total revenue?", [WHOLE]),
        ("What's the maximum of Units in the Sales sheet?", [WHOLE]),
        ("How many rows are there?", [WHOLE]),
        ("What is the total revenue for the North region?", ["Revenue by Region"]),
        ("Total revenue for North? / And for South?", ["Revenue by Region"]),
        ("Total revenue for North? / How many rows are there?", [WHOLE]),
        ("Sum the units per team", ["Units by Team"]),
        ("What is the total revenue of IT?", ["Revenue by Team"]),
        ("Totals by region, please", ["Revenue by Region", "Units by Region"]),
        ("What is the total of invoice INV-7?", []),
        ("What is the total revenue of Legal in the North?", []),
        ("What was the total in May?", []),
        ("What is the total mass of the sun?", []),
        ("What is the revenue?", []),
    ],
)
def test_a_question_gets_the_notes_that_have_all_that_it_names(notes, question, chosen):
    asked = totals.question_in(question.split(" / "))
    places = totals.answering(asked, notes) if asked else []
    assert len(places) == len(chosen)
    assert all(words in notes[at][1] for at, words in zip(places, chosen, strict=True))
