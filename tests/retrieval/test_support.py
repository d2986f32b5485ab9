import pytest

from retrieval.support import supporting

PASSAGES = [
    "The Lisbon office opened in 2019. Its rent is €1,250.00 a month, and Marta Reis runs it.",
    "The Oslo office opened in 2021. It has a sauna.",
    "Parking is free for all staff, for five hours.",
    "City | Manager\nBergen | Liv Haugen\nPorto | Nuno Faria",
]


@pytest.mark.parametrize(
    ("question", "reply", "cited"),
    [
        ("When did the Oslo office open?", "According to the document, it opened in 2021.", [1]),
        ("When did the Oslo office open?", "2021", [1]),
        ("What is the rent?", "The rent is 1250 a month.", [0]),
        ("Tell me all.", "1. Oslo has a sauna.\n2. Parking is free.", [1, 2]),
        ("When did the Oslo office open?", "The Oslo office opened in 2020.", []),
        ("When did the Oslo office open?", "The Oslo office opened in 2019.", []),
        ("Who runs the Lisbon office?", "The Lisbon office is run by John Reis.", []),
        ("What has the Oslo office?", "The Oslo office has a bowling alley.", []),
        ("Who manages Bergen?", "The manager in Bergen is Liv Haugen.", [3]),
        ("Who manages Bergen?", "The manager in Bergen is Nuno Faria.", []),
        ("Which office opened in 2017?", "The Oslo office opened in 2017.", []),
        ("How long is parking free?", "Parking is free for 5 hours.", [2]),
        ("Is parking free?", "The text does not say that parking is free.", []),
        ("What is the capital of Norway?", "The capital of Norway is Oslo.", []),
    ],
)
def test_only_a_passage_that_bears_the_reply_out_is_cited(question, reply, cited):
    assert [support.passage for support in supporting(reply, PASSAGES, question)] == cited


def test_the_quote_is_the_sentence_that_holds_the_answer():
    (support,) = supporting("The Oslo office has a sauna.", PASSAGES, "What has the Oslo office?")
    assert "It has a sauna." in [PASSAGES[1][start:end] for start, end in support.quotes]


@pytest.mark.parametrize(
    ("passage", "reply", "is_cited"),
    [
        ("Dogs are not allowed in the office.", "Dogs are allowed in the office.", False),
        ("Dogs are not\nallowed in the office.", "Dogs aren't allowed in the office.", True),
        ("The plan covers floods. Theft is not.", "The plan doesn't cover floods.", False),
        ("The plan covers all except floods.", "The plan does not cover floods.", True),
        ("Leave is 25 days, which do not carry over.", "Leave is 25 days.", True),
        ("Claims must arrive no later than Friday.", "Claims must arrive by Friday.", True),
        ("Guests pay for parking, and staff do not pay.", "Guests pay for parking.", True),
    ],
)
def test_a_passage_that_says_the_opposite_is_not_cited(passage, reply, is_cited):
    assert bool(supporting(reply, [passage])) == is_cited
