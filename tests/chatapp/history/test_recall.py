import pytest

from chatapp.conversations.models import Message
from chatapp.history import statements
from chatapp.history.models import Embedding
from chatapp.history.passages import passages
from chatapp.llm import embedder
from retrieval.embedder import Embedder
from tests.chatapp.history.chats import extends, text_of

PLAIN_FACT = "the spare key is under the blue flowerpot"


@pytest.fixture(scope="module")
def minilm():
    model = Embedder()
    model.embed(["load"])
    return model


@pytest.fixture
def with_embedder(chat, minilm, monkeypatch):
    monkeypatch.setattr(embedder, "default", minilm)


def kept(*texts, tokens=200):
    messages = [Message(role="user", content=text, depth=at) for at, text in enumerate(texts)]
    return statements.keep([p for message in messages for p in passages(message)], tokens)


@pytest.mark.parametrize(
    "statement",
    [
        "My landlord is Mrs. Abara.",
        "We adopted a kitten. She is called Pickle.",
        "The invoice number is 2291-B.",
        "From now on, answer in metric units.",
        "Never use emoji.",
        "Can you remember that gate B12 is where we meet?",
        "Plan a menu, since my guests are allergic to sesame.",
        "Mein Zahnarzt heißt Dr. Vogt und hat die Nummer 5521.",
    ],
)
def test_a_statement_is_kept_word_for_word_and_small_talk_is_not(statement):
    chatter = "Thanks, that was great! I think it might rain today. Who built Rome in 753?"
    assert kept(chatter, f"{statement}\nWhat do you make of it?") == [statement]


def test_pasted_material_and_code_are_not_the_persons_statements():
    report = "In 2019 the Bergen office sold 4,000 units. " * 50
    assert kept(f"My boss is Ms. Lind. {report}", "```\nport = 8080\n```") == [
        "My boss is Ms. Lind."
    ]


def test_a_long_series_of_look_alikes_does_not_crowd_out_a_fact():
    series = [f"My note number {n} is about Topic{n} and the weather." for n in range(100)]
    assert "I am allergic to my neighbour's cat." in kept(
        "I am allergic to my neighbour's cat.", *series, tokens=100
    )


def test_a_correction_follows_what_it_corrects():
    said = ["My locker is 17.", "Correction: my locker is 71."]
    assert kept(*said) == said


def test_without_the_embedder_old_turns_are_recalled_by_their_words(chat):
    chat.say(PLAIN_FACT)
    assert "flowerpot" not in text_of(chat.chatter(10, jobs=True)[-1])

    prompt = chat.say("Where are the spare keys?")

    assert f"User: {PLAIN_FACT}" in prompt.recalled
    assert PLAIN_FACT in prompt.messages[-1].content
    assert not Embedding.objects.exists()


@pytest.mark.usefixtures("with_embedder")
def test_a_question_in_other_words_recalls_by_meaning_once_and_for_good(chat):
    chat.say("shellfish causes a terrible rash")
    assert "shellfish" not in text_of(chat.chatter(9, jobs=True)[-1])

    asked = chat.say("Am I allergic to seafood?")
    again = chat.say("Which seafood am I allergic to?")

    assert "shellfish" in text_of(asked)
    assert extends(again, asked)
    assert text_of(again).count("shellfish") == 1


@pytest.mark.usefixtures("with_embedder")
def test_an_old_reply_comes_back_only_when_the_person_looks_back(chat):
    chat.say("How long do I boil an egg?", reply="Boil the egg for seven minutes.")
    chat.chatter(9, jobs=True)

    assert "seven minutes" not in text_of(chat.say("How do hens lay an egg?"))
    assert "seven minutes" in text_of(chat.say("What cooking time did you suggest for eggs?"))
