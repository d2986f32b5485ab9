"""Finds what is matched exactly: secrets, personal data and word lists."""

from typing import NamedTuple

from safety.categories import Action, Category
from safety.expressions import Expression, Match, View
from safety.folding import fold_character
from safety.rules import Rules
from safety.sensitive import SENSITIVE, shapes
from safety.verdict import Finding, Span
from safety.wordlists import compile_list


class _Target(NamedTuple):
    expression: Expression
    category: Category
    label: str
    action: Action


class Scanner:
    """Reads one text, whole or as it grows, with the same findings either way."""

    def __init__(self, rules: Rules):
        self.settled = 0
        """No later text can change the findings before this offset, and none reaches past it."""
        self._targets = [
            _Target(expression, category, label, rules.rule(category).decide(1))
            for category in SENSITIVE
            if rules.heeds(category)
            for label, expression in shapes(category)
        ] + [
            _Target(expression, Category.WORD_LIST, entries.name, entries.action)
            for entries in rules.lists
            if entries.action != Action.ALLOW
            for expression in compile_list(entries.words, entries.patterns)
        ]

    def advance(self, text: str, *, final: bool) -> list[Finding]:
        """Takes all the text so far, and returns the findings that have newly settled."""
        # Word boundaries depend on the last visible character before the unsettled part.
        base = max(self.settled - 1, 0)
        while base and not fold_character(text[base]):
            base -= 1
        tail, offset = text[base:], self.settled - base
        kinds = {target.expression.folded for target in self._targets}
        views = {folded: View(tail, folded=folded) for folded in kinds}
        pairs = [(target, views[target.expression.folded]) for target in self._targets]

        cut = len(tail)
        if not final:
            cut = min([cut, *(t.expression.undecided(view, offset) for t, view in pairs)])
        if cut <= offset:
            return []
        matches = [(m, t) for t, view in pairs for m in t.expression.matches(view, offset)]
        cut = _outside([match for match, _ in matches], cut)
        self.settled = base + cut
        return [
            Finding(Span(base + m.start, base + m.end, t.category, t.label), t.action)
            for m, t in matches
            if m.valid and m.end <= cut
        ]


def _outside(matches: list[Match], cut: int) -> int:
    """Moves the cut back until it divides no match."""
    for match in sorted(matches, reverse=True):
        if match.context < cut < match.end:
            cut = match.context
    return cut
