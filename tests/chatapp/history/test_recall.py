import json
from dataclasses import replace
from importlib import import_module
from uuid import uuid4

import pytest
from django.apps import apps

from benchmarks.history.facts import measure
from benchmarks.history.script import SCRIPTS, Script
from chatapp.base.jobs.models import Job
from chatapp.conversations.models import Message
from chatapp.history import archive, embeddings, kinds, recall, statements, verdicts
from chatapp.history.models import Compaction, Embedding
from chatapp.history.passages import passages
from chatapp.judge import trials
from chatapp.judge.models import Trial
from chatapp.judge.questions.lasting import QUESTION
from chatapp.llm import embedder
from chatapp.llm.engine import IDLE_PRIORITY
from retrieval.embedder import DEFAULT_MODEL, ENGLISH_MODEL
from tests.chatapp.history.chats import MODEL, extends, run_jobs, text_of
from tests.support.scripted_engine import Gate, Reply

PLAIN_FACT = "the spare key is under the blue flowerpot"
ALLERGIES = [
    "Je suis allergique à la pénicilline.",
    "Soy alérgico a la penicilina.",
    "我对青霉素过敏。",
    "저는 페니실린 알레르기가 있어요.",
    "لدي حساسية من البنسلين.",
]
# More than a context of 1,024 has room to keep, and each on a subject of its own.
CROWD = [
    f"My {thing} is {n}{n}{n}{n}-{n}{n}{n}{n}-{n}{n}{n}{n}-{n}{n}{n}{n}-{n}{n}{n}{n}."
    for n, thing in enumerate(["passport", "tax file", "bike frame", "boiler", "loan", "visa"], 1)
]
CROWD += [
    "Our choir rehearses on Wednesdays in the old fire station by the harbour.",
    "The Lisbon warehouse ships everything except batteries, which go from Ghent.",
    "Great-aunt Philippa left her stamp collection to the twins, Ottilie and Bram.",
]
REAL = embedder.default


@pytest.fixture
def with_embedder(chat, monkeypatch):
    REAL.embed([])
    monkeypatch.setattr(embedder, "default", REAL)
    monkeypatch.setattr(recall, "_EMBEDDING_SECONDS", 60)


def without(chat, text):
    """Compacts the chat, as if there had been no room to keep a statement."""
    chat.chatter(10, jobs=True)
    Compaction.objects.update(kept=[])
    assert text not in text_of(chat.chatter(1)[0])


def kept(*texts, tokens=200, embeds=True):
    said = [Message(role="user", content=text, depth=2 * at) for at, text in enumerate(texts)]
    made = archive.Archive(uuid4())
    made.extend(said)
    for message in said:
        own = embeddings.chosen([p.text for p in passages(message)], from_user=True)
        made.add_vectors(message.id, REAL.embed(own if embeds else []))
    return statements.keep(statements.candidates(made, said[-1].depth), {}, tokens)


def test_the_head_was_fitted_to_the_default_embedder():
    assert json.loads(kinds.WEIGHTS.read_bytes())["embedder"] == DEFAULT_MODEL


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
        *ALLERGIES,
    ],
)
def test_a_statement_is_kept_word_for_word_and_small_talk_is_not(statement):
    chatter = "Thanks, that was great! I think it might rain today. Who built Rome in 753?"
    assert kept(chatter, f"{statement}\nWhat do you make of it?") == [statement]


def test_without_the_embedder_all_but_questions_are_kept_while_there_is_room():
    assert kept("Merci.", "为什么？", *ALLERGIES, embeds=False) == ["Merci.", *ALLERGIES]


@pytest.mark.parametrize("embeds", [True, False])
def test_pasted_material_and_code_are_not_the_persons_statements(embeds):
    report = "".join(f"In {1950 + n} the Bergen office sold {n},000 units. " for n in range(50))
    said = f"My boss is Ms. Lind. {report}I am colour-blind.", "```\nport = 8080\n```"
    assert kept(*said, embeds=embeds) == ["My boss is Ms. Lind.", "I am colour-blind."]


@pytest.mark.parametrize("embeds", [True, False])
def test_a_long_series_of_look_alikes_does_not_crowd_out_a_fact(embeds):
    series = [f"My note number {n} is about Topic{n} and the weather." for n in range(40)]
    fact = "I am allergic to my neighbour's cat."
    assert fact in kept(fact, *series, tokens=100, embeds=embeds)


@pytest.mark.parametrize(
    "said",
    [
        ["My locker is 17.", "Correction: my locker is 71."],
        ["Je suis allergique à la pénicilline.", "Pardon, je me suis trompé, c'est l'aspirine."],
        ["我对青霉素过敏。", "I was wrong about the penicillin allergy, the test came back clear."],
    ],
)
def test_a_correction_follows_what_it_corrects_and_is_never_dropped_before_it(said):
    outcomes = {tuple(kept(*said, tokens=room)) for room in range(0, 70, 4)}
    assert outcomes == {(), (said[1],), tuple(said)}


@pytest.mark.parametrize("name", ["tuning_it", "tuning_ja", "tuning_ru"])
def test_facts_are_kept_and_recalled_in_other_languages_and_across_them(name):
    script = Script.model_validate_json((SCRIPTS / f"{name}.json").read_bytes())
    counts = measure(script, REAL, 2048)
    assert (counts["reached"], counts["stale"]) == (10, 0)
    assert min(counts["recalled"], counts["across"]) >= 8
    assert counts["needless"] <= 2


