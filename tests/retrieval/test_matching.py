import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.answers import pairs
from retrieval.matching import MAX_LENGTH, difference, find


def all_alike(texts):
    return np.ones((len(texts), 1), np.float32)


def all_unlike(texts):
    return np.eye(len(texts), dtype=np.float32)


@pytest.mark.parametrize(
    ("one", "other", "respect"),
    [
        ("What is 15% of 240?", "What is 25% of 240?", "numbers"),
        ("What is the capital of Austria?", "What is the capital of Australia?", "names"),
        ("What can dogs eat?", "What can't dogs eat?", "negation"),
        ("Convert 10 miles to km", "Convert 10 km to miles", "direction"),
        ("Is Pluto a planet?", "Was Pluto a planet?", "time"),
        ("How do cats purr?", "Why do cats purr?", "kind of question"),
        ("Is it safe?", "Is it unsafe?", "content words"),
        ("What rhymes with start?", "What rhymes with begin?", "wording"),
        ("How do I get from Leeds to York?", "How can I get to York from Leeds?", None),
        ("What is the capital of Peru?", "Which city is the capital of Peru?", None),
        ("What does DNA stand for?", "What is DNA short for?", None),
        ("What causes earthquakes?", "Why do earthquakes happen?", None),
    ],
)
def test_the_respect_in_which_questions_differ_is_named(one, other, respect):
    assert difference(one, other) == difference(other, one) == respect


def test_a_preposition_left_at_the_end_turns_a_question_round():
    assert difference("Who is the father of John?", "Who is John the father of?")
    assert difference("What is the square of 9?", "What is 9 the square of?")


def test_verification_alone_stops_near_misses_and_passes_most_rewordings():
    def passed(name):
        return np.mean([find(p.asked, [p.known], all_alike) == 0 for p in pairs.written(name)])

    assert passed("near_misses") <= 0.01
    assert passed("rewordings") > 0.5


def test_a_verified_question_must_also_be_similar():
    known = ["How do I sell a car?", "How do I buy a car?"]
    assert find("How can I purchase a car?", known, all_alike) == 1
    assert find("How can I purchase a car?", known, all_unlike) is None


def test_without_a_model_and_past_its_reach_only_the_same_text_matches():
    assert find(" how do I  buy a car", ["How do I buy a car?"], None) == 0
    assert find("How can I buy a car?", ["How do I buy a car?"], None) is None
    long = "How do I buy a car? " * (MAX_LENGTH // 10)
    assert find(long, [long], all_alike) == 0
    assert find(f"Please, {long}", [long], all_alike) is None


@given(st.text(max_size=60), st.text(max_size=60))
def test_any_text_can_be_compared(one, other):
    assert find(one, [other, one], all_alike) is not None
    assert (difference(one, other) is None) == (difference(other, one) is None)
