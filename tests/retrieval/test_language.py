import pytest

from retrieval import language


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("How often do we get a new laptop?", "English"),
        ("Wie viele Stunden\0 hat die\x85normale Arbeitswoche? \ud800\uffff", "German"),
        ("<¿Cuánto dura el permiso parental?", "Spanish"),
        ("Как часто нам меняют ноутбуки?", "Russian"),
        ("出差时每天的餐费补贴是多少？", "Chinese"),
        ("出差時每天的餐費補貼是多少？", "Traditional Chinese"),
        ("노트북은 얼마나 자주 바꾸나요?", "Korean"),
        ("per diem Porto", ""),
        ("Nuno Faria email", ""),
        ("SK-2291", ""),
        ("", ""),
    ],
)
def test_a_language_is_named_only_where_it_is_clear(text, name):
    assert language.name_of(text) == name
