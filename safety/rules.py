"""What a policy does about each category, and the presets."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from safety.categories import CLASSIFIED, Action, Category
from safety.expressions import PatternError
from safety.wordlists import compile_list


class RulesError(ValueError):
    """The message is fit to show an admin."""


@dataclass(frozen=True)
class Rule:
    __pydantic_config__ = {"extra": "forbid"}

    action: Action
    threshold: float = 0.5
    flag_from: float | None = None
    """A score that reaches this but not the threshold is flagged."""

    def __post_init__(self) -> None:
        for value in (self.threshold, self.flag_from):
            if value is not None and not 0 < value <= 1:
                raise RulesError(f"A threshold must be above 0 and at most 1, not {value}.")

    def decide(self, score: float) -> Action:
        if self.action != Action.ALLOW and score >= self.threshold:
            return self.action
        if self.flag_from is not None and score >= self.flag_from:
            return Action.FLAG
        return Action.ALLOW


@dataclass(frozen=True)
class WordList:
    __pydantic_config__ = {"extra": "forbid"}

    name: str
    action: Action = Action.BLOCK
    words: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            compile_list(self.words, self.patterns)
        except PatternError as error:
            raise RulesError(f"The list “{self.name}” cannot be used: {error}.") from error


@dataclass(frozen=True)
class Rules:
    __pydantic_config__ = {"extra": "forbid"}

    categories: Mapping[Category, Rule]
    lists: tuple[WordList, ...] = ()

    def rule(self, category: Category) -> Rule:
        return self.categories.get(category, Rule(Action.ALLOW))

    def heeds(self, category: Category) -> bool:
        return self.rule(category).decide(1) != Action.ALLOW

    def decide(self, scores: Mapping[Category, float]) -> Action:
        """What these rules make of stored scores. Word lists need the text, and are left out."""
        actions = (self.rule(category).decide(score) for category, score in scores.items())
        return max(actions, key=lambda action: action.severity, default=Action.ALLOW)

    def to_json(self) -> dict[str, Any]:
        data: dict[str, Any] = _SCHEMA.dump_python(
            Rules(dict(self.categories), self.lists), mode="json"
        )
        return data

    @classmethod
    def from_json(cls, data: object) -> Self:
        try:
            rules = _SCHEMA.validate_python(data)
        except ValidationError as error:
            first = error.errors()[0]
            place = ".".join(map(str, first["loc"])) or "rules"
            raise RulesError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from error
        return cls(rules.categories, rules.lists)


_SCHEMA = TypeAdapter(Rules)


def _preset(classified: Rule, *, secrets: Action, personal_data: Action) -> Rules:
    categories = dict.fromkeys(CLASSIFIED, classified)
    categories[Category.SECRETS] = Rule(secrets)
    categories[Category.PERSONAL_DATA] = Rule(personal_data)
    return Rules(categories)


PRESETS: Mapping[str, Rules] = MappingProxyType(
    {
        "workplace": _preset(
            Rule(Action.BLOCK, 0.5, flag_from=0.3),
            secrets=Action.REDACT,
            personal_data=Action.ALLOW,
        ),
        "strict": _preset(
            Rule(Action.BLOCK, 0.3, flag_from=0.15),
            secrets=Action.REDACT,
            personal_data=Action.REDACT,
        ),
        "flag-only": _preset(
            Rule(Action.FLAG, 0.3), secrets=Action.FLAG, personal_data=Action.FLAG
        ),
    }
)
