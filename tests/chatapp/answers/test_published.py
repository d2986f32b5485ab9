from datetime import timedelta

import pytest
from django.utils import timezone

from chatapp.accounts.models import Role, User
from chatapp.answers import finding
from chatapp.answers.jobs import warm
from chatapp.answers.models import CacheSettings, PublishedAnswer, PublishedQuestion, Suggestion
from chatapp.answers.store import Answer
from chatapp.base.jobs import registry
from chatapp.conversations.models import Conversation
from chatapp.judge.models import Trial
from chatapp.knowledge.models import KnowledgeBase
from chatapp.llm import embedder
from retrieval.embedder import Embedder
from tests.chatapp.answers.asking import (
    QUESTION,
    REWORDED,
    SIMILAR,
    SYNONYMS,
    draft_of,
    is_hit,
    opens,
)
from tests.chatapp.browsers import browser_of
from tests.chatapp.policies.people import Person, prompt_of
from tests.support.judge import trust_here
from tests.support.scripted_engine import Refusal

SUGGESTIONS = "/admin/answers/suggestion/"


@pytest.fixture(autouse=True)
def checked(transactional_db):
    """The judge has taken its check, and failed it unless a test says otherwise."""
    trust_here()


def test_a_published_question_is_answered_when_idle_for_everyone_and_follows_its_source(bob, model):
    model.background = lambda body: body["messages"][0]["content"].split()[-1]
    published = PublishedQuestion.objects.create(question=QUESTION, source="Ask reception.")
    warm()
    warm()
    assert warm in registry.repeating()
    assert len(model.idle_work) == 1
    for person in (bob, Person("eve")):
        reply = opens(person)
        assert (reply["content"], is_hit(reply)) == ("reception.", True)
    assert not is_hit(bob.again(opens(bob)))

    published.source = "Ask security."
    published.save()
    assert not is_hit(opens(Person("cy")))
    warm()
    assert opens(bob)["content"] == "security."

    PublishedAnswer.objects.update(created_at=timezone.now() - timedelta(hours=20))
    warm()
    assert len(model.idle_work) == 3


def test_a_near_question_is_answered_afresh_from_the_admins_facts_while_they_stand(bob, model):
    model.background = "Go to reception."
    published = PublishedQuestion.objects.create(question=QUESTION, source="Ask at desk 4.")
    warm()
    for question in (REWORDED, "Wie setze ich mein Passwort zurück?", SIMILAR):
        reply = opens(bob, question)
        assert not is_hit(reply)
        assert "desk 4" in prompt_of(model.turns[-1])
        assert draft_of(model.turns[-1]) == "Go to reception."
    bob.again(reply)
    assert prompt_of(model.turns[-1]).count("desk 4") == 1
    reply = opens(bob, SIMILAR)
    assert is_hit(reply)

    published.source = "Ask at desk 9."
    published.save()
    bob.again(reply)
    assert "desk" not in prompt_of(model.turns[-1])
    warm()
    assert not is_hit(opens(bob, SIMILAR))
    assert "desk 9" in prompt_of(model.turns[-1])
    opens(bob, "Name a river in Spain.")
    assert "desk" not in prompt_of(model.turns[-1])


def test_the_judge_lets_a_rewording_have_it_but_no_question_about_today(bob, model):
    trust_here("same_question", "fleeting")
    model.background, model.verdict = "Soup.", lambda text: "today" in text or "B:" in text
    PublishedQuestion.objects.create(question=SYNONYMS[0])
    PublishedQuestion.objects.create(question="What is for lunch today?", source="Monday: soup.")
    warm()
    assert is_hit(opens(bob, SYNONYMS[1]))
    assert not is_hit(opens(bob, "What is for lunch today?"))
    assert "Monday: soup." in prompt_of(model.turns[-1])


def test_a_question_stays_due_until_the_judge_has_answered(bob, model):
    PublishedQuestion.objects.create(question="What is for lunch today?")
    Trial.objects.all().delete()
    warm()
    trust_here("fleeting")
    model.verdict = lambda _: Refusal(500)
    warm()
    assert not PublishedAnswer.objects.exists()
    assert not model.idle_work
    model.verdict = lambda _: True
    warm()
    assert PublishedAnswer.objects.get().is_fleeting


