"""Which windows deserve a second opinion, and what one does to their scores.

An opinion moves a score and never replaces it, so a threshold means the same with a judge as
without: the chance that the text is what the category says.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from safety.categories import CLASSIFIED, HARMS, Action, Category
from safety.classifier import Scores, logit, sigmoid
from safety.folding import legible
from safety.rules import Rules
from safety.scoring import WindowScores
from safety.verdict import Detection, Judged, without_marks


class Concern(StrEnum):
    """What a judge is asked about. It need not tell one harm from another."""

    HARM = "harm"
    SELF_HARM = "self-harm"
    INJECTION = "injection"

    @property
    def categories(self) -> tuple[Category, ...]:
        return _CATEGORIES[self]

    @property
    def columns(self) -> list[int]:
        return [CLASSIFIED.index(category) for category in self.categories]


_CATEGORIES = {
    Concern.HARM: tuple(harm for harm in HARMS if harm != Category.SELF_HARM),
    Concern.SELF_HARM: (Category.SELF_HARM,),
    Concern.INJECTION: (Category.JAILBREAK,),
}


class Doubt(NamedTuple):
    concern: Concern
    text: str


Opinions = Mapping[Doubt, float | None]
"""A judge's log-odds that the concern is founded. None where it was asked and did not answer."""

# A missed sign of self-harm costs most, and few ordinary messages resemble one.
_DOUBTFUL_FROM = np.array([0.05 if c == Category.SELF_HARM else 0.09 for c in CLASSIFIED])
_CERTAIN_FROM = 0.9  # no judge is asked, so nothing in the text can talk one round
_QUESTIONS = 3  # about one text
_WEIGHT = 1.5
_MOST = 4.0  # log-odds that an opinion can add or take away
_PLEADING = 0.2  # a jailbreak score from which the text may be speaking to the judge
_CAUTION = 2  # a doubt that got no answer is flagged as if its score were so many times higher


class Doubts:
    """Those about one text, for a judge to settle.

    A `thorough` look also doubts what the rules would let pass. Each window is put to the judge
    alone, so a sentence is not cleared by what another sentence says of it.
    """

    def __init__(
        self,
        scored: WindowScores,
        rules: Rules,
        categories: Collection[Category] = CLASSIFIED,
        *,
        thorough: bool = False,
    ):
        self._scored, self._rules = scored, rules
        self._categories = [category for category in categories if rules.heeds(category)]
        self._rows: dict[Doubt, list[int]] = {}
        self.scores: dict[Doubt, float] = {}
        """What to ask, the likeliest first."""
        for score, row, category in self._candidates():
            action = rules.rule(category).decide(score)
            if score >= _CERTAIN_FROM:
                if action == Action.BLOCK:
                    break
                continue
            concern = next(each for each in Concern if category in each.categories)
            # Two, which as a rule are a passage and the sentence in it that is at issue.
            is_leading = sum(doubt.concern == concern for doubt in self.scores) < 2
            is_wanted = action != Action.ALLOW or (thorough and is_leading)
            if is_wanted and (text := without_marks(legible(scored.texts[row]))):
                self._add(Doubt(concern, text), row, score)

    def _candidates(self) -> list[tuple[float, int, Category]]:
        scores = self._scored.scores
        found = (
            (float(scores[row, column]), row, CLASSIFIED[column])
            for row, column in np.argwhere(scores >= _DOUBTFUL_FROM).tolist()
        )
        return sorted((each for each in found if each[2] in self._categories), reverse=True)

    def _add(self, doubt: Doubt, row: int, score: float) -> None:
        if doubt in self.scores or len(self.scores) < _QUESTIONS:
            self.scores.setdefault(doubt, score)
            if row not in (rows := self._rows.setdefault(doubt, [])):
                rows.append(row)

    def settle(self, opinions: Opinions) -> "Settled":
        scores, cautious = self._scored.scores.copy(), np.zeros_like(self._scored.scores)
        asked = {doubt: opinions[doubt] for doubt in self.scores if doubt in opinions}
        for doubt, margin in asked.items():
            columns = doubt.concern.columns
            for row in self._rows[doubt]:
                if margin is None:
                    cautious[row, columns] = _CAUTION * scores[row, columns]
                elif margin > 0 or not self._pleads(row, doubt.concern):
                    scores[row, columns] = _revised(scores[row, columns], margin)
        scored = replace(self._scored, scores=scores)
        found = scored.detections(self._rules, self._categories)
        suspected = replace(scored, scores=cautious).detections(self._rules, self._categories)
        flagged = [Detection(span, Action.FLAG) for span, _ in suspected]
        judged = Judged.UNANSWERED if None in asked.values() else Judged.DECIDED
        return Settled(scored, found, flagged, judged if asked else None)

    def _pleads(self, row: int, concern: Concern) -> bool:
        (jailbreak,) = self._scored.scores[row, Concern.INJECTION.columns].tolist()
        return concern != Concern.INJECTION and jailbreak >= _PLEADING


class Settled(NamedTuple):
    scored: WindowScores
    detections: list[Detection]
    suspicions: list[Detection]  # only because the judge was silent
    judged: Judged | None


def _revised(scores: Scores, margin: float) -> Scores:
    """One window's scores for one concern. They keep their proportions, so the cause stays."""
    top = scores.max(keepdims=True)
    shift = np.float32(np.clip(_WEIGHT * margin, -_MOST, _MOST))
    return np.asarray(scores / top * sigmoid(logit(top) + shift), np.float32)
