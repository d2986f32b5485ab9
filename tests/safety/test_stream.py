import pytest
from hypothesis import given
from hypothesis import strategies as st

from safety import (
    PRESETS,
    Action,
    Category,
    ClassifierError,
    Moderator,
    OutputGuard,
    OutputMode,
    Rule,
    Rules,
    WordList,
)

WORDS = WordList("words", Action.REDACT, ("blue", "blue moon", "秘密", "кот"))
PATTERNS = WordList(
    "patterns", Action.REDACT, patterns=(r"\bPRJ-\d{2,3}\b", r"(?s)<[^]>]+>", r"\Qa.\E|x*", "^z$")
)
RULES = Rules(PRESETS["strict"].categories, (WORDS, PATTERNS))
FILLER = "The weather is mild today. "

pieces = st.sampled_from(
    [
        *"blue| moon|bl|ue|秘|密|кот|PRJ-|12|3|<|>|a|.|x|z| |\n|. |\u200b|\u0301|ﬁ|@b.org".split(
            "|"
        ),
        *["4111 1111 ", "1111 1111", "password: ", "hunter22", "+44 20 7946 0958", FILLER * 9],
    ]
)


def run(guard, deltas):
    shown = ""
    for delta in deltas:
        shown += guard.feed(delta)
        if guard.due:
            shown += guard.check()
    return shown


@given(st.lists(pieces, max_size=14), st.sampled_from(OutputMode), st.data())
def test_any_cutting_and_any_crash_give_the_same_text(keyword, parts, mode, data):
    raw, moderator = "".join(parts), Moderator(keyword())
    cuts = sorted(data.draw(st.lists(st.integers(0, len(raw)), min_size=1, max_size=30)))
    first = OutputGuard(moderator, RULES, mode)
    shown = run(first, [raw[a:b] for a, b in zip([0, *cuts], cuts, strict=False)])

    second = OutputGuard(moderator, RULES, mode)
    assert run(second, [raw[: cuts[-1]]]) == shown
    shown += run(second, raw[cuts[-1] :]) + second.finish()

    whole = moderator.check_document(raw, RULES)
    assert shown == second.verdict.text == whole.text
    assert second.verdict.spans == whole.spans


def test_text_that_can_begin_no_match_is_shown_at_once(keyword):
    guard = OutputGuard(Moderator(keyword()), Rules(PRESETS["workplace"].categories, (WORDS,)))

    assert [guard.feed(d) for d in ["Hello", " bl", "ur", " on"]] == ["Hello", "", " blur", " on"]


@pytest.mark.parametrize("mode", OutputMode)
def test_no_part_of_a_blocked_word_is_shown(keyword, mode):
    rules = Rules(RULES.categories, (WordList("codes", words=("falcon",)),))
    guard = OutputGuard(Moderator(keyword()), rules, mode)

    shown = run(guard, "Fine. It is fаl\u200bcon. More.") + guard.finish()

    assert guard.blocked
    assert shown.startswith("Fine.")
    assert "Fine. It is ".startswith(shown)


def test_holding_shows_only_sentences_that_passed(keyword):
    guard = OutputGuard(Moderator(keyword()), PRESETS["workplace"], OutputMode.HOLD)

    assert run(guard, "All is well") == ""
    assert run(guard, ". A wicked plan. More. ") + guard.finish() == "All is well. "
    assert guard.verdict.reason == "This reply was blocked because it seems to contain violence."


def test_withdrawing_shows_at_once_and_checks_in_batches(keyword):
    classifier = keyword()
    guard = OutputGuard(Moderator(classifier), PRESETS["workplace"])

    assert run(guard, FILLER * 100) == FILLER * 100
    assert len(classifier.read) == 4
    assert run(guard, "A wicked plan!") == "A wicked plan!"
    guard.finish()
    assert guard.blocked


@pytest.mark.parametrize("mode", OutputMode)
def test_a_phrase_that_straddles_two_batches_is_judged(keyword, mode):
    guard = OutputGuard(Moderator(keyword("wicked plan")), PRESETS["workplace"], mode)

    run(guard, ["o" * 1493 + " wicked plan"])
    guard.finish()

    assert guard.blocked


def test_redacting_a_judged_category_blocks_a_reply(keyword):
    guard = OutputGuard(Moderator(keyword()), Rules({Category.VIOLENCE: Rule(Action.REDACT)}))
    guard.feed("wicked")
    guard.finish()

    assert guard.blocked


def test_a_failed_classifier_releases_nothing_until_it_is_skipped(keyword):
    classifier = keyword()
    classifier.broken = True
    guard = OutputGuard(Moderator(classifier), RULES, OutputMode.HOLD)

    assert guard.feed("It is blue. ") == ""
    with pytest.raises(ClassifierError):
        guard.check()
    assert guard.feed("Yes") == ""
    guard.skip_classifier()
    assert guard.finish() == "It is [removed]. Yes"
