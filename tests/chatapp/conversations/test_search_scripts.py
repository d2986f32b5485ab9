import pytest
from django.db import connection

from chatapp.accounts import people
from chatapp.conversations import search, words
from chatapp.conversations.models import Conversation, Role

pytestmark = pytest.mark.django_db

TEXT = (
    "請求書は東京支店に送りました。Ёлка в МОСКВЕ. 서울에서 회의가 있습니다. Straße İstanbul café "
    "مَدْرَسَة والكتاب ภาษาไทยง่าย किताब 请使用Docker部署，端口8080即可 ΟΔΌΣ Łódź cœur ＡＷＳ ﬁnal "
    "וְהַשָּׁלוֹם ٢٠٢٤ ｶﾞｲﾄﾞ soft\u00adware Zu\u0308rich 🦊 snake_case 대회의실 포트5432로"
)
MARKED = {
    "Docker": "Docker",
    "8080": "8080",
    "使用docker": "使用",
    "елка": "Ёлка",
    "москве": "МОСКВЕ",
    "strasse": "Straße",
    "STRAẞE": "Straße",
    "istanbul": "İstanbul",
    "cafe": "café",
    "مدرسة": "مَدْرَسَة",
    "مدرسه": "مَدْرَسَة",
    "كتاب": "كتاب",
    "שלום": "שָּׁלוֹם",
    "2024": "٢٠٢٤",
    "東京支店に送り": "東京支店に送り",
    "店": "店",
    "可": "可",
    "ガイド": "ｶﾞｲﾄﾞ",
    "서울": "서울",
    "회의실": "회의실",
    "5432": "5432",
    "ไทย": "ไทย",
    "किताब": "किताब",
    "οδος": "ΟΔΌΣ",
    "lodz": "Łódź",
    "coeur": "cœur",
    "aws": "ＡＷＳ",
    "final": "ﬁnal",
    "software": "soft\u00adware",
    "zürich": "Zürich",
    "🦊": "🦊",
    "case": "case",
}


@pytest.fixture
def ada():
    return people.ensure("ada")


def say(person, text):
    return Conversation.objects.create(owner=person).messages.create(role=Role.USER, content=text)


def marked(person, query):
    return [hit.match for hit in search.search(person, query).items]


def test_a_word_is_found_and_marked_however_it_is_spelt_or_joined(ada):
    message = say(ada, TEXT)
    assert {query: marked(ada, query) for query in MARKED} == {q: [m] for q, m in MARKED.items()}
    for query in ("京東", "カイト", "ocker", "कातिब", "مدارس", "東京支社", "\u0301"):
        assert marked(ada, query) == [], query
    message.conversation.delete()
    assert [query for query in MARKED if marked(ada, query)] == []


def test_titles_are_matched_the_same_way(ada):
    Conversation.objects.create(owner=ada, title="Große Ёлка")
    assert marked(ada, "grosse елка") == ["Große Ёлка"]


def test_the_end_of_a_long_message_is_found(ada):
    say(ada, "many words " * 20_000 + "aardvark")
    say(ada, "".join(chr(0x4E00 + number * number % 19_997) for number in range(120_000)))
    assert marked(ada, "aardvark") == ["aardvark"]


def test_the_database_cuts_text_into_the_same_terms(ada):
    """PostgreSQL has a function of its own."""
    as_text = "conversations_words(%s)"
    if connection.vendor == "postgresql":
        as_text = f"array_to_string(tsvector_to_array({as_text}), ' ')"
    with connection.cursor() as cursor:
        cursor.execute(f"SELECT {as_text}", [TEXT])
        assert set(cursor.fetchone()[0].split()) == set(words.indexed(TEXT).split())
