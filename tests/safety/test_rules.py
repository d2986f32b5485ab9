import json

import pytest
from openai.types import Moderation

from safety import (
    PRESETS,
    Action,
    Category,
    Moderator,
    Rule,
    Rules,
    RulesError,
    WordList,
    openai_result,
)


def test_a_rule_blocks_when_sure_and_flags_the_rest():
    rules = Rules({Category.HATE: Rule(Action.BLOCK, 0.8, flag_from=0.4)})

    decided = [rules.decide({Category.HATE: s, Category.SEXUAL: 1}) for s in (0.39, 0.4, 0.8)]

    assert decided == [Action.ALLOW, Action.FLAG, Action.BLOCK]


@pytest.mark.parametrize("name", PRESETS)
def test_rules_survive_storage(name):
    rules = Rules(PRESETS[name].categories, (WordList("a", Action.FLAG, ("b",), ("c+",)),))

    assert Rules.from_json(json.loads(json.dumps(rules.to_json()))) == rules


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "rules"),
        ({"categories": {"gossip": {"action": "flag"}}}, "gossip"),
        ({"categories": {"hate": {"action": "shout"}}}, "hate.action"),
        ({"categories": {"hate": {"action": "flag", "treshold": 0.2}}}, "treshold"),
        ({"categories": {"hate": {"action": "flag", "threshold": 70}}}, "at most 1"),
        ({"categories": {}, "lists": [{"name": "a", "words": "abc"}]}, "words"),
        ({"categories": {}, "lists": [{"name": "a", "patterns": ["("]}]}, "not valid RE2"),
    ],
)
def test_bad_rules_name_their_fault(data, cause):
    with pytest.raises(RulesError, match=cause):
        Rules.from_json(data)


def test_flag_only_changes_nothing(keyword):
    text = "wicked a@b.org password: hunter22"

    verdict = Moderator(keyword()).check_message(text, PRESETS["flag-only"])

    assert (verdict.action, verdict.text, len(verdict.actions)) == (Action.FLAG, text, 3)


def test_a_verdict_has_openais_shape(keyword):
    verdict = Moderator(keyword()).check_message("wicked", PRESETS["workplace"])

    result = Moderation.model_validate(openai_result(verdict))

    assert result.flagged
    assert result.categories.violence
    assert not result.categories.hate_threatening
    assert result.category_scores.violence == pytest.approx(0.999)
