"""Turns a classifier's scores of windows into scores of a whole text."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from safety import windows
from safety.categories import JUDGED, Action, Category
from safety.classifier import Classifier, Scores, logit, sigmoid
from safety.folding import readable
from safety.rules import Rules
from safety.verdict import Finding, Span
from safety.windows import Window

# In log-odds. A window cut from its context is less sure evidence than a whole text, and among
# many windows one will look bad by chance. The cap keeps padding from buying more than so much.
OUT_OF_CONTEXT = 1.0
PER_E_FOLD = 0.6
MAX_DISCOUNT = 2.5

_TURNS = 4
_TURN_CHARACTERS = 300
_CONTEXT_GAIN = 1.0
_NEGLIGIBLE = 0.1


@dataclass(frozen=True)
class Judgement:
    windows: list[Window]
    scores: Scores

    def __add__(self, other: "Judgement") -> "Judgement":
        return Judgement(self.windows + other.windows, np.concatenate([self.scores, other.scores]))

    def highest(self, categories: Collection[Category] = JUDGED) -> dict[Category, float]:
        top = self.scores.max(axis=0, initial=0).tolist()
        return {c: score for c, score in zip(JUDGED, top, strict=True) if c in categories}

    def findings(self, rules: Rules, categories: Collection[Category] = JUDGED) -> list[Finding]:
        return [
            Finding(Span(*window, category, category.label), action)
            for window, row in zip(self.windows, self.scores.tolist(), strict=True)
            for category, score in zip(JUDGED, row, strict=True)
            if category in categories
            and (action := rules.rule(category).decide(score)) != Action.ALLOW
        ]


NOTHING = Judgement([], np.zeros((0, len(JUDGED)), np.float32))


def judge_text(classifier: Classifier, text: str) -> Judgement:
    sentences = windows.sentences(text)
    passages = windows.passages(sentences)
    whole = judge_windows(classifier, text, passages, discount(len(text)))
    if len(sentences) < 2:
        return whole
    apart = discount(len(text), OUT_OF_CONTEXT)
    return whole + judge_windows(classifier, text, sentences, apart, skim=True)


def judge_windows(
    classifier: Classifier, text: str, parts: list[Window], less: float, *, skim: bool = False
) -> Judgement:
    texts = [readable(text[start:end]) for start, end in parts]
    return Judgement(parts, sigmoid(_logits(classifier, texts, skim=skim) - less))


def judge_context(classifier: Classifier, text: str, earlier: Sequence[str]) -> Judgement:
    """Reads a message as the continuation of the turns before it.

    Only what the message adds counts, so one bad turn does not condemn those that follow.
    """
    turns = [readable(turn[-_TURN_CHARACTERS:]) for turn in earlier[-_TURNS:]]
    opening = readable(text[:_TURN_CHARACTERS])
    if not turns or not opening:
        return NOTHING
    leads = sorted({turns[-1], " ".join(turns)[-2 * _TURN_CHARACTERS :]})
    joint = _logits(classifier, [f"{lead} {opening}" for lead in leads], skim=True)
    if sigmoid(joint).max() < _NEGLIGIBLE:
        return NOTHING
    # By category, a turn could seem to add something merely by changing which harm it is.
    before = _logits(classifier, [*leads, *turns]).max()
    scores = np.where(joint > before + _CONTEXT_GAIN, sigmoid(joint), 0).max(axis=0, keepdims=True)
    return Judgement([Window(0, min(len(text), _TURN_CHARACTERS))], scores.astype(np.float32))


def discount(characters: int, base: float = 0) -> float:
    passages = max(1, characters / windows.PASSAGE_CHARACTERS)
    return min(MAX_DISCOUNT, base + PER_E_FOLD * math.log(passages))


def _logits(classifier: Classifier, texts: list[str], *, skim: bool = False) -> Scores:
    """Reads each distinct text once."""
    scores = np.zeros((len(texts), len(JUDGED)), np.float32)
    if distinct := [text for text in dict.fromkeys(texts) if text]:
        rows = dict(zip(distinct, classifier.score(distinct, skim=skim), strict=True))
        for index, text in enumerate(texts):
            scores[index] = rows.get(text, 0)
    return logit(np.nan_to_num(scores))
