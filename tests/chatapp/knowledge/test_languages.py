"""Which passages a question is given, with the real embedder and reranker."""

import pytest

from chatapp.knowledge import embedding, search
from retrieval.reranker import Reranker
from tests.chatapp.knowledge.library import FILLER
from tests.chatapp.knowledge.test_renewing import DOGS, HOLIDAY, first, stored

RERANKER = embedding.reranker
WAR = "In the war the die was cast, and the hat was in the bin."
QUESTIONS = [
    "How many days of vacation do I get?",
    "Wie viele Urlaubstage hat die Belegschaft im Jahr?",
    "¿Cuántos días de vacaciones tengo?",
    "我每年有多少天带薪假期？",
    "유급 휴가는 일 년에 며칠인가요?",
]


class EnglishOnly(Reranker):
    def scores(self, question, passages, seconds):
        return [-11.0] * len(passages)


@pytest.fixture
def files(index, monkeypatch):
    monkeypatch.setattr(embedding, "reranker", RERANKER)
    embedding.load_reranker()
    return [stored(*FILLER, WAR, HOLIDAY, DOGS)]


@pytest.mark.parametrize("reranker", [RERANKER, EnglishOnly(), None])
def test_a_question_in_any_language_finds_its_english_passage(files, reranker, monkeypatch):
    monkeypatch.setattr(embedding, "reranker", reranker)
    assert [first(question, files) for question in QUESTIONS] == [[HOLIDAY]] * len(QUESTIONS)


def test_a_question_on_something_else_finds_nothing(files):
    for query in (
        "Who painted the Mona Lisa?",
        "Wie weit ist der Mond entfernt?",
        "罗马帝国为什么灭亡？",
        " ",
    ):
        assert first(query, files) == [], query


def test_each_wording_gives_its_best_passage(files):
    hits = search.relevant(["Can I bring my puppy?", QUESTIONS[0], "Are dogs allowed?"], files)
    texts = [hit.passage.text for hit in hits]
    assert texts[:2] == [DOGS, HOLIDAY]
    assert len(set(texts)) == len(texts)


@pytest.mark.usefixtures("index")
def test_a_korean_question_finds_its_passage_whatever_the_particle():
    lines = [
        "주차장은 건물 뒤에 있습니다.",
        "비밀번호는 석 달마다 바꿉니다.",
        "노트북은 언제 교체하나요?",
    ]
    assert first("비밀번호를 언제 변경해요?", [stored(*lines)]) == [lines[1]]
