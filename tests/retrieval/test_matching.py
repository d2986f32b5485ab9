import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.answer_cache import pairs
from retrieval.embedder import Embedder
from retrieval.matching import closest, difference, is_same_text, most_alike, rewording


@pytest.mark.parametrize(
    ("one", "other", "respect"),
    [
        ("What is 15% of 240?", "What is 25% of 240?", "numbers and symbols"),
        ("三公里是多少英里？", "五公里是多少英里？", "numbers and symbols"),
        ("Solve for x please", "Solve for y please", "numbers and symbols"),
        ("Translate: a big dog", "Translate: a large dog", "numbers and symbols"),
        ("Is 9 am too early?", "Is 9 pm too early?", "units"),
        ("What is the capital of Austria?", "What is the capital of Australia?", "names"),
        ("Convert 10 miles to km", "Convert 10 km to miles", "order or case"),
        ("如何把英里换算成公里", "如何把公里换算成英里", "order or case"),
        ("Where does turkey come from?", "Where does Turkey come from?", "order or case"),
        ("What does кот mean?", "What does chat mean?", "script"),
        ("Name a river", "Name a river that is not long at all", "too many words"),
        ("给他买什么礼物好？", "给我买什么礼物好？", "small words"),
        ("¿Qué me recomiendas?", "¿Qué te recomiendas?", "small words"),
        ("Suggest a gift for him", "Suggest a gift for her", "small words"),
        ("Write a note to him", "Write a note from him", "small words"),
        ("What can cats eat?", "What do cats eat?", "small words"),
        ("Was the train on time?", "Was the train in time?", "small words"),
        ("Is it safe?", "Is it unsafe?", "form of a word"),
        ("What can dogs eat?", "What can't dogs eat?", "form of a word"),
        ("Как включить звук?", "Как выключить звук?", "form of a word"),
        ("서울에서 부산까지 얼마나 걸려요?", "부산에서 서울까지 얼마나 걸려요?", "form of a word"),
        ("Why is it so? " * 8 + "Be brief", "Why is it so? " * 8 + "Be short", "length"),
        ("How do I buy a car?", "How do I purchase a car?", None),
        ("What's a quark?", "What is a quark?", None),
        ("What is a quark?", "Hello, what is a quark?", None),
        ("¿Dónde está Quito?", "¿Dónde queda Quito?", None),
        ("如何重置密码？", "怎样重置密码？", None),
    ],
)
def test_the_respect_in_which_questions_differ_is_named(one, other, respect):
    assert difference(one, other) == difference(other, one) == respect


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
    ("What is my name?", "What is a name?"),
    ("Why am I bored?", "Please, why am I boring?"),
    ("Is a car a vehicle?", "Is a vehicle an automobile?"),
    ("Simplify A'BC + AB", "Simplify ABC + AB"),
    ("Solve y'x = 1", "Solve yx = 1"),
    ("    x = 1", "x = 1"),
    ("Who is the father of John?", "Who is John the father of?"),
    ("Mg to pounds", "mg to pounds"),
    ("None == 0", "none == 0"),
    ("Explain println!", "Explain println"),
    ("Explain echo $?", "Explain echo $"),
    ("Correct this: its raining", "Correct this: it's raining"),
    ("Correct this: it rains.", "Correct this: it rains"),
    ("Why were we late?", "Why we're we late?"),
]


@pytest.mark.parametrize(("one", "other"), UNLIKE)
def test_case_signs_indentation_and_order_carry_meaning(one, other):
    assert not is_same_text(one, other)
    assert difference(one, other)
    assert difference(other, one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("What's the time in Oslo?", " what’s the  time in Oslo"),
        ("Convert 10 mW.", "convert 10 mW"),
        ("Quand part l'avion ?", "quand part l’avion"),
        ("¿Dónde está Lima?", "¿dónde está Lima"),
        ("東京はどこですか？", "東京はどこですか"),
        ("भारत की राजधानी क्या है?", "भारत की राजधानी क्या है"),
        ("Fix this:\r\n  a = 1", "fix this:\n  a = 1\n"),
    ],
)
def test_the_first_capital_a_closing_mark_and_spaces_do_not_count(one, other):
    assert is_same_text(one, other)


def test_none_of_a_thousand_near_misses_is_the_same_text():
    near_misses = pairs.near_misses()
    assert len({frozenset((pair.known, pair.asked)) for pair in near_misses}) > 1000
    assert not [pair for pair in near_misses if is_same_text(pair.known, pair.asked)]


def test_the_embedder_tells_a_rewording_from_a_neighbour_and_both_from_another_subject():
    embed = Embedder().embed
    known = ["How do I bake bread?", "How do I restart my router?", "How do I reset my password?"]
    assert rewording("How do I reboot my router?", known, embed) == 1
    assert rewording("How do I reset my watch?", known, embed) is None
    asked = embed(["Wie setze ich mein Passwort zurück?", "How do I feed a goat?"])
    assert [closest(vector, embed(known)) for vector in asked] == [2, None]


def test_a_draft_is_chosen_by_its_letters():
    known = ["What is the capital of Peru?", "How do I reset my password?", "如何重置密码？"]
    asked = ["What are the steps to reset my password?", "请问如何重置密码", "Write a haiku"]
    assert [most_alike(each, known) for each in asked] == [1, 2, None]


@given(st.text(max_size=60), st.text(max_size=60))
def test_any_text_can_be_compared(one, other):
    assert (difference(one, other) is None) == (difference(other, one) is None)
    assert most_alike(one, [other, one]) is not None
    assert rewording(one, [], lambda _: np.empty(0)) is None
