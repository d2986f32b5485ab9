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
        ([REVENUE, "How long does it take to get a refund?"], ["refund"], "revenue"),
        ([REVENUE, "What is the IT budget?"], ["budget"], "revenue"),
        (["What is the X2 pump?", "Is it safe to use?"], ["pump", "safe"], "2022"),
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
    whole += ["Summarise this in about three sentences", "Can you give me a summary?"]
    parts += ["What does the executive summary say on costs?", "Total of the Summary sheet?"]
    parts += ["Write an outline for my wedding speech", "Summarise our conversation"]
    assert [text for text in whole + parts if wants_overview(text)] == whole
