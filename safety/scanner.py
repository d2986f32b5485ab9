"""Finds what is matched exactly: secrets, personal data and word lists."""

from functools import cache
from typing import NamedTuple

from safety.categories import Action, Category
from safety.expressions import LOOK_BEHIND, Expression, Match, View
from safety.folding import fold_character
from safety.rules import Rules, WordList
from safety.sensitive import SENSITIVE, shapes
from safety.verdict import Detection, Span
from safety.wordlists import compile_list, word_for


class _Target(NamedTuple):
    expression: Expression
    category: Category
    label: str
    action: Action
    entries: WordList | None = None

    def detection(self, text: str, start: int, end: int) -> Detection:
        entry = ""
        if self.entries:
            pattern = self.expression.pattern
            is_pattern = pattern in self.entries.patterns
            entry = pattern if is_pattern else word_for(self.entries.words, text[start:end])
        return Detection(Span(start, end, self.category, self.label, entry), self.action)


class Scanner:
    """Reads one text, whole or as it grows, with the same findings either way."""

    def __init__(self, rules: Rules):
        self.settled = 0
        """No later text can change the findings before this offset, and none reaches past it."""
        heeded = tuple(filter(rules.heeds, SENSITIVE))
        shaped = [
            _Target(expression, category, label, rules.rule(category).decide(1))
            for category in heeded
            for label, expression in shapes(category)
        ]
        # One expression stands for each whole group, since a reply is read at every word.
        self._groups = [(_any_shape(heeded), shaped)] if shaped else []
        self._groups += [
            (each, [_Target(each, Category.WORD_LIST, entries.name, entries.action, entries)])
            for entries in rules.lists
            if entries.action != Action.ALLOW
            for each in compile_list(entries.words, entries.patterns)
        ]

    def advance(self, text: str, *, final: bool) -> list[Detection]:
        """Takes all the text so far, and returns the findings that have newly settled."""
        # Word boundaries and look-behinds depend on what is visible before the unsettled part.
        base, visible = self.settled, 0
        while base and visible < LOOK_BEHIND:
            base -= 1
            visible += bool(fold_character(text[base]))
        tail, offset = text[base:], self.settled - base
        kinds = {expression.folded for expression, _ in self._groups}
        views = {folded: View(tail, folded=folded) for folded in kinds}
        groups = [(whole, views[whole.folded], targets) for whole, targets in self._groups]

        cut = len(tail)
        if not final:
            cut = min([cut, *(whole.undecided(view, offset) for whole, view, _ in groups)])
        if cut <= offset:
            return []
        matches = [
            (match, target)
            for whole, view, targets in groups
            if len(targets) == 1 or whole.occurs(view, offset)
            for target in targets
            for match in target.expression.matches(view, offset)
        ]
        cut = _outside([match for match, _ in matches], cut)
        self.settled = base + cut
        return [
            t.detection(text, base + m.start, base + m.end)
            for m, t in matches
            if m.valid and m.end <= cut
        ]


@cache
def _any_shape(categories: tuple[Category, ...]) -> Expression:
    return Expression.any_of([shape for category in categories for _, shape in shapes(category)])


def _outside(matches: list[Match], cut: int) -> int:
    """Moves the cut back until it divides no match."""
    for match in sorted(matches, reverse=True):
        if match.context < cut < match.end:
            cut = match.context
    return cut
