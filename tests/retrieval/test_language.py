import pytest

from retrieval import language


@pytest.mark.parametrize(
    "text",
    [
        "Wie viele Stunden\0 hat die\x85normale Arbeitswoche? \ud800\uffff",
        "<¿Cuánto dura el permiso parental?",
        "Was kostet ein Reisepass?",
        "Как часто нам меняют ноутбуки?",
        "Сколько весит Heron P40?",
        "耶利米的希伯来文是什么？",
        "出差时每天的餐费补贴是多少？",
        "노트북은 얼마나 자주 바꾸나요?",
        'Was bedeutet "the notice period is three months to the end of a quarter" in dem Vertrag?',
        "Home Office: Wie viele Tage sind in der Woche erlaubt?",
        "Une petite question : combien de jours de congé avons-nous ?",
        "Was ist das? Ich verstehe den zweiten Absatz des Vertrags nicht.",
        "«Сколько весит насос?»",
    ],
)
def test_another_language_is_noticed(text):
    assert language.is_other_than_english(text)


@pytest.mark.parametrize(
    "text",
    ["How often do we get a new laptop?", "What does 出差 mean?", "per diem Porto", "SK-2291", ""],
)
def test_english_and_what_is_unclear_are_not(text):
    assert not language.is_other_than_english(text)


@pytest.mark.parametrize(
    ("text", "name", "agrees"),
    [
        ("耶利米的希伯来文是什么？", "Chinese", True),
        ("這台水泵的保固期有多長？", "chinese", True),
        ("Wie lange dauert die Probezeit?", "German", True),
        ("Was kostet ein Reisepass?", "Norwegian", False),
        ("How often do we get a new laptop?", "German", False),
        ("", "", False),
    ],
)
def test_a_name_for_the_language_is_confirmed(text, name, agrees):
    assert language.is_in(text, name) == agrees


@pytest.mark.parametrize(
    "text",
    [
        "What does „Die Kündigungsfrist beträgt drei Monate zum Quartalsende“ mean?",
        "What does this mean?\nDie Kündigungsfrist beträgt drei Monate zum Quartalsende.",
        "What does 本合同自双方签字之日起生效 mean?",
        '"Срок уведомления составляет три месяца" - is that legal?',
    ],
)
def test_an_english_question_about_foreign_words_is_english(text):
    assert not language.is_other_than_english(text)