@pytest.mark.usefixtures("with_embedder")
def test_the_persons_own_words_outlive_several_compactions(chat):
    for fact in ALLERGIES[2:4]:
        chat.say(fact)
    prompt = chat.chatter(16, jobs=True)[-1]
    assert len(chat.marks()) > 1
    assert all(fact in prompt.messages[0].content for fact in ALLERGIES[2:4])


def test_without_the_embedder_old_turns_are_recalled_by_their_words(chat):
    chat.say(PLAIN_FACT)
    without(chat, "flowerpot")

    prompt = chat.say("Where are the spare keys?")

    assert f"User: {PLAIN_FACT}" in prompt.recalled
    assert PLAIN_FACT in prompt.messages[-1].content
    assert not Embedding.objects.exists()


@pytest.mark.usefixtures("with_embedder")
def test_a_question_in_another_language_recalls_by_meaning_once_and_for_good(chat):
    chat.say("shellfish causes a terrible rash")
    without(chat, "shellfish")

    asked = chat.say("Suis-je allergique aux fruits de mer ?", reply="Oui.")
    again = chat.say("Which seafood am I allergic to?")

    assert "shellfish" in text_of(asked)
    assert extends(again, asked)
    assert text_of(again).count("shellfish") == 1


@pytest.mark.usefixtures("with_embedder")
def test_a_recalled_statement_brings_its_correction_though_that_was_kept(chat):
    error, correction = "Mi taquilla es la 17.", "Perdón, quise decir la 71."
    chat.say(error), chat.say(correction)
    chat.chatter(8, jobs=True)
    Compaction.objects.update(kept=[correction])

    asked = chat.say("¿Cuál es mi taquilla?").messages[-1].content

    assert f"- User: {error}\n- User: {correction}" in asked


@pytest.mark.usefixtures("with_embedder")
def test_an_old_reply_comes_back_only_when_the_person_looks_back(chat):
    chat.say("How long do I boil an egg?", reply="Boil the egg for seven minutes.")
    chat.chatter(9, jobs=True)

    assert "seven minutes" not in text_of(chat.say("How do hens lay an egg?"))
    assert "seven minutes" in text_of(chat.say("Welche Kochzeit hattest du für Eier empfohlen?"))


@pytest.mark.usefixtures("with_embedder")
def test_vectors_of_the_former_embedder_are_never_read_and_are_made_again(chat):
    chat.say(PLAIN_FACT)
    without(chat, "flowerpot")
    Job.objects.all().delete()
    Embedding.objects.update(method=f"{ENGLISH_MODEL}#1")
    archive._archives.clear()
    leaf = chat.conversation.leaf

    def finds(question):
        chat.go_to(leaf)
        chat.add("user", question)
        return "flowerpot" in text_of(chat.prompt())

    assert finds("Where is my spare key?")
    assert not finds("我的备用钥匙在哪里？")

    import_module("chatapp.history.migrations.0005_embed_anew").ask_for_the_job(apps, None)
    run_jobs()

    assert finds("我的备用钥匙在哪里？")
    assert not Embedding.objects.filter(method__startswith=ENGLISH_MODEL).exists()


@pytest.fixture
def judged(chat, engine, settings, monkeypatch):
    """The requests to a trusted judge, for which only an allergy is a lasting fact."""
    settings.CONFIG = replace(settings.CONFIG, judge=None)
    key = trials.key_of(MODEL)
    Trial.objects.create(model_key=key, question="lasting", version=QUESTION.version, passed=True)
    asked = []

    def answer(body):
        if not body.get("logprobs"):
            return "They spoke of numbers."
        asked.append(body)
        return "Yes" if "pénicilline" in body["messages"][-1]["content"] else "No"

    monkeypatch.setattr(engine, "default", answer)
    return asked


def crowded(chat):
    """What is kept in the end. Without the embedder, only a judge can tell the allergy's worth."""
    since = "et cela depuis que je suis tout petit, d'après ma mère, qui s'en souvient bien."
    chat.say(f"{ALLERGIES[0][:-1]}, {since}")
    chat.say("\n".join(CROWD))
    chat.chatter(16, jobs=True)
    return " ".join(chat.marks()[-1]["kept"])


def test_the_judge_says_what_stays_when_not_all_fit_and_is_asked_once(chat, judged):
    assert "pénicilline" in crowded(chat)
    assert len(chat.marks()) > 1
    assert len(judged) == len(CROWD) + 1
    assert {(body["priority"], body["cache_salt"]) for body in judged} == {
        (IDLE_PRIORITY, chat.user.cache_salt)
    }


def test_a_judge_that_is_not_trusted_is_not_asked(chat, judged):
    Trial.objects.update(passed=False)
    assert "pénicilline" not in crowded(chat)
    assert not judged


def test_the_judge_is_not_asked_while_there_is_room(chat, judged):
    chat.say(PLAIN_FACT)
    chat.chatter(10, jobs=True)
    assert (chat.marks()[-1]["kept"], judged) == ([PLAIN_FACT], [])


@pytest.mark.usefixtures("judged")
def test_a_compaction_goes_on_without_a_judge_that_never_answers(chat, engine, monkeypatch):
    monkeypatch.setattr(verdicts, "_SECONDS", 0.2)
    engine.default = lambda body: Reply(Gate()) if body.get("logprobs") else "Numbers."
    assert crowded(chat)
    assert chat.marks()[-1]["summary"].startswith("Numbers.")
