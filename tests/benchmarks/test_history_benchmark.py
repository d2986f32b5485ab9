import pytest

from benchmarks.history import facts, figures
from benchmarks.history.app import Turn
from benchmarks.history.script import SCRIPTS, TURNS, Fact, Script


def turn(prompt=0, cached=0, recalled=()):
    return Turn("message", "reply", prompt, cached, None, list(recalled))


@pytest.mark.parametrize("name", sorted(path.name for path in SCRIPTS.iterdir()))
def test_only_its_own_statement_gives_a_fact_away(name):
    script = Script.model_validate_json((SCRIPTS / name).read_bytes())
    assert len(script.messages()) == TURNS
    for fact in script.facts:
        texts = [*script.messages(), *(other.asked for other in script.facts)]
        assert [text for text in texts if fact.answer.lower() in text.lower()] == [fact.said]


def test_a_fact_counts_only_if_its_answer_is_in_the_prompt():
    fact = Fact(said="My dog is Rex.", asked="Who is my dog?", answer="Rex")
    assert figures.way_in(fact, turn(recalled=["A dog came up."]), [fact.said], False) is None
    assert figures.way_in(fact, turn(recalled=[fact.said]), [fact.said], False) == "kept"
    assert figures.way_in(fact, turn(recalled=[f"User: {fact.said}"]), [], False) == "recalled"


def test_a_corrected_fact_counts_only_if_the_correction_comes_last():
    fact = Fact(said="No, 71.", asked="Which locker?", answer="71", corrects="My locker is 17.")
    orders = [fact.corrects, fact.said], [fact.said], [fact.said, fact.corrects], [fact.corrects]
    assert [facts.holds(fact, texts) for texts in orders] == [True, True, False, False]
    assert [facts.is_stale(fact, texts) for texts in orders] == [False, False, True, True]


def test_a_cache_miss_counts_unless_a_compaction_came_before_it():
    turns = [turn(100), turn(200, 50), turn(80, 0, ["summary"]), turn(150, 120, ["summary", "x"])]
    assert figures.cache_shares(turns) == [0.5, 1]