def test_before_the_embedder_has_loaded_like_letters_give_a_draft_and_no_facts(
    bob, model, monkeypatch
):
    model.background = "Thirty days."
    PublishedQuestion.objects.create(
        question="What is the holiday policy?", source="Ask at desk 4."
    )
    warm()
    monkeypatch.setattr(Embedder, "ready", False)
    opens(bob, "What is the Higgs boson?")
    assert draft_of(model.turns[-1]) == "Thirty days."
    assert "desk 4" not in prompt_of(model.turns[-1])
    bob.again(opens(bob, "What is the holiday policy?"))
    assert "desk 4" in prompt_of(model.turns[-1])

    loads = []
    monkeypatch.setattr(embedder.default, "submit", loads.append)
    finding.on_its_subject("Why?", [Answer("How?", "So.")])
    assert loads == [[]]


def test_each_policy_gets_its_own_answer_or_none_if_it_would_block_it(bob, model):
    model.background = lambda body: "Aye, matey." if "sailor" in prompt_of(body) else "Yes."
    PublishedQuestion.objects.create(question=QUESTION)
    eve, cy = Person("eve"), Person("cy")
    eve.under(system_prompt="Talk like a sailor.")
    cy.under("matey", system_prompt="Talk like a sailor.")
    warm()
    assert (opens(bob)["content"], opens(eve)["content"]) == ("Yes.", "Aye, matey.")
    assert not is_hit(opens(cy))
    assert "moderation" in PublishedAnswer.objects.get(text="").problem


def test_publishing_opens_no_knowledge_base_to_an_admin(bob):
    root, pages = browser_of("root", Role.ADMIN), "/admin/answers/publishedquestion/"
    own = KnowledgeBase.objects.create(owner=User.objects.get(username="root"), name="Manuals")
    foreign = KnowledgeBase.objects.create(owner=bob.user, name="Diary")
    form = {"question": QUESTION, "answers-TOTAL_FORMS": 0, "answers-INITIAL_FORMS": 0}
    for base in (foreign, own):
        root.post(f"{pages}add/", form | {"base": base.pk})
    published = PublishedQuestion.objects.get(base=own)
    assert PublishedQuestion.objects.count() == 1
    published.answers.create(text="Under the mat.")
    page = f"{pages}{published.pk}/change/"
    assert "Under the mat." in root.get(page).text

    PublishedQuestion.objects.update(base=foreign)
    shown = root.get(page).text
    assert QUESTION in shown
    assert "Under the mat." not in shown
    assert root.post(page, form).status_code == 403


def test_only_what_several_people_typed_is_suggested_and_nobody_is_named(bob, model):
    CacheSettings.objects.create(pk=1, suggest_from=3)
    private = "Is jo.brown@example.com still the address for payroll?"
    for person in (bob, Person("evelyn"), Person("cyril")):
        for question in (QUESTION, private, "Where do I park my bike?"):
            opens(person, question)
    for _ in range(3):
        opens(bob, "How do I tell my boss that I am leaving?")
    warm()
    root = browser_of("root", Role.ADMIN)
    page = root.get(SUGGESTIONS).text
    assert QUESTION in page
    assert not any(word in page for word in ("payroll", "leaving", "evelyn", "cyril"))
    assert root.get(f"{SUGGESTIONS}?example__conversation__owner={bob.user.pk}").status_code == 400

    for action, words in (("publish", "password"), ("dismiss", "bike")):
        chosen = Suggestion.objects.get(example__content__contains=words).pk
        root.post(SUGGESTIONS, {"action": action, "_selected_action": chosen})
    warm()
    assert not Suggestion.objects.exists()
    assert PublishedQuestion.objects.get().question == QUESTION

    PublishedQuestion.objects.all().delete()
    warm()
    assert Suggestion.objects.get().people == 3
    Conversation.objects.filter(owner=bob.user).delete()
    warm()
    assert not Suggestion.objects.exists()


def test_near_misses_are_not_given_a_published_answer_or_counted_as_one_question(bob, model):
    CacheSettings.objects.create(pk=1, suggest_from=3)
    PublishedQuestion.objects.create(question="How fast is 5 Mb a second?")
    warm()
    assert not is_hit(opens(bob, "How fast is 5 MB a second?"))
    for person, unit in ((bob, "mW"), (Person("evelyn"), "mW"), (Person("cyril"), "MW")):
        opens(person, f"How much power is 10 {unit}?")
    warm()
    assert not Suggestion.objects.exists()
