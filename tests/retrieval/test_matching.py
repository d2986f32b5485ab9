import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.answer_cache import pairs
from retrieval.embedder import Embedder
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
        ("How do I get from Leeds to York?", "How can I get to York from Leeds?", "order"),
        ("Convert 10 mW to watts", "Convert 10 MW to watts", "case"),
        ("Expand (x + y)^2", "Expand x + y^2", "numbers and symbols"),
        ("Write a toast for me", "Write a toast for them", "small words"),
        ("Why am I bored?", "Why am I boring?", "endings"),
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


def hits(name, embed):
    return [find(pair.asked, [pair.known], embed) == 0 for pair in pairs.written(name)]


def test_verification_alone_stops_every_near_miss():
    assert hits("near_misses", all_alike) == [False] * 350


def test_as_many_rewordings_hit_as_the_docs_say():
    """51.8%. If a change moves that either way, publish the new figure."""
    found = hits("rewordings", Embedder().embed)
    assert (sum(found), len(found)) == (57, 110)


PATIENT = "The old man in the ward takes {} with water each morning and feels dizzy, weak and {}."
UNLIKE = [
    ("10 mW", "10 MW"),
    ("mW to watts", "MW to watts"),
    ("How fast is 5 Mb a second?", "How fast is 5 MB a second?"),
    ("What is CO?", "What is Co?"),
    ("Where does turkey come from?", "Where does Turkey come from?"),
    ("Was bedeutet Arm?", "Was bedeutet arm?"),
    ("X = 1\nprint(x)", "x = 1\nprint(x)"),
    ("Print(1) fails, why?", "print(1) fails, why?"),
    ("Convert 6' to metres", 'Convert 6" to metres'),
    ("Differentiate f'(x)", "Differentiate f(x)"),
    ("Differentiate x²", "Differentiate x2"),
    ("Simplify a/(b*c)", "Simplify a/b*c"),
    ("Simplify (a or b) and c", "Simplify a or (b and c)"),
    ("What type is (1,) in Python?", "What type is (1) in Python?"),
    ("What does git add . do?", "What does git add do?"),
    ("Explain git add .", "Explain git add"),
    ("Explain cd ..", "Explain cd ."),
    ("Explain rm -r /tmp", "Explain rm -r / tmp"),
    ("Simplify n!", "Simplify n"),
    ("Is 1,000 more than 2?", "Is 1.000 more than 2?"),
    ('How long is "a  b"?', 'How long is "a b"?'),
    ('Is "its" right?', 'Is "it\'s" right?'),
    ('What does print("a") show?', "What does print(a) show?"),
    ("Que veut dire « le chat » ?", "Que veut dire « un chat » ?"),
    ("「橋」の意味は？", "橋の意味は？"),
    ("Explain: let's eat, grandma", "Explain: let's eat grandma"),
    ("for n in ns:\n    s += n\n    print(s)", "for n in ns:\n    s += n\nprint(s)"),
    ("all:\n\tmake", "all:\n    make"),
    ("  a: 1\nb: 2", "a: 1\nb: 2"),
    ("Run a\nb", "Run a b"),
    ("Is a dog a mammal?", "Is a mammal a dog?"),
    ("Do cats chase dogs?", "Does a dog chase a cat?"),
    ("Ist ein Hund ein Tier?", "Ist ein Tier ein Hund?"),
    ("Only I told her", "I only told her"),
    ("Suggest a gift for him", "Suggest a gift for her"),
    ("He and she are twins. Pick a gift for him", "He and she are twins. Pick a gift for her"),
    ("Write a note to him", "Write a note from him"),
    ("Write a letter to my boss", "Write a letter for my boss"),
    ("Plan a trip for us", "Plan a trip for me"),
    ("What is my name?", "What is a name?"),
    ("What can cats eat?", "What do cats eat?"),
    (PATIENT.format("aspirin", "sick"), PATIENT.format("warfarin", "ill")),
    ("Was the train on time?", "Was the train in time?"),
    ("How do I pay Amazon?", "How do I pay with Amazon?"),
    ("Why am I bored?", "Please, why am I boring?"),
    ("Is a car a vehicle?", "Is a vehicle an automobile?"),
    ("Name my cat", "Describe my cat"),
    ("Simplify A'BC + AB", "Simplify ABC + AB"),
    ("Solve y'x = 1", "Solve yx = 1"),
    ("    x = 1", "x = 1"),
]


@pytest.mark.parametrize(("one", "other"), UNLIKE)
def test_case_signs_indentation_order_and_small_words_carry_meaning(one, other):
    assert find(one, [other], all_alike) is None
    assert find(other, [one], all_alike) is None
    padding = " Take your time." * (MAX_LENGTH // 10)
    assert find(one + padding, [other + padding], all_alike) is None


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What's the time in Oslo?", "whats the time in Oslo"),
        ("Why don’t cats swim?", "Why don't cats swim!"),
        ("I need 10 mW.", "i need 10 mW"),
        ("Où est l'hôtel ?", "où est l’hôtel"),
        ("¿Dónde está Lima?", "¿dónde está Lima"),
        ("東京はどこですか？", "東京はどこですか"),
        ("What is C++?", "what is C++"),
        ("I'm lost. Where is Oslo?!", " im lost. Where is Oslo..."),
        ("Fix this:\r\n  a = 1", "fix this:\n  a = 1\n"),
    ],
)
def test_the_first_capital_a_closing_mark_and_an_inner_apostrophe_do_not_count(one, other):
    assert find(one, [other], None) == 0


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What happened in 1066?", "What happened in 1066, please?"),
        ("What happened in 1066?", "Hi! Can you tell me what happened in 1066? Thanks!"),
        ("Expand (x + y)^2", "Please expand (x + y)^2"),
        ("Write a haiku about autumn", "Could you write me a haiku about autumn?"),
        ("What is DNA?", "What exactly is DNA?"),
    ],
)
def test_courtesies_do_not_count(one, other):
    assert find(one, [other], all_alike) == find(other, [one], all_alike) == 0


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
