import pytest

from retrieval.questions import in_context, wants_overview

REVENUE = "What was the revenue in 2022?"


@pytest.mark.parametrize(
    ("said", "has", "lacks"),
    [
        ([REVENUE, "and in 2023?"], ["revenue", "2023"], "2022"),
        ([REVENUE, "and in 2023?", "What about 2024?"], ["revenue", "2024"], "2023"),
        (["Who is Marta Reis?", "Where does she work?"], ["Marta", "work"], "2022"),
        ([REVENUE, "Who painted the Mona Lisa?"], ["Mona"], "revenue"),
        ([REVENUE, "Thanks!"], ["Thanks"], "revenue"),
    ],
)
def test_only_a_follow_up_borrows_from_earlier_messages(said, has, lacks):
    text = in_context(said).text
    assert all(word in text for word in has)
    assert lacks not in text


def test_an_overview_is_told_from_a_question():
    whole = ["Summarise this.", "tl;dr", "What is this document about?", "Key points, please"]
    parts = ["Summarise what it says about parking", "Summarize section 4", "Is my resume good?"]
    assert [text for text in whole + parts if wants_overview(text)] == whole
